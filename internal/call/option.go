package call

// Option changes a setting. It is opaque, since package gpuagent hands it out. The zero value
// changes nothing.
type Option struct {
	apply func(*Settings)
}

// NewOption returns the option that makes a change.
func NewOption(change func(*Settings)) Option {
	return Option{apply: change}
}

// WithTypedEnv adds variables to the workload's environment as people type them. One string may hold
// several: a comma, semicolon or space starts another where a name in capitals and "=" follow it,
// unless a backslash stands before it. A name that looks like a slip of the hand is refused.
func WithTypedEnv(lists ...string) Option {
	return NewOption(func(s *Settings) { s.Env = append(s.Env, lists...) })
}

// WithProgress has a long read report, a few times a second, how many files and how many bytes of
// archives it has read. The total grows as each archive is begun, and leaves out what has stored facts
// or a size that is not known. The reports come from another goroutine, and end before the read returns.
func WithProgress(report func(files, bytes, totalBytes int64)) Option {
	return NewOption(func(s *Settings) { s.Progress = report })
}
