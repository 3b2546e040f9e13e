package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// credentials are what the kernel compares with a file's permissions.
type credentials struct {
	uid    uint32
	groups []uint32
	// overridesPermissions is the capability CAP_DAC_OVERRIDE, which root usually has.
	overridesPermissions bool
}

func (c credentials) inGroup(gid uint32) bool { return slices.Contains(c.groups, gid) }

// fileSystemID is the place, among a process's four user or group ids, of the one that counts for
// opening files.
const fileSystemID = 3

func (p *Process) credentials() (credentials, error) {
	statusFile := filepath.Join(p.dir, "status")
	text, err := os.ReadFile(statusFile)
	if err != nil {
		return credentials{}, err
	}
	user, err := parseCredentials(string(text))
	if err != nil {
		return credentials{}, fmt.Errorf("%s: %w", statusFile, err)
	}
	return user, nil
}

// parseCredentials reads the text of a status file.
func parseCredentials(status string) (credentials, error) {
	uids, uidErr := parseIDs(valueOf(status, "Uid"))
	gids, gidErr := parseIDs(valueOf(status, "Gid"))
	groups, groupsErr := parseIDs(valueOf(status, "Groups"))
	capabilities, capabilitiesErr := strconv.ParseUint(valueOf(status, "CapEff"), 16, 64)
	if err := errors.Join(uidErr, gidErr, groupsErr, capabilitiesErr); err != nil {
		return credentials{}, err
	}
	if len(uids) <= fileSystemID || len(gids) <= fileSystemID {
		return credentials{}, errors.New("it lacks the user or the group of the process")
	}
	return credentials{
		uid:                  uids[fileSystemID],
		groups:               append(groups, gids[fileSystemID]),
		overridesPermissions: capabilities&(1<<unix.CAP_DAC_OVERRIDE) != 0,
	}, nil
}

// valueOf returns the value of a key in a status file. The first line, which is the name that the
// process chose for itself, is never taken for one.
func valueOf(status, key string) string {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

func parseIDs(list string) ([]uint32, error) {
	var ids []uint32
	for field := range strings.FieldsSeq(list) {
		id, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return ids, nil
}
