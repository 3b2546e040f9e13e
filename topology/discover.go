package topology

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/kfd"
)

// discovery is the work of one call of Discover.
type discovery struct {
	root    fs.FS
	cards   []GPU // as PCI describes them
	known   *cardMemory
	noretry string // amdgpu's module parameter

	noKFD       bool
	kfdFailed   bool // the list of nodes, or one of them, could not be read
	hiddenNodes int
	unfinished  []error // of the nodes that the driver has left half set up

	gpus  []GPU    // the result so far
	hives []uint64 // KFD's hive ids, in the order in which they were met
}

// Discover finds the AMD GPUs of the machine whose root is given, such as os.DirFS("/").
//
// The host is never nil. With an error it holds what could be read, and may lack GPUs.
func Discover(root fs.FS) (*Host, error) {
	nodes, kfdErr := kfd.Nodes(root)
	return discover(root, nodes, kfdErr, newCardMemory())
}

// discover joins KFD's nodes with the cards. It takes from known what need not be read, and adds to it.
func discover(root fs.FS, nodes []kfd.Node, kfdErr error, known *cardMemory) (*Host, error) {
	cards, pciErr := readCards(root)
	d := discovery{
		root:    root,
		cards:   cards,
		known:   known,
		noretry: attr.Text(root, "sys/module/amdgpu/parameters/noretry"),
		noKFD:   errors.Is(kfdErr, fs.ErrNotExist),
	}
	for i := range cards {
		d.addModes(&cards[i])
	}
	errs := []error{pciErr}
	switch {
	case d.noKFD:
		errs = append(errs, d.checkMounted())
	case kfdErr != nil:
		d.kfdFailed = true
		errs = append(errs, kfdErr)
	}

	errs = append(errs, d.addNodes(nodes)...)
	d.addLinks(nodes)
	d.addCardsWithoutNodes()
	if !d.accountsForUnfinishedNodes() {
		errs = append(errs, d.unfinished...)
	}

	host := &Host{
		GPUs:             d.gpus,
		DriverVersion:    attr.Text(root, "sys/module/amdgpu/version"),
		DriverSrcVersion: attr.Text(root, "sys/module/amdgpu/srcversion"),
	}
	host.setXNACK()
	return host, errors.Join(errs...)
}

// accountsForUnfinishedNodes reports whether the host lacks nothing for the nodes that the driver has
// left half set up: each has an Unreadable card, and the GPUs that work are known for what they are.
func (d *discovery) accountsForUnfinishedNodes() bool {
	if len(d.unfinished) == 0 {
		return true
	}
	unreadable := 0
	processors := map[string]bool{}
	for i := range d.gpus {
		g := &d.gpus[i]
		if g.State == Unreadable {
			unreadable++
		}
		if g.State == Unreadable || g.State == Hidden {
			processors[g.Target.Processor] = true
		}
	}
	// Any hidden card may be the unfinished one, which matters unless they are all alike.
	mayBeMistaken := d.hiddenNodes > 0 && len(processors) > 1
	return unreadable >= len(d.unfinished) && !mayBeMistaken
}

// checkMounted tells a machine that has no KFD from a container that has no sysfs, or only its links.
func (d *discovery) checkMounted() error {
	const kfdLink = "sys/class/kfd/kfd"
	if _, err := fs.ReadLink(d.root, kfdLink); err == nil {
		return danglingLinks(path.Dir(kfdLink))
	}
	if len(d.cards) > 0 {
		return nil
	}
	if entries, _ := fs.ReadDir(d.root, "sys"); len(entries) == 0 {
		return errors.New("sys is empty: mount sysfs there")
	}
	return nil
}

func danglingLinks(dir string) error {
	return fmt.Errorf("the links in %s lead nowhere: mount all of sysfs, with sys/devices", dir)
}
