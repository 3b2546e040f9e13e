package agent

import (
	"context"
	"path/filepath"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
)

// watchDevices signals when the driver adds or removes device files below a root, which it does
// on bind and unbind, even for a card that KFD never sees. It watches folders and opens no device.
func watchDevices(ctx context.Context, root string, folders *folderWatcher, changed chan<- struct{}) {
	dev := filepath.Join(root, "dev")
	defer folders.close()
	watches := inspect.Watches{
		dev:                       {"dri": true, "kfd": true},
		filepath.Join(dev, "dri"): {anyName: true},
	}
	for ctx.Err() == nil {
		folders.watch(watches) // again after each change, since dev/dri may be new
		if folders.wait(ctx, nil, nil) == folderChanged {
			signal(changed)
		}
	}
}
