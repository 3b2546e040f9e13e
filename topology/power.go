package topology

import (
	"errors"
	"io/fs"
	"strings"
)

// Power is the state of a card's runtime power management.
type Power uint8

// The states. Only an Active card's hardware may be read, since a read wakes the others.
const (
	Active Power = iota
	Asleep
	Failed   // to suspend or resume
	Changing // on its way to sleep, or back
)

// PowerOf returns a card's state. A kernel without runtime power management has no such file,
// and its cards never sleep.
func PowerOf(root fs.FS, pci string) Power {
	data, err := fs.ReadFile(root, DeviceDir(pci)+"/power/runtime_status")
	status := strings.TrimSpace(string(data))
	switch {
	case status == "active", status == "unsupported", errors.Is(err, fs.ErrNotExist):
		return Active
	case status == "error":
		return Failed
	case status == "suspending", status == "resuming":
		return Changing
	}
	return Asleep
}
