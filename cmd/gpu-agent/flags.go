package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/question"
)

const verboseHelp = "Show each library and finding, and how the ROCm release was recognised."

const artifactHelp = "An ARTIFACT is a file, folder, command, wheel, package, image archive, URL " +
	"or docker://REFERENCE.\n" +
	"Choose one image of several with oci:PATH:TAG or docker-archive:PATH:REFERENCE."

// The values of -o.
const (
	formatTable    = "table"
	formatJSON     = "json"
	formatMarkdown = "markdown"
	formatYAML     = "yaml"
	formatSlurm    = "slurm"
)

// outputFlag adds -o. The first format is the default.
func outputFlag(command *cobra.Command, target *string, usage string, formats ...string) {
	*target = formats[0]
	value := &singleValue[string]{target: target, placeholder: "FORMAT", parse: choiceOf(formats...)}
	command.Flags().VarP(value, "output", "o", usage)
	completions := cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("output", completions) // it fails only for a flag that does not exist
}

// refuseUnused refuses each of the named flags that was given, since it would have no effect.
func refuseUnused(flags *pflag.FlagSet, why string, names ...string) error {
	var errs []error
	for _, name := range names {
		if flags.Changed(name) {
			errs = append(errs, call.Wrong("--%s has no effect %s", name, why))
		}
	}
	return errors.Join(errs...)
}

// sourceFlags say where software is read from.
type sourceFlags struct {
	root     string
	platform string
	deep     bool
	archives archiveFlags
}

func (f *sourceFlags) addTo(flags *pflag.FlagSet) {
	textFlag(flags, &f.root, "root", "DIR",
		"Take this folder as the software's root, as chroot would: paths and links resolve inside it.")
	textFlag(flags, &f.platform, "platform", "OS/ARCH", platformHelp)
	f.archives.addTo(flags)
	switchFlag(flags, &f.deep, "deep", "Read more than headers: verify all compressed GPU code, and count kernels.")
}

func (f *sourceFlags) options() []gpuagent.Option {
	options := []gpuagent.Option{
		gpuagent.WithRoot(f.root),
		gpuagent.WithPlatform(f.platform),
		f.archives.Option(),
	}
	if f.deep {
		options = append(options, gpuagent.WithDeepRead())
	}
	return options
}

// workloadFlags say how software will be run.
type workloadFlags struct {
	runtime  string
	env      []string
	require  []string
	optional []string
}

func (f *workloadFlags) addTo(flags *pflag.FlagSet) {
	textFlag(flags, &f.runtime, "runtime", "RELEASE",
		"Judge for this ROCm release, such as 6.4. 5.7+stepping has the patch of Debian and Gentoo, and "+
			"5.7+stepping-r1 its first revision (default: auto, the release that would be loaded).")
	addEnv := func(settings string) { f.env = append(f.env, settings) }
	repeatedFlag(flags, addEnv, "env", "NAME=VALUE,...", "Judge the software as if these variables were set.")
	listFlag(flags, &f.require, "require", "NAME",
		"Libraries or packages that must load, although they are optional or not judged by default.")
	listFlag(flags, &f.optional, "optional", "NAME", "Libraries or packages that may lack code for the GPU.")
}

func (f *workloadFlags) options() []gpuagent.Option {
	return []gpuagent.Option{
		gpuagent.WithRuntime(f.runtime),
		call.WithTypedEnv(f.env...),
		gpuagent.WithRequired(f.require...),
		gpuagent.WithOptional(f.optional...),
	}
}

// questionFlags are what check, placement and diff share: machines, and software to judge on them.
type questionFlags struct {
	machines fleetFlags
	source   sourceFlags
	workload workloadFlags
	noDeps   bool
}

func (f *questionFlags) addTo(flags *pflag.FlagSet) {
	f.machines.addTo(flags)
	f.source.addTo(flags)
	switchFlag(flags, &f.noDeps, "no-deps", "Judge only the code in the artifact, and not the libraries that it needs.")
	f.workload.addTo(flags)
}

// question returns the fleet and the options. It finds a wrong value before a cluster is asked.
func (f *questionFlags) question(c *console) (*question.Fleet, []gpuagent.Option, error) {
	options := append(f.source.options(), f.workload.options()...)
	options = append(options, c.progress())
	if f.noDeps {
		options = append(options, gpuagent.WithoutDependencies())
	}
	if _, err := call.New(options...); err != nil {
		return nil, nil, err
	}
	fleet, err := f.machines.withCluster(c)
	return fleet, options, err
}

// digestsFor asks for the artifacts' digests if the format shows them. Text does not wait for the hashing.
func digestsFor(format string) gpuagent.Option {
	if format != formatJSON {
		return gpuagent.Option{}
	}
	return gpuagent.WithDigests()
}
