package bench

import (
	"fmt"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// growthTask is a command whose input can be made in any size.
type growthTask struct {
	name  string // of its sub-benchmark
	title string
	usual int // the size of a usual input
	// args makes an input of size n, and returns the arguments of gpu-agent.
	args func(b *testing.B, n int) string
}

// sizes returns those at which a task is timed.
func (t growthTask) sizes() (small, usual, large int) { return 1, t.usual, 10 * t.usual }

var growthTasks = []growthTask{
	{
		name: "list", title: "`list`, GPUs", usual: 8,
		args: func(b *testing.B, n int) string { return "list --host " + machineWith(b, n) },
	},
	{
		name: "labels", title: "`labels`, GPUs", usual: 8,
		args: func(b *testing.B, n int) string { return "labels --amd-labels --host " + machineWith(b, n) },
	},
	{
		name: "health", title: "`health`, GPUs", usual: 8,
		args: func(b *testing.B, n int) string { return "health --host " + machineWith(b, n) },
	},
	{
		name: "explain", title: "`explain`, lines of a log", usual: 50000,
		args: func(b *testing.B, n int) string { return "explain " + trainingLog(b, n) },
	},
	{
		name: "snapshot", title: "`snapshot`, GPUs", usual: 8,
		args: func(b *testing.B, n int) string { return "snapshot --host " + machineWith(b, n) },
	},
	{
		name: "bundles", title: "`scan`, bundles", usual: 1000,
		args: func(b *testing.B, n int) string { return "scan " + libraryWith(b, n) },
	},
	{
		name: "files", title: "`check`, ordinary files", usual: 50000,
		args: func(b *testing.B, n int) string { return "check --gpu gfx942 " + ordinaryFiles(b, n) },
	},
	{
		name: "libraries", title: "`check`, libraries", usual: 500,
		args: func(b *testing.B, n int) string { return "check --gpu gfx1031 " + libraries(b, n, "gfx1030") },
	},
	{
		name: "placement", title: "`placement`, libraries", usual: 500,
		args: func(b *testing.B, n int) string { return "placement " + libraries(b, n, "gfx1030") },
	},
	{
		name: "diff", title: "`diff`, libraries", usual: 500,
		args: func(b *testing.B, n int) string {
			return "diff " + libraries(b, n, "gfx1030") + " " + libraries(b, n, "gfx1100")
		},
	},
	{
		name: "hosts", title: "`check` the `sid` set, snapshots", usual: 200,
		args: func(b *testing.B, n int) string {
			return "check --root " + testenv.Corpus(b, "sid") + " " + hostFlags(b, n)
		},
	},
}

func BenchmarkGrowth(b *testing.B) {
	printHeader("Small, usual and ten times that",
		"Task", "Sizes", "Small", "Usual", "Ten times", "Ten times, cold", "Time grows", "Memory grows")
	for _, task := range growthTasks {
		b.Run(task.name, func(b *testing.B) {
			small, usual, large := task.sizes()
			smallCommand := gpuAgent(b, task.args(b, small))
			usualCommand := gpuAgent(b, task.args(b, usual))
			largeCommand := gpuAgent(b, task.args(b, large))

			times := timer{}.medians(b, smallCommand, usualCommand, largeCommand)
			smallTime, usualTime, largeTime := times[0], times[1], times[2]
			coldTime := coldTimer.medians(b, largeCommand)[0]
			printRow(task.title, fmt.Sprintf("%d, %d, %d", small, usual, large),
				smallTime, usualTime, largeTime, coldTime,
				formatRatio(largeTime, usualTime), formatRatio(peakMiB(b, largeCommand), peakMiB(b, usualCommand)))
		})
	}
}
