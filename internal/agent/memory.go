package agent

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseMemory gives back what only reading and judging needed. They are rare, and take far more
// memory than the idle daemon does.
func releaseMemory() {
	debug.FreeOSMemory()
	unmapProgram()
}

// unmapProgram unmaps the pages of the program's code and constants. Starting and parsing touch most
// of them, which is twice the heap, and serving needs few. They stay in the page cache for as long as
// the kernel has room, and each comes back at its next use. If anything fails, they stay mapped.
func unmapProgram() {
	smaps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	defer smaps.Close()
	for _, m := range unchangedFileMappings(smaps) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.Start, m.End-m.Start, unix.MADV_DONTNEED)
	}
}

// mapping is a range of addresses.
type mapping struct{ Start, End uintptr }

// unchangedFileMappings returns the read-only mappings that are as they are in their files, by the
// text of /proc/PID/smaps (proc_pid_smaps(5)). A page that a dynamic loader or a debugger has changed
// counts as anonymous or swapped, and could not be read from the file again.
func unchangedFileMappings(smaps io.Reader) []mapping {
	var unchanged []mapping
	var current mapping
	var qualifies bool
	for lines := bufio.NewScanner(smaps); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), " ")
		switch key {
		case "Anonymous:", "Swap:":
			qualifies = qualifies && strings.TrimSpace(value) == "0 kB"
		case "VmFlags:": // the last line of a mapping
			if qualifies {
				unchanged = append(unchanged, current)
			}
			qualifies = false
		default:
			if !strings.HasSuffix(key, ":") {
				current, qualifies = parseMappingHeader(lines.Text())
			}
		}
	}
	return unchanged
}

// parseMappingHeader reads the first line of a mapping, and reports whether that is of a file and read-only.
func parseMappingHeader(line string) (m mapping, readOnlyFile bool) {
	var permissions, offset, device string
	var inode uint64
	_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &m.Start, &m.End, &permissions, &offset, &device, &inode)
	return m, err == nil && inode != 0 && !strings.Contains(permissions, "w")
}
