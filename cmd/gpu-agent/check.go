package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/question"
)

type checkFlags struct {
	questionFlags
	pid        int
	caller     bool
	importPath []string
	logReport  bool
	strict     bool
	verbose    bool
	output     string
	summary    string
}

func newCheckCommand(c *console) *cobra.Command {
	var f checkFlags
	command := &cobra.Command{
		Use:   "check [ARTIFACT...]",
		Short: "Say whether software will load, why not, and what to do.",
		Long: artifactHelp + `
With none, the installed software is judged.

Exit status: 0 loads or at-risk, 1 fails, 2 wrong call, 3 unknown, no-gpu-code or no-gpu.`,
		Example: `  gpu-agent check
  gpu-agent check .venv
  gpu-agent check --gpu gfx90a --gpu gfx942 dist/*.whl
  gpu-agent check --cluster docker://registry.example/team/train:1.4
  gpu-agent check --pid 4242`,
		RunE: func(command *cobra.Command, artifacts []string) error {
			return f.run(command.Context(), c, artifacts)
		},
	}
	flags := command.Flags()
	f.addTo(flags)
	flags.Var(&singleValue[int]{target: &f.pid, placeholder: "PID", parse: parsePID}, "pid",
		"Judge a running process: its libraries, environment, root and device files.")
	switchFlag(flags, &f.caller, "caller",
		"Judge the process that starts this command, with the variables that it passes on.")
	addImportFolder := func(folder string) { f.importPath = append(f.importPath, folder) }
	repeatedFlag(flags, addImportFolder, "import-path", "DIR",
		"For --caller: a folder of Python's sys.path, whose packages count too. Repeat it for more.")
	switchFlag(flags, &f.logReport, "log-report", "With -o json, also write the report to standard error.")
	textFlag(flags, &f.summary, "summary", "FILE", "Also add the report to this file, as Markdown.")
	switchFlag(flags, &f.strict, "strict", "Exit with 1 for at-risk too.")
	shortSwitchFlag(flags, &f.verbose, "verbose", "v", verboseHelp)
	outputFlag(command, &f.output, "table, json or markdown.", formatTable, formatJSON, formatMarkdown)
	return command
}

func (f *checkFlags) run(ctx context.Context, c *console, artifacts []string) error {
	if err := f.refuseContradictions(artifacts); err != nil {
		return err
	}
	c.forProgram = f.logReport
	judgements, err := f.judge(ctx, c, artifacts)
	if err != nil {
		return err
	}
	c.eraseProgress()
	if f.summary != "" {
		if err := appendMarkdown(f.summary, f.report(judgements)); err != nil {
			return err
		}
	}
	if err := f.write(c, judgements); err != nil {
		return err
	}
	return f.exitFor(judgements[0].Verdict)
}

func (f *checkFlags) refuseContradictions(artifacts []string) error {
	switch {
	case f.caller && (len(artifacts) > 0 || f.pid != 0 || f.source.root != ""):
		return call.Wrong("--caller says what to judge: leave out ARTIFACT, --pid and --root")
	case len(f.importPath) > 0 && !f.caller:
		return call.Wrong("--import-path has no effect without --caller")
	case f.logReport && f.output != formatJSON:
		return call.Wrong("--log-report has no effect without -o json")
	}
	return nil
}

func (f *checkFlags) judge(ctx context.Context, c *console, artifacts []string) ([]question.Judgement, error) {
	fleet, options, err := f.question(c)
	if err != nil {
		return nil, err
	}
	options = append(options, digestsFor(f.output))
	if f.pid != 0 {
		options = append(options, gpuagent.WithProcess(f.pid))
	}
	if f.caller {
		return fleet.CheckCaller(ctx, question.Caller{PID: os.Getppid(), ImportPath: f.importPath}, options...)
	}
	return fleet.Check(ctx, artifacts, options...)
}

// write shows the judgements, and with --cluster the health of the nodes.
func (f *checkFlags) write(c *console, judgements []question.Judgement) error {
	if f.output != formatJSON {
		return c.show(f.report(judgements), f.output)
	}
	err := view.WriteCheckJSON(c.out, buildVersion(), judgements, f.machines.health)
	if err != nil || !f.logReport {
		return err
	}
	return f.report(judgements).ForProgram().WriteText(c.log)
}

func (f *checkFlags) report(judgements []question.Judgement) *view.Document {
	health := f.machines.health
	layOut := view.Check
	if f.verbose {
		layOut = view.CheckVerbose
	}
	document := layOut(judgements)
	if health != nil {
		document.ClusterHealth(health, f.verbose)
	}
	if len(f.importPath) > 0 {
		document.UnusedPackages(judgements[0])
	}
	return document
}

// appendMarkdown adds a report to a file that may hold others, as a CI job's summary does.
func appendMarkdown(path string, report *view.Document) error {
	const everyoneMayRead = 0o644
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, everyoneMayRead)
	if err != nil {
		return call.PathError("--summary", err)
	}
	err = report.WriteMarkdown(file)
	if err == nil {
		_, err = file.WriteString("\n") // so that what follows is no part of the last paragraph
	}
	return errors.Join(err, file.Close())
}

func (f *checkFlags) exitFor(verdict compat.Verdict) error {
	switch {
	case verdict == compat.Fails, verdict == compat.AtRisk && f.strict:
		return &exitError{status: exitFails}
	case !verdict.OK():
		return &exitError{status: exitUnknown}
	}
	return nil
}
