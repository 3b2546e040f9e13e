package process

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The device files of AMD GPUs. KFD, the kernel's driver for computing, has one for all GPUs, and
// each GPU has a render node.
const (
	kfdDevice    = "/dev/kfd"
	driFolder    = "/dev/dri/"
	renderPrefix = driFolder + "renderD"
)

// Devices says which GPU device files a process may open. It opens none of them to find out, since
// that would wake the GPU.
type Devices struct {
	root      string
	user      credentials
	openFiles []string
}

// Devices reads the credentials and the open files of the process.
func (p *Process) Devices() (*Devices, error) {
	user, err := p.credentials()
	if err != nil {
		return nil, p.cannotInspect(err)
	}
	openFiles, err := p.openFiles()
	if err != nil {
		return nil, p.cannotInspect(err)
	}
	return &Devices{root: p.root, user: user, openFiles: openFiles}, nil
}

// KFD returns why the process cannot open /dev/kfd, or nil.
func (d *Devices) KFD() error {
	if slices.Contains(d.openFiles, kfdDevice) {
		return nil
	}
	return d.access(kfdDevice)
}

// Render returns why the process cannot use a render node, such as "renderD128", or nil. The
// error is fs.ErrNotExist if the GPU was not given to it.
func (d *Devices) Render(node string) error {
	name := driFolder + node
	if slices.Contains(d.openFiles, name) {
		return nil
	}
	if err := d.access(name); err != nil {
		return err
	}
	if d.RuntimeHasStarted() {
		// The runtime opens every render node that it may, so the device cgroup denies this one.
		return fmt.Errorf("the runtime did not open %s: %w", name, fs.ErrNotExist)
	}
	return nil
}

// RuntimeHasStarted reports whether the process has opened the devices, as the GPU runtime does at its start.
func (d *Devices) RuntimeHasStarted() bool {
	isRenderNode := func(file string) bool { return strings.HasPrefix(file, renderPrefix) }
	return slices.Contains(d.openFiles, kfdDevice) && slices.ContainsFunc(d.openFiles, isRenderNode)
}

// access returns why the process may not open a file for reading and writing, or nil.
func (d *Devices) access(name string) error {
	path := filepath.Join(d.root, name)
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	file := permissions{owner: stat.Uid, group: stat.Gid, mode: fs.FileMode(stat.Mode).Perm(), acl: readACL(path)}
	if file.allow(d.user) {
		return nil
	}
	return &Denied{Path: name, UID: d.user.uid, GID: file.group, Mode: file.mode}
}

// Denied is a device file whose permissions exclude the process.
type Denied struct {
	Path string
	UID  uint32 // of the process
	GID  uint32 // of the file
	Mode fs.FileMode
}

func (e *Denied) Error() string {
	cure := fmt.Sprintf("add the user to group %d, or give the pod supplementalGroups: [%d]", e.GID, e.GID)
	return fmt.Sprintf("uid %d may not open %s (mode %04o, gid %d): %s", e.UID, e.Path, uint32(e.Mode), e.GID, cure)
}
