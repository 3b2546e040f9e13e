package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// monitorFlags are what health, labels and serve share.
type monitorFlags struct {
	expectGPUs int
	stateDir   string
}

func (f *monitorFlags) addTo(flags *pflag.FlagSet) {
	flags.Var(&singleValue[int]{target: &f.expectGPUs, placeholder: "N", parse: parseCardCount}, "expect-gpus",
		"The machine is unhealthy with fewer cards than this. A partitioned card counts as one.")
	textFlag(flags, &f.stateDir, "state-dir", "DIR",
		"Where to remember the cards seen and the errors acknowledged (default: "+monitor.DefaultStateDir+
			" for this machine).")
}

func parseCardCount(text string) (int, error) {
	const most = 1024
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || count < 0 || count > most {
		return 0, fmt.Errorf("%q is not a number of cards, from 0 to %d", text, most)
	}
	return count, nil
}

// monitor returns a monitor for a host, which is "" if it is imagined.
func (f *monitorFlags) monitor(host string, sampler *telemetry.Sampler) *monitor.Monitor {
	m := &monitor.Monitor{Sampler: sampler, ExpectGPUs: f.expectGPUs, StateDir: f.stateDir}
	// A user who may not enter the default folder, or could not make it, does without.
	if m.StateDir == "" && host == thisHost && (os.Geteuid() == 0 || statDefaultStateDir() == nil) {
		m.StateDir = monitor.DefaultStateDir
	}
	return m
}

// strictMonitor is monitor, but uses a default folder that is closed to the user too. Health is then
// unknown, since the folder may tell of a lost card.
func (f *monitorFlags) strictMonitor(host string) *monitor.Monitor {
	m := f.monitor(host, new(telemetry.Sampler))
	if m.StateDir == "" && host == thisHost && !errors.Is(statDefaultStateDir(), fs.ErrNotExist) {
		m.StateDir = monitor.DefaultStateDir
	}
	return m
}

func statDefaultStateDir() error {
	_, err := os.Stat(monitor.DefaultStateDir + "/.") // the dot needs the right to enter
	return err
}
