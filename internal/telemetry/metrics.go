// Package telemetry reads a card's sensors and error counters, and who uses each GPU.
//
// It never opens a device file, never reads what would wake a sleeping card, and reads an idle
// one seldom enough for it to fall asleep.
package telemetry

// Metric is one family of series. docs/metrics.md is generated from these.
type Metric struct {
	Name    string // after "gpu_agent_"
	Counter bool   // otherwise it is a gauge
	Labels  []string
	Help    string
	Source  string // the files that it is read from
	AMDName string // in AMD's device-metrics-exporter
}

// labelValues holds the values of a metric's labels after the first, which is always pci.
type labelValues = [2]string

// Reading is one value of a card. Labels holds the values of those after pci.
type Reading struct {
	Metric *Metric
	Labels labelValues
	Value  float64
}

// Metrics lists every metric that a Sample can hold.
var Metrics = []*Metric{
	suspended, utilization, memoryUsed, memorySize, temperature, tempLimit, power, powerDomain, powerCap, energyUsed,
	clock, voltage, fanRPM, fanDuty, pcieRate, pcieLanes, pcieReplays, pcieEvents, eccErrors, badPages,
	throttled, limitTicks, allTicks, xgmiUp, xgmiLanes, xgmiRate, xgmiTraffic, firmware,
}

var (
	suspended = &Metric{
		Name:   "gpu_suspended",
		Labels: []string{"pci"},
		Help:   "1 while the card sleeps. Its sensors are then not read.",
		Source: "power/runtime_status",
	}
	utilization = &Metric{
		Name:    "gpu_utilization_ratio",
		Labels:  []string{"pci", "engine"},
		Help:    "How busy an engine is, from 0 to 1.",
		Source:  "gpu_busy_percent, mem_busy_percent, vcn_busy_percent",
		AMDName: "gpu_gfx_activity, gpu_umc_activity, gpu_vcn_activity",
	}
	memoryUsed = &Metric{
		Name:    "gpu_memory_used_bytes",
		Labels:  []string{"pci", "pool"},
		Help:    "Memory in use, for the whole card.",
		Source:  "mem_info_*_used",
		AMDName: "gpu_used_vram, gpu_used_visible_vram, gpu_used_gtt",
	}
	memorySize = &Metric{
		Name:    "gpu_memory_size_bytes",
		Labels:  []string{"pci", "pool"},
		Help:    "Size of a memory pool, for the whole card.",
		Source:  "mem_info_*_total",
		AMDName: "gpu_total_vram, gpu_total_visible_vram, gpu_total_gtt",
	}
	temperature = &Metric{
		Name:    "gpu_temperature_celsius",
		Labels:  []string{"pci", "sensor"},
		Help:    "Temperature at a sensor.",
		Source:  "hwmon temp*_input, gpu_metrics",
		AMDName: "gpu_edge_temperature, gpu_junction_temperature, gpu_memory_temperature, gpu_hbm_temperature",
	}
	tempLimit = &Metric{
		Name:   "gpu_temperature_limit_celsius",
		Labels: []string{"pci", "sensor", "limit"},
		Help:   "Temperature at which the card throttles (critical) or shuts down (emergency).",
		Source: "hwmon temp*_crit, temp*_emergency",
	}
	power = &Metric{
		Name:    "gpu_power_watts",
		Labels:  []string{"pci"},
		Help:    "Power drawn. On an APU it includes the CPU.",
		Source:  "hwmon power1_input, else power1_average",
		AMDName: "gpu_package_power, gpu_power_usage",
	}
	powerDomain = &Metric{
		Name:   "gpu_power_domain_watts",
		Labels: []string{"pci", "domain"},
		Help:   "Power drawn by one part of an APU.",
		Source: "gpu_metrics 2.x, 3.0",
	}
	powerCap = &Metric{
		Name:   "gpu_power_cap_watts",
		Labels: []string{"pci", "limit"},
		Help:   "The power limit in force, and the default and highest that can be set.",
		Source: "hwmon power1_cap, power1_cap_default, power1_cap_max",
	}
	energyUsed = &Metric{
		Name:    "gpu_energy_joules_total",
		Counter: true,
		Labels:  []string{"pci"},
		Help:    "Energy used. Only Instinct cards count it.",
		Source:  "gpu_metrics",
		AMDName: "gpu_energy_consumed",
	}
	clock = &Metric{
		Name:    "gpu_clock_hertz",
		Labels:  []string{"pci", "clock"},
		Help:    "Frequency of a clock.",
		Source:  "hwmon freq*_input, gpu_metrics",
		AMDName: "gpu_clock",
	}
	voltage = &Metric{
		Name:    "gpu_voltage_volts",
		Labels:  []string{"pci", "rail"},
		Help:    "Voltage of a rail.",
		Source:  "hwmon in*_input",
		AMDName: "gpu_voltage",
	}
	fanRPM = &Metric{
		Name:   "gpu_fan_rpm",
		Labels: []string{"pci"},
		Help:   "Speed of the fan.",
		Source: "hwmon fan1_input",
	}
	fanDuty = &Metric{
		Name:   "gpu_fan_duty_ratio",
		Labels: []string{"pci"},
		Help:   "Drive of the fan, from 0 to 1.",
		Source: "hwmon pwm1",
	}
	pcieRate = &Metric{
		Name:    "gpu_pcie_link_transfers_per_second",
		Labels:  []string{"pci"},
		Help:    "Speed of the PCIe link.",
		Source:  "gpu_metrics, else current_link_speed",
		AMDName: "pcie_speed",
	}
	pcieLanes = &Metric{
		Name:   "gpu_pcie_link_lanes",
		Labels: []string{"pci"},
		Help:   "Width of the PCIe link.",
		Source: "gpu_metrics, else current_link_width",
	}
	pcieReplays = &Metric{
		Name:    "gpu_pcie_replays_total",
		Counter: true,
		Labels:  []string{"pci"},
		Help:    "PCIe packets that were sent again.",
		Source:  "gpu_metrics 1.4 to 1.9, or pcie_replay_count before MI300 and RDNA",
		AMDName: "pcie_replay_count",
	}
	pcieEvents = &Metric{
		Name:    "gpu_pcie_events_total",
		Counter: true,
		Labels:  []string{"pci", "event"},
		Help:    "PCIe link recoveries and negative acknowledgements.",
		Source:  "gpu_metrics 1.4 to 1.9",
		AMDName: "pcie_recovery_count, pcie_nack_sent_count, pcie_nack_received_count",
	}
	eccErrors = &Metric{
		Name:    "gpu_ecc_errors_total",
		Counter: true,
		Labels:  []string{"pci", "block", "kind"},
		Help:    "ECC errors since the driver was loaded.",
		Source:  "ras/*_err_count, ras/aca_*",
		AMDName: "gpu_ecc_correct_*, gpu_ecc_uncorrect_*, gpu_ecc_deferred_*",
	}
	badPages = &Metric{
		Name:   "gpu_retired_pages",
		Labels: []string{"pci", "state"},
		Help:   "Memory pages that were found bad.",
		Source: "ras/gpu_vram_bad_pages",
	}
	throttled = &Metric{
		Name:   "gpu_throttled",
		Labels: []string{"pci", "reason"},
		Help:   "1 while a limit is active. Some cards report one when idle, so do not alert on it alone.",
		Source: "gpu_metrics 1.0 to 1.3, 2.x",
	}
	limitTicks = &Metric{
		Name:    "gpu_throttled_ticks_total",
		Counter: true,
		Labels:  []string{"pci", "reason"},
		Help:    "Firmware ticks spent at a limit.",
		Source:  "gpu_metrics 1.6 to 1.9, 3.0",
		AMDName: "gpu_violation_*_residency_accumulated",
	}
	allTicks = &Metric{
		Name:    "gpu_firmware_ticks_total",
		Counter: true,
		Labels:  []string{"pci"},
		Help:    "All firmware ticks, against which to rate those at a limit.",
		Source:  "gpu_metrics 1.6 to 1.9",
		AMDName: "gpu_violation_current_accumulated_counter",
	}
	xgmiUp = &Metric{
		Name:   "gpu_xgmi_link_up",
		Labels: []string{"pci", "link"},
		Help:   "1 if an XGMI link is up.",
		Source: "gpu_metrics 1.7 to 1.9",
	}
	xgmiLanes = &Metric{
		Name:   "gpu_xgmi_link_lanes",
		Labels: []string{"pci"},
		Help:   "Width of the XGMI links.",
		Source: "gpu_metrics 1.4 to 1.9",
	}
	xgmiRate = &Metric{
		Name:   "gpu_xgmi_link_transfers_per_second",
		Labels: []string{"pci"},
		Help:   "Speed of each lane of the XGMI links.",
		Source: "gpu_metrics 1.4 to 1.9",
	}
	xgmiTraffic = &Metric{
		Name:    "gpu_xgmi_bytes_total",
		Counter: true,
		Labels:  []string{"pci", "link", "direction"},
		Help:    "Data moved over an XGMI link.",
		Source:  "gpu_metrics 1.4 to 1.9",
		AMDName: "gpu_xgmi_link_rx, gpu_xgmi_link_tx",
	}
	firmware = &Metric{
		Name:    "gpu_firmware_info",
		Labels:  []string{"pci", "block", "version"},
		Help:    "Version of a firmware.",
		Source:  "fw_version/*, vbios_version",
		AMDName: "the vbios_version label",
	}
)
