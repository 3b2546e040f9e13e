package question

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/steps"
)

// membersOfHost returns the machines that a path stands for: itself, or those in a folder of
// snapshots.
func membersOfHost(path string) ([]member, error) {
	kind, err := steps.KindOfHost(path)
	switch {
	case call.NamesNoFile(err):
		return nil, call.Wrong("--host: %w", err)
	case err == nil && kind == steps.OtherFolder:
		return membersInFolder(path)
	}
	return []member{{name: path, err: err}}, nil
}

var errNotASnapshotFile = errors.New("it is neither a snapshot file nor a folder that holds sys/")

// membersInFolder returns a machine for each entry of a folder, in the order of their names.
func membersInFolder(folder string) ([]member, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []member{{name: folder, err: err}}, nil //nolint:nilerr // it hides no other machine
	}
	var members []member
	anyMachine := false
	for _, entry := range entries {
		m := member{name: filepath.Join(folder, entry.Name())}
		if !entry.Type().IsRegular() {
			m.err = checkEntry(m.name)
		}
		notAMachine := errors.Is(m.err, errNotASnapshotFile)
		if notAMachine && strings.HasPrefix(entry.Name(), ".") {
			continue // such as .git, or the folders behind a mounted ConfigMap
		}
		anyMachine = anyMachine || !notAMachine
		members = append(members, m)
	}
	if !anyMachine {
		return nil, call.Wrong("--host: %s holds neither a sys folder nor snapshots", folder)
	}
	return members, nil
}

// checkEntry returns why an entry that is not a plain file cannot be read as a machine, or nil. A
// pipe is refused, since opening it could wait for ever.
func checkEntry(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() {
		return err
	}
	kind, err := steps.KindOfHost(path)
	if err == nil && kind != steps.SystemFolder {
		return errNotASnapshotFile
	}
	return err
}
