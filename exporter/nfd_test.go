package exporter_test

import (
	"os"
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
		go exporter.NFDFile(path)(t.Context(), updates, func(err error) { testenv.Equal(t, "error", err, nil) })
		expect := func(what string, wantText string) {
			t.Helper()
			synctest.Wait()
			testenv.Equal(t, what, specimen.Read(t, path), wantText)
			testenv.Equal(t, what+": files", len(testenv.Must(os.ReadDir(dir))), 1)
		}

		updates <- exporter.Update{Labels: nodelabel.Labels{"gpu-agent/b": "2", "gpu-agent/a": "1"}}
		time.Sleep(9 * time.Minute)
		expect("written", "# +expiry-time=2000-01-01T00:30:00Z\ngpu-agent/a=1\ngpu-agent/b=2\n")

		time.Sleep(2 * time.Minute)
		expect("renewed", "# +expiry-time=2000-01-01T00:40:00Z\ngpu-agent/a=1\ngpu-agent/b=2\n")

		updates <- exporter.Update{Labels: nodelabel.Labels{}}
		expect("emptied", "# +expiry-time=2000-01-01T00:41:00Z\n")

		testenv.Check(t, os.Remove(path))
		time.Sleep(time.Minute)
		expect("put back", "# +expiry-time=2000-01-01T00:41:01Z\n")

		testenv.Check(t, os.Truncate(path, 0))
		time.Sleep(time.Minute)
		expect("filled again", "# +expiry-time=2000-01-01T00:42:05Z\n")

		specimen.Write(t, path, "# +expiry-time=2000-01-01T00:42:05Z\ngpu-agent/stack.system=loads\n")
		time.Sleep(time.Minute)
		expect("corrected", "# +expiry-time=2000-01-01T00:43:05Z\n")
	})
}

func TestAnNFDFileFromBeforeTheStart(t *testing.T) {
	const (
		loads   = "gpu-agent/class=a\ngpu-agent/stack.big=loads\n"
		unknown = "gpu-agent/class=a\ngpu-agent/stack.big=unknown\n"
		recent  = "# +expiry-time=2000-01-01T00:25:00Z\n"
		renewed = "# +expiry-time=2000-01-01T00:30:00Z\n"
	)
	update := exporter.Update{
		Labels: nodelabel.Labels{"gpu-agent/class": "a", "gpu-agent/stack.big": "unknown"},
		Unread: nodelabel.Unread{Stacks: []string{"big"}},
	}
	for name, c := range map[string]struct{ before, want string }{
		"recent":          {before: recent + loads, want: recent + loads},
		"about to expire": {before: "# +expiry-time=2000-01-01T00:01:00Z\n" + loads, want: renewed + loads},
		"expired":         {before: "# +expiry-time=1999-12-31T23:59:00Z\n" + loads, want: renewed + unknown},
		"from the future": {before: "# +expiry-time=2000-01-02T00:00:00Z\n" + loads, want: renewed + loads},
		"with no expiry":  {before: "\n" + loads, want: renewed + unknown},
	} {
		path := specimen.Write(t, t.TempDir()+"/gpu-agent", c.before)
		synctest.Test(t, func(t *testing.T) {
			updates := make(chan exporter.Update)
			go exporter.NFDFile(path)(t.Context(), updates, func(err error) { testenv.Equal(t, "error", err, nil) })
			updates <- update
			synctest.Wait()
			testenv.Equal(t, name, specimen.Read(t, path), c.want)
		})
	}
}
