package exporter

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// Metrics lists every metric that the agent serves, in the order of docs/metrics.md.
func Metrics() []*telemetry.Metric {
	ofNode := []*telemetry.Metric{
		gpuCount, gpuInfo, gpuHealthy, partitionInfo, xgmiPeers, driverInfo,
		stackVerdict, componentInfo, workloadBytes, allocatedCount, allocationInfo,
	}
	ofAgent := []*telemetry.Metric{
		buildInfo, taskErrors, taskFailing, lastSuccess, droppedLogLines, goroutines, ownMemory, ownFiles, ownCPU,
	}
	return slices.Concat(ofNode, telemetry.Metrics, ofAgent)
}

// The metrics of the node: its GPUs, its software and its workloads.
var (
	gpuCount = &telemetry.Metric{
		Name:    "gpus",
		Help:    "Devices that can be given to a workload.",
		Source:  "KFD, PCI",
		AMDName: "gpu_nodes_total",
	}
	gpuInfo = &telemetry.Metric{
		Name:    "gpu_info",
		Labels:  []string{"pci", "partition", "processor", "isa", "name", "state"},
		Help:    "A card, or one partition of it.",
		Source:  "KFD, PCI",
		AMDName: "the card_model label",
	}
	gpuHealthy = &telemetry.Metric{
		Name:    "gpu_healthy",
		Labels:  []string{"pci", "reason"},
		Help:    "1 with the reason ok, 0 with what is wrong, or NaN with the reason unknown.",
		Source:  "KFD, PCI, ras/*_err_count",
		AMDName: "gpu_health",
	}
	partitionInfo = &telemetry.Metric{
		Name:    "gpu_partition_info",
		Labels:  []string{"pci", "compute", "memory"},
		Help:    "The partition modes of a card.",
		Source:  "current_compute_partition, current_memory_partition",
		AMDName: "the gpu_compute_partition_type and gpu_memory_partition_type labels",
	}
	xgmiPeers = &telemetry.Metric{
		Name:   "gpu_xgmi_peers",
		Labels: []string{"pci"},
		Help:   "Cards that a card reaches over XGMI.",
		Source: "KFD io_links",
	}
	driverInfo = &telemetry.Metric{
		Name:    "driver_info",
		Labels:  []string{"version"},
		Help:    "The version of amdgpu, which the in-tree driver lacks.",
		Source:  "/sys/module/amdgpu/version",
		AMDName: "the driver_version label",
	}
	stackVerdict = &telemetry.Metric{
		Name:   "stack_verdict",
		Labels: []string{"stack", "processor", "verdict"},
		Help:   "1 for the current verdict of a stack on a processor, 0 for the others.",
		Source: "the judge",
	}
	componentInfo = &telemetry.Metric{
		Name:   "component_info",
		Labels: []string{"stack", "component", "processor", "verdict", "match"},
		Help:   "The verdict and match of a component on a processor.",
		Source: "the judge",
	}
	workloadBytes = &telemetry.Metric{
		Name:    "workload_memory_bytes",
		Labels:  []string{"pci", "partition", "kind", "id"},
		Help:    "GPU memory that a pod, Slurm job or systemd unit holds.",
		Source:  "KFD proc/PID/vram_*, /proc/PID/cgroup",
		AMDName: "gpu_used_vram with the pod or job_id label",
	}
)

// The metrics of the agent itself.
var (
	buildInfo = &telemetry.Metric{
		Name:   "build_info",
		Labels: []string{"version"},
		Help:   "The agent's version.",
	}
	taskErrors = &telemetry.Metric{
		Name:    "errors_total",
		Counter: true,
		Labels:  []string{"task"},
		Help:    "Errors of a task.",
	}
	taskFailing = &telemetry.Metric{
		Name:   "task_failing",
		Labels: []string{"task"},
		Help:   "1 if the last run of a task had an error, or its result is too old.",
	}
	lastSuccess = &telemetry.Metric{
		Name:   "last_success_timestamp_seconds",
		Labels: []string{"task"},
		Help:   "When a task last ran without an error.",
	}
	droppedLogLines = &telemetry.Metric{
		Name:    "log_lines_dropped_total",
		Counter: true,
		Help:    "Lines of the log that were lost, since its reader was gone or too slow.",
	}
	goroutines = &telemetry.Metric{
		Name: "goroutines",
		Help: "The agent's goroutines.",
	}
	ownMemory = &telemetry.Metric{
		Name:   "process_resident_memory_bytes",
		Help:   "The agent's resident memory.",
		Source: "/proc/self/stat",
	}
	ownFiles = &telemetry.Metric{
		Name:   "process_open_fds",
		Help:   "The agent's open file descriptors.",
		Source: "/proc/self/fd",
	}
	ownCPU = &telemetry.Metric{
		Name:    "process_cpu_seconds_total",
		Counter: true,
		Help:    "CPU time that the agent has used.",
		Source:  "/proc/self/stat",
	}
)
