package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

const unknownVerdict = "the verdict is unknown"

type placementFlags struct {
	questionFlags
	strict      bool
	output      string
	oneKind     bool
	jobLabel    string
	deviceClass string
}

func newPlacementCommand(c *console) *cobra.Command {
	var f placementFlags
	command := &cobra.Command{
		Use:   "placement ARTIFACT...",
		Short: "Print a Kubernetes or Slurm selector for the nodes where software loads.",
		Long: artifactHelp + `

A node is selected only if the software loads on every GPU there. Nodes that mix processors are
covered if they are among the machines given.

Exit status: 0 it loads somewhere, 1 it loads nowhere, 2 wrong call, 3 unknown.`,
		Example: `  gpu-agent placement --cluster docker://registry.example/team/train:1.4
  gpu-agent placement --one-kind --job-label job-name=train ./solver
  gpu-agent placement --device-class solver ./solver | kubectl apply -f -
  where=$(gpu-agent placement -o slurm --host a.snapshot ./solver) && sbatch "$where" job.sh`,
		Args: atLeast("ARTIFACT"),
		RunE: func(command *cobra.Command, artifacts []string) error {
			if err := f.refuseClashes(command.Flags()); err != nil {
				return err
			}
			return f.run(command.Context(), c, artifacts)
		},
	}
	flags := command.Flags()
	f.addTo(flags)
	switchFlag(flags, &f.strict, "strict", "Leave out the nodes where it is at risk.")
	switchFlag(flags, &f.oneKind, "one-kind", "Keep all the nodes of a distributed job to one kind of GPU.")
	textFlag(flags, &f.jobLabel, "job-label", "KEY=VALUE", "For --one-kind in Kubernetes: the label of the job's pods.")
	textFlag(flags, &f.deviceClass, "device-class", "NAME", "Print a DRA DeviceClass that selects GPUs by PCI id.")
	outputFlag(command, &f.output, "yaml or json for Kubernetes, or slurm.", formatYAML, formatJSON, formatSlurm)
	return command
}

// refuseClashes refuses flags that would have no effect together, and values that Kubernetes would.
func (f *placementFlags) refuseClashes(flags *pflag.FlagSet) error {
	switch {
	case f.deviceClass != "" && f.output == formatSlurm:
		return refuseUnused(flags, "with -o slurm", "device-class")
	case f.deviceClass != "":
		return errors.Join(
			refuseUnused(flags, "with --device-class", "host", "gpu", "cluster", "one-kind", "job-label"),
			refuseInvalid("--device-class", f.deviceClass, validation.IsDNS1123Subdomain(f.deviceClass)))
	case f.output == formatSlurm:
		return refuseUnused(flags, "with -o slurm", "job-label")
	case !f.oneKind:
		return refuseUnused(flags, "without --one-kind", "job-label")
	}
	key, value, found := strings.Cut(f.jobLabel, "=")
	if !found {
		return call.Wrong("--one-kind needs --job-label KEY=VALUE: a label that the job's pods have, and no others")
	}
	complaints := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
	return refuseInvalid("--job-label", f.jobLabel, complaints)
}

func refuseInvalid(flag, value string, complaints []string) error {
	if len(complaints) == 0 {
		return nil
	}
	return call.Wrong("%s: Kubernetes would refuse %q: %s", flag, value, complaints[0])
}

func (f *placementFlags) run(ctx context.Context, c *console, artifacts []string) error {
	fleet, options, err := f.question(c)
	if err != nil {
		return err
	}
	machines, err := fleet.Machines(ctx)
	if err != nil {
		return err
	}
	stack, err := gpuagent.Inspect(ctx, artifacts, append(options, gpuagent.ForAnotherMachine())...)
	if err != nil {
		return err
	}
	c.eraseProgress()
	if f.deviceClass != "" {
		err = f.placeOnDevices(c, stack)
	} else {
		err = f.placeOnNodes(c, stack, machines)
	}
	if errors.Is(err, question.ErrLoadsNowhere) {
		return &exitError{status: exitFails, cause: err}
	}
	if err != nil {
		return err
	}
	return f.machines.unreadableHosts(machines)
}

func (f *placementFlags) placeOnDevices(c *console, stack *software.Stack) error {
	placement, err := question.PlaceDevices(stack, f.deviceClass, f.strict)
	if err != nil {
		return err
	}
	warnLeftOut(c, unknownVerdict, placement.Uncertain)
	warnLeftOut(c, "it loads on only some nodes that have them", placement.Conditional)
	return writeObject(c.out, placement.DeviceClass, f.output)
}

func (f *placementFlags) placeOnNodes(c *console, stack *software.Stack, machines []*compat.Machine) error {
	placement, err := question.Place(stack, machines, f.strict)
	if err != nil {
		return err
	}
	warnLeftOut(c, unknownVerdict, placement.Uncertain)
	switch {
	case f.output == formatSlurm && f.oneKind:
		constraint, leftOut := placement.OneKindConstraint()
		warnLeftOut(c, "they need other features, and Slurm cannot choose between the two", leftOut)
		return writeConstraint(c.out, constraint)
	case f.output == formatSlurm:
		return writeConstraint(c.out, placement.Constraint)
	case f.oneKind:
		key, value, _ := strings.Cut(f.jobLabel, "=")
		affinity := placement.OneKindAffinity(map[string]string{key: value}, f.labelOfKind(c))
		return writeObject(c.out, affinity, f.output)
	}
	return writeObject(c.out, placement.Affinity, f.output)
}

// labelOfKind returns the label in which a job's nodes must agree. The scheduler passes over a node
// that lacks it, so the class will do only if every node has one.
func (f *placementFlags) labelOfKind(c *console) string {
	node := f.machines.nodeWithoutClass
	if node == "" {
		return nodelabel.ClassKey
	}
	const format = "node %s has no %s, so the job is kept to one %s"
	c.warn(fmt.Sprintf(format, node, nodelabel.ClassKey, nodelabel.KeyTarget))
	return nodelabel.KeyTarget
}

func warnLeftOut(c *console, why string, targets []string) {
	if len(targets) > 0 {
		c.warn("left out, since " + why + ": " + strings.Join(targets, ", "))
	}
}

func writeConstraint(out io.Writer, constraint string) error {
	_, err := fmt.Fprintln(out, "--constraint="+constraint)
	return err
}

func writeObject(out io.Writer, object map[string]any, format string) error {
	if format == formatJSON {
		return view.WriteJSON(out, object)
	}
	text, err := yaml.Marshal(object)
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}
