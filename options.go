package gpuagent

import "github.com/gpu-agent/gpu-agent/internal/call"

// Option is a setting for [Discover] or [Inspect]. Both can be given the same options, and each takes
// those that concern it. An Option has no fields or methods, and its zero value changes nothing.
type Option = call.Option

// WithRoot names the file system that the software lives in. Paths and absolute links resolve
// inside it.
func WithRoot(dir string) Option {
	return call.NewOption(func(s *call.Settings) { s.Root = dir })
}

// WithPlatform chooses among the platforms of an image, as in "linux/arm64". The default is Linux
// on this architecture.
func WithPlatform(platform string) Option {
	return call.NewOption(func(s *call.Settings) { s.Platform = platform })
}

// WithDeepRead expands and verifies compressed bundles, and counts kernels. Without it, only
// headers are read.
func WithDeepRead() Option {
	return call.NewOption(func(s *call.Settings) { s.Deep = true })
}

// WithoutDependencies judges only the code in the software itself, as a packager's gate does. The
// libraries that it needs are neither judged nor missed.
func WithoutDependencies() Option {
	return call.NewOption(func(s *call.Settings) { s.NoDeps = true })
}

// WithRuntime judges with a ROCm release, such as "6.4" or "5.7+stepping". The default, "auto",
// is the runtime that each component would load.
func WithRuntime(release string) Option {
	return call.NewOption(func(s *call.Settings) { s.Runtime = release })
}

// WithEnv sets variables in the workload's environment, over those that it inherits from this process
// or from its image. Each string is one NAME=VALUE, as in [os.Environ]. The last value of a name counts.
func WithEnv(variables ...string) Option {
	return call.NewOption(func(s *call.Settings) { s.Variables = append(s.Variables, variables...) })
}

// WithRequired names components that must load, although they are optional or not judged by
// default. A name may be a pattern, such as "roc*".
func WithRequired(names ...string) Option {
	return call.NewOption(func(s *call.Settings) { s.Require = append(s.Require, names...) })
}

// WithOptional names components whose missing code is no failure.
func WithOptional(names ...string) Option {
	return call.NewOption(func(s *call.Settings) { s.Optional = append(s.Optional, names...) })
}

// WithProcess asks about a running process in place of this one. [Discover] then honours that
// process's access to the devices, and [Inspect] reads what it has loaded. Its environment is the one
// that it was started with: give later changes with [WithEnv].
func WithProcess(pid int) Option {
	return call.NewOption(func(s *call.Settings) { s.PID = &pid })
}

// ForAnotherMachine says that the software will run elsewhere, so that neither this machine's
// system libraries nor this process's environment count.
func ForAnotherMachine() Option {
	return call.NewOption(func(s *call.Settings) {
		s.IgnoreHostLibraries = true
		s.Inherited = nil
		s.Shell = nil
	})
}

// WithDigests lists the paths in the stack's Artifacts, with the digest of each archive and image. An
// archive is then read to its end, unless its digest is among the stored facts.
func WithDigests() Option {
	return call.NewOption(func(s *call.Settings) { s.Digests = true })
}
