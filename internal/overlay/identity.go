package overlay

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/internal/facts"
)

// ContentOf returns the bytes of a regular file that the caller has opened. Closing them closes it.
func ContentOf(file *os.File, size int64) *facts.Content {
	return &facts.Content{
		SectionReader: io.NewSectionReader(file, 0, size),
		Identity:      identityOf(int(file.Fd()), size),
		WasWritten:    watchForWrites(int(file.Fd()), size),
		Close:         func() { file.Close() },
	}
}

// watchForWrites returns the facts.Content.WasWritten of a file that had a size when it was opened. Unlike
// its identity, it is not moved by a new name or mode.
func watchForWrites(fd int, size int64) func() bool {
	var before unix.Stat_t
	if unix.Fstat(fd, &before) != nil {
		return nil
	}
	return func() bool {
		var now unix.Stat_t
		return unix.Fstat(fd, &now) == nil && (now.Size != size || now.Mtim != before.Mtim)
	}
}

// identityOf returns the facts.Content.Identity of an open file that had a size when it was opened.
func identityOf(fd int, size int64) func() string {
	return func() string {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Size != size || isTooFresh(&stat) {
			return ""
		}
		return fmt.Sprintf("file %+v", versionOf(&stat))
	}
}

// isTooFresh reports whether a file could still change without getting another time stamp. The
// kernel's clock for files moves in ticks, and some file systems keep only whole seconds, or two.
func isTooFresh(stat *unix.Stat_t) bool {
	tick := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(stat.Ctim.Unix())) < tick
}
