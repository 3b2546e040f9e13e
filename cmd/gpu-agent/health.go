package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
)

// healthDeadline is below the five seconds that node-problem-detector gives a plugin by default.
const healthDeadline = 4 * time.Second

type healthFlags struct {
	host string
	monitorFlags
	acknowledge bool
	output      string
}

func newHealthCommand(c *console) *cobra.Command {
	f := healthFlags{host: thisHost}
	command := &cobra.Command{
		Use:   "health",
		Short: "Say whether the cards are fit for work.",
		Long: `The first line of output sums up the answer in at most 80 characters.
A flag that has a variable beside it can also be set by that variable.

Exit status: 0 healthy, 1 unhealthy, 2 wrong call, 3 unknown.`,
		Example: `  gpu-agent health
  gpu-agent health --expect-gpus 8
  gpu-agent health --acknowledge`,
		Args:    exactly(),
		PreRunE: func(command *cobra.Command, _ []string) error { return applyVariables(command.Flags()) },
		RunE:    func(*cobra.Command, []string) error { return f.run(c) },
	}
	flags := command.Flags()
	textFlag(flags, &f.host, "host", "PATH", "A folder that holds sys/, or a snapshot file.")
	f.addTo(flags)
	// In the daemon's pod, these variables make the command see what the daemon sees.
	offerVariables(flags)
	switchFlag(flags, &f.acknowledge, "acknowledge",
		"Stop reporting the errors counted so far, and the cards that are gone.")
	outputFlag(command, &f.output, "table or json.", formatTable, formatJSON)
	return command
}

// examination is the outcome of a look at the node.
type examination struct {
	report   health.Report
	warnings []error
	err      error // there is no report
}

func (f *healthFlags) run(c *console) error {
	result := f.examineInTime()
	switch {
	case call.IsWrong(result.err):
		return result.err
	case result.err != nil && f.acknowledge:
		return fmt.Errorf("--acknowledge: %w", result.err)
	case result.err != nil:
		result.report = health.Failed(result.err)
	}
	var err error
	if f.output == formatJSON {
		err = view.WriteHealthJSON(c.out, buildVersion(), result.report)
	} else {
		err = view.Health(result.report).WriteText(c.out)
	}
	if err != nil {
		return err
	}
	// Warnings come last, so that the first line is the summary even where both outputs are joined.
	for _, warning := range result.warnings {
		if warning != nil {
			c.warn(warning.Error())
		}
	}
	switch result.report.Status {
	case health.Healthy:
		return nil
	case health.Unhealthy:
		return &exitError{status: exitFails}
	}
	return &exitError{status: exitUnknown}
}

// examineInTime gives up at the deadline. A read that blocks cannot be cancelled, so it is left behind.
func (f *healthFlags) examineInTime() examination {
	done := make(chan examination, 1)
	go func() { done <- f.examine() }()
	select {
	case result := <-done:
		return result
	case <-time.After(healthDeadline):
		return examination{err: fmt.Errorf("sysfs or the state folder did not answer within %v", healthDeadline)}
	}
}

func (f *healthFlags) examine() examination {
	m := f.strictMonitor(f.host)
	if f.acknowledge && m.StateDir == "" {
		return examination{err: call.Wrong("--acknowledge needs --state-dir: %s is only for root, on this machine",
			monitor.DefaultStateDir)}
	}
	machine, root, err := (&machineFlags{host: f.host}).open()
	if err != nil {
		return examination{err: err}
	}
	m.SetHost(root, machine.Host, machine.Err)
	var result examination
	if f.acknowledge {
		result.report, result.err = m.Acknowledge(time.Now())
	} else {
		result.report = m.Once(time.Now())
	}
	result.warnings = []error{m.ReadErr(), m.StateErr()}
	return result
}
