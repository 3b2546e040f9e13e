package exporter_test

import (
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestNFDFile(t *testing.T) {
	dir := t.TempDir()
	path := dir + "/gpu-agent"
	// The clock of synctest starts at midnight on 1 January 2000.
	synctest.Test(t, func(t *testing.T) {
		updates := make(chan exporter.Update)
		var writes atomic.Int32
		go exporter.NFDFile(path)(t.Context(), updates, func(error) { writes.Add(1) })
		expect := func(what string, wantWrites int32, wantText string) {
			t.Helper()
			synctest.Wait()
			testenv.Equal(t, what, specimen.Read(t, path), wantText)
			testenv.Equal(t, what+": writes", writes.Load(), wantWrites)
			testenv.Equal(t, what+": files", len(testenv.Must(os.ReadDir(dir))), 1)
		}

		updates <- exporter.Update{Labels: nodelabel.Labels{"gpu-agent/b": "2", "gpu-agent/a": "1"}}
		time.Sleep(9 * time.Minute)
		expect("written", 1, "# +expiry-time=2000-01-01T00:30:00Z\ngpu-agent/a=1\ngpu-agent/b=2\n")

		time.Sleep(2 * time.Minute)
		expect("renewed", 2, "# +expiry-time=2000-01-01T00:40:00Z\ngpu-agent/a=1\ngpu-agent/b=2\n")

		updates <- exporter.Update{Labels: nodelabel.Labels{}}
		expect("emptied", 3, "# +expiry-time=2000-01-01T00:41:00Z\n")

		testenv.Check(t, os.Remove(path))
		time.Sleep(time.Minute)
		expect("put back", 4, "# +expiry-time=2000-01-01T00:41:01Z\n")
	})
}
