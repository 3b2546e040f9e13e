package e2e

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// wakingFiles match the files of a card that wake it when they are read.
var wakingFiles = []string{
	`gpu_metrics`, `\w+_busy_percent`, `hwmon/\w+/\w+_(input|average|cap|crit)`, `pwm`, `pp_`, `power_dpm`,
	`current_`, `max_link`, `config`, `ras/\w+_count`, `pcie_`,
}

// forbiddenFiles match what must not be opened even for a card that is awake: two files whose reading
// has side effects, and the devices.
var forbiddenFiles = []string{`pcie_bw`, `xgmi_error`, `/dev/kfd`, `/dev/dri/\w`}

func TestNothingWakesOrOpensAGPU(t *testing.T) {
	gpuAgent := testenv.Program(t)
	sleeper := specimen.MI300X.With(func(c *specimen.Card) { c.Asleep = true })
	root := specimen.Folder(t, specimen.Machine(sleeper, specimen.MI300X))
	asleep := specimen.Address(0)
	awake := specimen.Address(1)
	specimen.Tree{"dev/kfd": "x", "dev/dri/renderD128": "x"}.In(t, root)

	trace := t.TempDir() + "/trace"
	traced := func(command ...string) []string {
		strace := []string{"-f", "-y", "-A", "-o", trace, "-e", "trace=open,openat,openat2", gpuAgent}
		return slices.Concat(strace, command, []string{"--host", root})
	}
	testenv.Run(t, "strace", traced("list", "--processes")...)
	testenv.Run(t, "strace", traced("labels")...)
	testenv.Run(t, "strace", traced("snapshot")...)
	testenv.Run(t, "strace", traced("check", specimen.Sample("libplain22.so"))...)
	address := testenv.Address(t)
	agent := testenv.Start(t, "strace", traced("serve", "--web.listen-address", address)...)
	testenv.Await(t, "http://"+address+"/metrics")
	agent.Stop(syscall.SIGTERM)

	// strace gives a path from an open folder as 7</folder>, "path".
	opened := strings.ReplaceAll(specimen.Read(t, trace), `>, "`, "/")
	mustContain(t, opened, awake+"/gpu_metrics", asleep+"/mem_info_vram_used")
	waking := regexp.MustCompile(asleep + "/(" + strings.Join(wakingFiles, "|") + ")")
	testenv.Equal(t, "opens that wake a card", waking.FindAllString(opened, -1), nil)
	forbidden := regexp.MustCompile(strings.Join(forbiddenFiles, "|"))
	testenv.Equal(t, "forbidden opens", forbidden.FindAllString(opened, -1), nil)
}
