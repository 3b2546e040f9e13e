package steps

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

var errWSL = errors.New("this is WSL2, where Windows drives the GPUs through /dev/dxg, so they cannot be seen: " +
	phrase.ImagineYours)

// IsWSL reports whether a machine gets its GPUs from Windows. It lists the device files, since opening
// one could wake a GPU.
func IsWSL(root fs.FS) bool {
	devices, _ := fs.ReadDir(root, "dev") // a folder with only sys/ has none
	has := func(name string) bool {
		return slices.ContainsFunc(devices, func(device fs.DirEntry) bool { return device.Name() == name })
	}
	return has("dxg") && !has("kfd")
}
