package exporter

import (
	"cmp"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/topology"
)

// addState adds the series that change only with the State.
func (f *families) addState(s *nodelabel.State) {
	if s.HostErr == nil {
		f.add(gpuCount, float64(len(s.Host.ComputeGPUs())))
	}
	if s.Host.DriverVersion != "" {
		f.add(driverInfo, 1, s.Host.DriverVersion)
	}
	f.addDevices(s.Host.GPUs)
	for _, card := range s.Host.Cards() {
		if nodelabel.PartitionMode(card) != "" {
			f.add(partitionInfo, 1, card.PCI, card.ComputePartition, card.MemoryPartition)
		}
		if card.AllLinksKnown {
			f.add(xgmiPeers, float64(len(card.Links)), card.PCI)
		}
	}
	for _, stack := range s.Stacks {
		f.addStackVerdicts(stack)
		f.addComponents(stack)
	}
}

// addDevices adds a series for each GPU. Hidden GPUs that have no address share one.
func (f *families) addDevices(gpus []topology.GPU) {
	type device struct {
		pci       string
		partition int
	}
	seen := map[device]bool{}
	for _, g := range gpus {
		id := device{pci: g.PCI, partition: g.Partition}
		if seen[id] {
			continue
		}
		seen[id] = true
		partition := strconv.Itoa(g.Partition)
		f.add(gpuInfo, 1, g.PCI, partition, g.Target.Processor, g.Target.Triple(), g.LabelName(), string(g.State))
	}
}

// addHealth adds a series for each card, even one that is missing.
func (f *families) addHealth(s *nodelabel.State) {
	for _, card := range s.Health.Cards {
		f.add(gpuHealthy, healthValue(card.Status), card.PCI, card.Reason)
	}
	// What belongs to no known card, such as fewer cards than expected, gets a series with no address.
	hasNodesReason := func(card health.Card) bool { return card.Reason == s.Health.Reason }
	if s.Health.Status != health.Healthy && !slices.ContainsFunc(s.Health.Cards, hasNodesReason) {
		f.add(gpuHealthy, healthValue(s.Health.Status), "", s.Health.Reason)
	}
}

func healthValue(status health.Status) float64 {
	if status == health.Unknown {
		return math.NaN()
	}
	return oneIf(status == health.Healthy)
}

var stackVerdicts = []compat.Verdict{compat.Loads, compat.AtRisk, compat.Fails, compat.Unknown, compat.NoGPUCode}

// addStackVerdicts adds, for each processor, the stack's worst verdict on the GPUs that have it.
func (f *families) addStackVerdicts(stack nodelabel.Stack) {
	worst := map[string]compat.Verdict{}
	for _, g := range stack.Report.GPUs {
		verdict := g.Verdict
		if verdict == compat.Masked {
			continue
		}
		if before, ok := worst[g.Target.Processor]; ok {
			verdict = compat.Worst(before, verdict)
		}
		worst[g.Target.Processor] = verdict
	}
	for _, processor := range slices.Sorted(maps.Keys(worst)) {
		for _, verdict := range stackVerdicts {
			f.add(stackVerdict, oneIf(verdict == worst[processor]), stack.Name, processor, string(verdict))
		}
	}
}

// looseFiles is the one component that stands for all loose files, so that the number of series
// does not grow with the number of files.
const looseFiles = "code-objects"

type componentKey struct{ name, processor string }

func compareComponentKeys(a, b componentKey) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.processor, b.processor))
}

// addComponents adds the worst outcome of the components of each name on each processor.
func (f *families) addComponents(stack nodelabel.Stack) {
	worst := map[componentKey]compat.ComponentReport{}
	for _, g := range stack.Report.GPUs {
		if g.Verdict == compat.Masked {
			continue
		}
		for i, component := range g.Components {
			key := componentKey{name: printable.Text(component.Name), processor: g.Target.Processor}
			if stack.Components[i].Loose() {
				key.name = looseFiles
			}
			if before, ok := worst[key]; ok {
				component.Verdict = compat.Worst(before.Verdict, component.Verdict)
				component.Match = compat.Weakest(before.Match, component.Match)
			}
			worst[key] = component
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(worst), compareComponentKeys) {
		component := worst[key]
		f.add(componentInfo, 1, stack.Name, key.name, key.processor, string(component.Verdict), string(component.Match))
	}
}

// addUsage adds the memory that each workload holds on each GPU, summed over its processes.
func (f *families) addUsage(users []telemetry.Usage) {
	type holding struct {
		pci, partition string
		owner          telemetry.Owner
	}
	var order []holding
	totals := map[holding]int64{}
	for _, user := range users {
		key := holding{pci: user.PCI, owner: user.Owner}
		if user.Partition != nil {
			key.partition = strconv.Itoa(*user.Partition)
		}
		if _, seen := totals[key]; !seen {
			order = append(order, key)
		}
		totals[key] += user.Bytes
	}
	for _, key := range order {
		f.add(workloadBytes, float64(totals[key]), key.pci, key.partition, string(key.owner.Kind), key.owner.ID)
	}
}

func (f *families) addTasks(t *Tasks) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.records)) {
		record := t.records[name]
		f.add(taskErrors, float64(record.errors), name)
		f.add(taskFailing, oneIf(len(record.failures) > 0), name)
		if !record.lastSuccess.IsZero() {
			f.add(lastSuccess, float64(record.lastSuccess.Unix()), name)
		}
	}
}

// addProcess adds the agent's own use of resources. client_golang's collector for this reads
// several more files, and would be a sixth of a scrape.
func (f *families) addProcess() {
	f.add(goroutines, float64(runtime.NumGoroutine()))
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		f.add(ownMemory, float64(stat.ResidentMemory()))
		f.add(ownCPU, stat.CPUTime())
	}
	if n, err := self.FileDescriptorsLen(); err == nil {
		f.add(ownFiles, float64(n))
	}
}
