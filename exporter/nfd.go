package exporter

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

const (
	nfdLifetime = 30 * time.Minute // after which NFD drops the labels
	nfdRenewal  = nfdLifetime / 3  // after which the file is written again
	nfdCheck    = 5 * time.Second  // how often to see whether it is due, or gone

	// NFD acts on at most one file event a second, and the temporary file of a write uses that up.
	// So the file is touched once that second is over.
	nfdTouchDelay = 1100 * time.Millisecond
)

// NFDFile returns a Publisher for a feature file of Node Feature Discovery. The file stays when
// the agent stops, so that labels survive a restart, and expires if the agent stays away.
func NFDFile(path string) Publisher {
	return func(ctx context.Context, updates <-chan Update, report func(error)) {
		file := featureFile{path: path}
		check := time.NewTicker(nfdCheck)
		defer check.Stop()
		var want nodelabel.Labels
		var touch <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case update := <-updates:
				want = update.Labels
			case <-check.C:
			case now := <-touch:
				_ = os.Chtimes(path, now, now) // NFD's next rescan sees the file in any case
			}
			if want == nil || file.holds(want) {
				continue
			}
			err := file.write(want)
			report(err)
			if err == nil {
				touch = time.After(nfdTouchDelay)
			}
		}
	}
}

type featureFile struct {
	path      string
	written   nodelabel.Labels // nil unless the last write succeeded
	writtenAt time.Time
}

// holds reports whether the file is there with the labels, and is not due for renewal.
func (f *featureFile) holds(labels nodelabel.Labels) bool {
	if f.written == nil || !maps.Equal(labels, f.written) || time.Since(f.writtenAt) >= nfdRenewal {
		return false
	}
	_, err := os.Stat(f.path)
	return err == nil
}

// write replaces the file in one step. NFD skips the temporary file, whose name starts with a dot.
func (f *featureFile) write(labels nodelabel.Labels) error {
	const mode = 0o644
	f.written = nil
	f.writtenAt = time.Now()
	// An expiry covers only the lines after it.
	expiry := f.writtenAt.Add(nfdLifetime).UTC().Format(time.RFC3339)
	text := "# +expiry-time=" + expiry + "\n" + labels.Lines()
	err := renameio.WriteFile(f.path, []byte(text), mode,
		renameio.WithTempDir(filepath.Dir(f.path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	f.written = labels
	return nil
}
