package topology

import (
	"errors"
	"io/fs"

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
	case d.noKFD && len(cards) == 0:
		errs = append(errs, checkMounted(root))
	case !d.noKFD && kfdErr != nil:
		d.kfdFailed = true
		errs = append(errs, kfdErr)
	}

	errs = append(errs, d.addNodes(nodes)...)
	d.addLinks(nodes)
	d.addCardsWithoutNodes()

	host := &Host{
		GPUs:             d.gpus,
		DriverVersion:    attr.Text(root, "sys/module/amdgpu/version"),
		DriverSrcVersion: attr.Text(root, "sys/module/amdgpu/srcversion"),
	}
	host.setXNACK()
	return host, errors.Join(errs...)
}

// checkMounted tells a machine that has no GPU from a container that has no sysfs.
func checkMounted(root fs.FS) error {
	if entries, _ := fs.ReadDir(root, "sys"); len(entries) == 0 {
		return errors.New("sys is empty: mount sysfs there")
	}
	return nil
}
