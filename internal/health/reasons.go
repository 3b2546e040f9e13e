package health

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/topology"
)

// The reasons. A card that ought to compute and does not has its topology.State as its reason.
const (
	ReasonOK            = "ok"
	ReasonUnknown       = "unknown"
	ReasonMissing       = "missing"
	ReasonUncorrectable = "uncorrectable-errors"
	ReasonDeferred      = "deferred-errors"
	ReasonBadPages      = "unretired-pages"
	ReasonHung          = "sensor-hang"
	ReasonUnresponsive  = "unresponsive"
)

type reasonRow struct{ reason, advice string }

const (
	readKernelLog = "Read the kernel log (dmesg | grep amdgpu). "
	orAcknowledge = "To use it as it is, run 'gpu-agent health --acknowledge'."
)

// reasons has the gravest first.
var reasons = []reasonRow{
	{
		reason: ReasonMissing,
		advice: "Look for the card with lspci, and power-cycle the node. If it was taken out on purpose, " +
			"run 'gpu-agent health --acknowledge', and lower --expect-gpus if that is set.",
	},
	{
		reason: string(topology.Unreadable),
		advice: "Run 'gpu-agent list' to see which file cannot be read, and reload amdgpu or reboot.",
	},
	{
		reason: string(topology.NoKFD),
		advice: readKernelLog + "'gpu-agent list' says why the compute driver may have skipped the card.",
	},
	{
		reason: string(topology.NoDriver),
		advice: "Load amdgpu (modprobe amdgpu), and read the kernel log if that fails.",
	},
	{
		reason: ReasonUncorrectable,
		advice: "Drain the node and reboot it. Have the card replaced if the errors come back. " + orAcknowledge,
	},
	{
		reason: ReasonBadPages,
		advice: "Drain the node and reboot it, so that the driver can retire the page. " + orAcknowledge,
	},
	{
		reason: ReasonDeferred,
		advice: "Drain the node and reboot it. Have the card replaced if the errors come back. " + orAcknowledge,
	},
	{
		reason: ReasonUnresponsive,
		advice: readKernelLog + "Drain the node and power-cycle it.",
	},
	{
		reason: ReasonHung,
		advice: readKernelLog + "Drain the node, and reset the card or reboot.",
	},
	{
		reason: ReasonUnknown,
		advice: "Look again in a few minutes. If it lasts, read the kernel log and the agent's log on the node.",
	},
	{reason: ReasonOK},
}

// rank returns a reason's place in the table. One that the table lacks is a fault of another
// version of the agent, and comes before all.
func rank(reason string) int {
	return slices.IndexFunc(reasons, func(row reasonRow) bool { return row.reason == reason })
}

// Advice returns what to do about a reason. It is "" for ReasonOK.
func Advice(reason string) string {
	place := rank(reason)
	if place < 0 {
		return Advice(ReasonUnknown)
	}
	return reasons[place].advice
}

func graver(a, b string) string {
	if rank(b) < rank(a) {
		return b
	}
	return a
}

func statusOf(reason string) Status {
	switch reason {
	case ReasonOK:
		return Healthy
	case ReasonUnknown:
		return Unknown
	}
	return Unhealthy
}
