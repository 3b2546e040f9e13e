package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

const (
	nfdLifetime = 30 * time.Minute // after which NFD drops the labels
	nfdRenewal  = nfdLifetime / 3  // after which the file is written again

	// NFD acts on at most one file event a second, and the temporary file of a write uses that up.
	// So the file is touched once that second is over.
	nfdTouchDelay = 1100 * time.Millisecond

	nfdExpiryPrefix = "# +expiry-time="
)

// NFDFile returns a Publisher for a feature file of Node Feature Discovery. The file stays when
// the agent stops, so that labels survive a restart, and expires if the agent stays away.
func NFDFile(path string) Publisher {
	return func(ctx context.Context, updates <-chan Update, report func(error)) {
		file := featureFile{path: path}
		check := time.NewTicker(ReportInterval)
		defer check.Stop()
		var latest *Update
		var touch <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case update := <-updates:
				latest = &update
			case <-check.C:
			case now := <-touch:
				_ = os.Chtimes(path, now, now) // NFD's next rescan sees the file in any case
			}
			if latest == nil {
				continue
			}
			written, err := file.keep(*latest)
			report(err)
			if written {
				touch = time.After(nfdTouchDelay)
			}
		}
	}
}

type featureFile struct{ path string }

// keep makes the file hold the labels, and reports whether it had to be written.
func (f *featureFile) keep(update Update) (written bool, err error) {
	data, _ := os.ReadFile(f.path) // a file that cannot be read is written anew
	firstLine, linesThere, _ := strings.Cut(string(data), "\n")
	life := lifeLeft(firstLine)
	labels := update.Labels
	if life > 0 {
		labels = update.Unread.Inherit(nodelabel.ParseLines(linesThere), labels)
	}
	lines := labels.Lines()
	isRecent := life > nfdLifetime-nfdRenewal && life <= nfdLifetime
	if isRecent && linesThere == lines {
		return false, nil
	}
	err = f.write(lines)
	// No labels are better than wrong ones. On a full disk, this may also make room for the right ones.
	if err != nil && len(data) > 0 && linesThere != lines {
		if withdrawErr := f.withdraw(); withdrawErr != nil {
			return false, fmt.Errorf("the file keeps labels that are out of date: %w", withdrawErr)
		}
		err = f.write(lines)
	}
	return err == nil, err
}

// lifeLeft returns the time until the expiry in a file's first line, or 0 if it has none. NFD goes by
// the wall clock, which unlike Go's timers moves on in a suspend, and can be set.
func lifeLeft(line string) time.Duration {
	expiry, err := time.Parse(nfdExpiryPrefix+time.RFC3339, line)
	if err != nil {
		return 0
	}
	return time.Until(expiry)
}

// write replaces the file in one step. NFD skips the temporary file, whose name starts with a dot.
func (f *featureFile) write(lines string) error {
	const mode = 0o644
	// An expiry covers only the lines after it.
	expiry := time.Now().Add(nfdLifetime).UTC().Format(time.RFC3339)
	text := nfdExpiryPrefix + expiry + "\n" + lines
	err := renameio.WriteFile(f.path, []byte(text), mode,
		renameio.WithTempDir(filepath.Dir(f.path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		// The temporary file has another name at each try, which would make each error a new one for the log.
		return fmt.Errorf("writing %s: %w", f.path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// withdraw takes the labels away, in a way that needs no room on the disk.
func (f *featureFile) withdraw() error {
	if os.Remove(f.path) == nil {
		return nil
	}
	return os.Truncate(f.path, 0) // the folder may be what cannot be written
}
