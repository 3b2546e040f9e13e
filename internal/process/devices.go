package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const kfdDevice = "/dev/kfd"

// Devices says which GPU device files a process may open.
type Devices struct {
	root   string
	status procfs.ProcStatus
	groups []uint64
	open   []string
}

// Devices reads the identity and the open files of the process.
func (p *Process) Devices() (*Devices, error) {
	status, err := p.proc.NewStatus()
	if err != nil {
		return nil, err
	}
	groups, err := supplementaryGroups(p.proc.PID)
	if err != nil {
		return nil, err
	}
	open, err := p.proc.FileDescriptorTargets()
	return &Devices{p.Root, status, append(groups, status.GIDs[3]), open}, err
}

// KFD returns why the process cannot open /dev/kfd, or nil.
func (d *Devices) KFD() error {
	if slices.Contains(d.open, kfdDevice) {
		return nil
	}
	return d.access(kfdDevice)
}

// Render returns why the process cannot use a render node, such as "renderD128", or nil. The
// error is fs.ErrNotExist if the GPU was not given to it.
func (d *Devices) Render(node string) error {
	name := "/dev/dri/" + node
	if slices.Contains(d.open, name) {
		return nil
	}
	started := slices.Contains(d.open, kfdDevice) &&
		slices.ContainsFunc(d.open, func(file string) bool { return strings.HasPrefix(file, "/dev/dri/renderD") })
	if err := d.access(name); err != nil || !started {
		return err
	}
	// ROCr opens every render node that it may, so this one is denied by the device cgroup.
	return fmt.Errorf("the runtime did not open %s: %w", name, fs.ErrNotExist)
}

// access applies the kernel's permission check. It opens nothing, since that would wake the GPU.
func (d *Devices) access(name string) error {
	var st unix.Stat_t
	if err := unix.Stat(d.root+name, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	const readWrite = 6
	uid := d.status.UIDs[3]
	if d.status.CapEff&(1<<unix.CAP_DAC_OVERRIDE) != 0 || d.permissions(name, &st, uid)&readWrite == readWrite {
		return nil
	}
	return &Denied{name, uid, uint64(st.Gid), st.Mode & 0o777}
}

// permissions returns the bits that apply to the process. Desktops grant a GPU to whoever is
// logged in through an access control list, which acl(5) describes.
func (d *Devices) permissions(name string, st *unix.Stat_t, uid uint64) uint32 {
	const namedUser, owningGroup, namedGroup = 0x02, 0x04, 0x08
	if uid == uint64(st.Uid) {
		return st.Mode >> 6
	}
	acl := make([]byte, 4096)
	n, err := unix.Getxattr(d.root+name, "system.posix_acl_access", acl)
	if err != nil || n < 4 {
		if slices.Contains(d.groups, uint64(st.Gid)) {
			return st.Mode >> 3
		}
		return st.Mode
	}
	granted, inGroup, mask := uint32(0), false, st.Mode>>3
	for e := range slices.Chunk(acl[4:n-(n-4)%8], 8) {
		tag, bits, id := binary.LittleEndian.Uint16(e), uint32(binary.LittleEndian.Uint16(e[2:])), uint64(binary.LittleEndian.Uint32(e[4:]))
		switch {
		case tag == namedUser && id == uid:
			return bits & mask
		case tag == owningGroup && slices.Contains(d.groups, uint64(st.Gid)), tag == namedGroup && slices.Contains(d.groups, id):
			granted, inGroup = max(granted, bits&6), true
		}
	}
	if inGroup {
		return granted & mask
	}
	return st.Mode
}

// Denied is a device file whose permissions exclude the process.
type Denied struct {
	Path     string
	UID, GID uint64
	Mode     uint32
}

func (e *Denied) Error() string {
	return fmt.Sprintf("uid %d may not open %s (mode %04o, gid %d): add the user to group %d, or give the pod supplementalGroups: [%d]",
		e.UID, e.Path, e.Mode, e.GID, e.GID, e.GID)
}

// supplementaryGroups reads the one line of the status file that procfs leaves out.
func supplementaryGroups(pid int) ([]uint64, error) {
	data, err := os.ReadFile(fmt.Sprintf("%s/%d/status", procfs.DefaultMountPoint, pid))
	_, rest, _ := strings.Cut(string(data), "\nGroups:")
	line, _, _ := strings.Cut(rest, "\n")
	var groups []uint64
	for field := range strings.FieldsSeq(line) {
		id, parseErr := strconv.ParseUint(field, 10, 32)
		groups, err = append(groups, id), errors.Join(err, parseErr)
	}
	return groups, err
}
