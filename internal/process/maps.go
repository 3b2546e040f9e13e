package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// mapping is a line of the file maps, which proc_pid_maps(5) describes:
//
//	7f0000001000-7f0000002000 r-xp 00001000 08:01 77      /usr/lib/libc.so.6
type mapping struct {
	start, end  uint64
	permissions string
	hasInode    bool
	path        string
}

func (m mapping) isCodeFromFile() bool {
	return strings.Contains(m.permissions, "x") && m.hasInode && strings.HasPrefix(m.path, "/")
}

// isGeneratedCode reports whether a deleted file is the memory of a just-in-time compiler, which
// the kernel shows in the same way as a library that was removed.
func (m mapping) isGeneratedCode() bool {
	isShared := strings.Contains(m.permissions, "s")
	return isShared || strings.HasPrefix(m.path, "/dev/zero")
}

func (p *Process) mappings() ([]mapping, error) {
	file := filepath.Join(p.dir, "maps")
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var mappings []mapping
	for line := range strings.Lines(string(text)) {
		parsed, err := parseMapping(strings.TrimSuffix(line, "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w", file, line, err)
		}
		mappings = append(mappings, parsed)
	}
	return mappings, nil
}

// The columns of a mapping. One space parts each from the next, and more may stand before the path.
const (
	addressesColumn = iota
	permissionsColumn
	_ // the offset
	_ // the device
	inodeColumn
	pathColumn
)

func parseMapping(line string) (mapping, error) {
	columns := strings.SplitN(line, " ", pathColumn+1)
	if len(columns) <= inodeColumn {
		return mapping{}, errors.New("it has too few columns")
	}
	startText, endText, _ := strings.Cut(columns[addressesColumn], "-")
	start, startErr := strconv.ParseUint(startText, 16, 64)
	end, endErr := strconv.ParseUint(endText, 16, 64)
	if err := errors.Join(startErr, endErr); err != nil {
		return mapping{}, err
	}
	m := mapping{start: start, end: end, permissions: columns[permissionsColumn], hasInode: columns[inodeColumn] != "0"}
	if len(columns) > pathColumn {
		m.path = strings.TrimLeft(columns[pathColumn], " ")
	}
	return m, nil
}
