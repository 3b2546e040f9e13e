package agent

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestLostEventsCountAsAChange(t *testing.T) {
	queueLength := 0
	_, err := fmt.Sscan(specimen.Read(t, "/proc/sys/fs/inotify/max_queued_events"), &queueLength)
	if err != nil || queueLength > 1<<20 {
		t.Skip("the kernel's queue is too long to fill")
	}
	dir := t.TempDir()
	watcher := &folderWatcher{newInotify: fsnotify.NewWatcher, report: func(error) {}}
	defer watcher.close()
	watcher.watch(inspect.Watches{dir: {"wanted": true}})

	// Overflow the queue with events that do not matter. The kernel would fold those of one file.
	files := []string{specimen.Write(t, dir+"/a", "x"), specimen.Write(t, dir+"/b", "x")}
	for i := range queueLength + 10000 {
		testenv.Check(t, os.Chmod(files[i%2], 0o600))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testenv.Equal(t, "changed", watcher.wait(ctx, nil, nil), folderChanged)
}

func TestPollingNoticesEachChangeOnce(t *testing.T) {
	dir := t.TempDir()
	watcher := &folderWatcher{polled: map[string]fileStamp{}} // it has no inotify instance
	testenv.Check(t, watcher.watchOrPoll(dir, map[string]bool{"wanted": true}))

	specimen.Write(t, dir+"/other", "x")
	testenv.Equal(t, "another file", watcher.poll(), false)
	specimen.Write(t, dir+"/wanted", "x")
	testenv.Equal(t, "the watched file", watcher.poll(), true)
	testenv.Equal(t, "nothing since", watcher.poll(), false)
}
