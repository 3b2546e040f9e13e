package agent

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// simulation is an agent under synctest's clock, on real files. Its reads go through faults, which
// block on channels, and it polls where it would use inotify, so that the clock can run.
type simulation struct {
	*Agent
	t      *testing.T
	root   string
	faults faults
	reload chan struct{}

	alive, settled atomic.Int64 // calls
	slowFor        atomic.Int64 // how long each read of the stack "image" takes while it makes progress

	mu      sync.Mutex
	updates []exporter.Update
}

// The names of faults that are not files of sysfs.
const (
	registry  = "registry"
	publisher = "publisher"
)

const appLibrary = "/srv/app/libk.so"

// simulate runs a test on a node with two MI300X, a ROCm, and two named stacks. "app" is a folder.
// "image" is a library, with an image whose registry can be made slow or stalled.
func simulate(t *testing.T, test func(*testing.T, *simulation)) {
	t.Parallel()
	root := specimen.Folder(t, twoCards())
	specimen.ROCm("opt/rocm/lib", "6.4", "gfx942").In(t, root)
	specimen.Write(t, root+appLibrary, specimen.Lib("", "gfx942"))
	specimen.Write(t, root+"/srv/image/libk.so", specimen.Lib("", "gfx942"))
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, root: root, reload: make(chan struct{})}
		s.Agent = newTestAgent(root, s.publish)
		s.Software = Software{
			Options:   inspect.Options{Root: root, Unpack: s.unpack},
			Installed: true,
			StackRoot: root,
			Stacks: map[string][]string{
				"app":   {"/srv/app"},
				"image": {"/srv/image", "docker://registry.invalid/image"},
			},
		}
		s.Reload = s.reload
		s.Alive = func() { s.alive.Add(1) }
		s.Settled = func() { s.settled.Add(1) }
		t.Cleanup(s.stop)
		test(t, s)
	})
}

func (s *simulation) start() {
	noInotify := func() (*fsnotify.Watcher, error) { return nil, syscall.EMFILE }
	go s.runOn(s.t.Context(), system{openHost: s.openHost, newInotify: noInotify})
	s.wait(3 * time.Second)
}

// stop lets every goroutine end, as synctest demands.
func (s *simulation) stop() {
	s.faults.clear()
	time.Sleep(time.Minute)
}

func (s *simulation) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *simulation) openHost(root string) (fs.FS, error) {
	return faultyDir{Dir: sysfs.Dir(root), faults: &s.faults}, nil
}

// unpack stands for a registry, whose image is empty.
func (s *simulation) unpack(ctx context.Context, _ facts.Source, opts facts.Options) (*facts.Archive, error) {
	for range time.Duration(s.slowFor.Load()) / time.Second {
		if ctx.Err() == nil {
			time.Sleep(time.Second)
			opts.Progress(0, 1<<20)
		}
	}
	if err := s.faults.meet(registry); err != nil {
		return nil, facts.Transient(err)
	}
	return &facts.Archive{Layers: []facts.Layer{{}}}, nil
}

func (s *simulation) publish(ctx context.Context, updates <-chan exporter.Update, report func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			s.mu.Lock()
			s.updates = append(s.updates, update)
			s.mu.Unlock()
		case <-time.After(exporter.ReportInterval):
		}
		report(s.faults.meet(publisher))
	}
}

func (s *simulation) published() []exporter.Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.updates
}

// shown is what the agent's outputs say.
type shown struct {
	State, System, App, Image string // labels
	Health                    string
	Failing                   string // tasks
	NotReady                  bool
}

var allWell = shown{State: "ready", System: "loads", App: "loads", Image: "loads", Health: "healthy"}

func shownBy(update exporter.Update) shown {
	return shown{
		State:  update.Labels[nodelabel.KeyState],
		System: update.Labels[nodelabel.Prefix+"stack.system"],
		App:    update.Labels[nodelabel.Prefix+"stack.app"],
		Image:  update.Labels[nodelabel.Prefix+"stack.image"],
		Health: string(update.State.Health.Status),
	}
}

func (s *simulation) shown() shown {
	var now shown
	if updates := s.published(); len(updates) > 0 {
		now = shownBy(updates[len(updates)-1])
	}
	var failing []string
	for _, task := range s.Server.Tasks.Failing() {
		if !strings.HasPrefix(task.Task, "watch-") { // these fail for want of inotify
			failing = append(failing, path.Join(task.Task, task.Stack))
		}
	}
	now.Failing = strings.Join(failing, " ")
	now.NotReady = !s.Ready()
	return now
}

// expect checks the outputs, and that the agent would not be restarted.
func (s *simulation) expect(what string, want shown) {
	s.t.Helper()
	testenv.Equal(s.t, what, s.shown(), want)
	testenv.Equal(s.t, what+": healthy", s.Healthy(), true)
}

// faults makes reads block or fail, by the base name of what they read.
type faults struct {
	mu      sync.Mutex
	blocked map[string]chan struct{}
	failing map[string]error
	delays  map[string]time.Duration
}

var errInjected = errors.New("an injected fault")

func (f *faults) block(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.blocked == nil {
		f.blocked = map[string]chan struct{}{}
	}
	f.blocked[name] = make(chan struct{})
}

func (f *faults) fail(name string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failing == nil {
		f.failing = map[string]error{}
	}
	f.failing[name] = err
}

func (f *faults) delay(name string, d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delays = map[string]time.Duration{name: d}
}

func (f *faults) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, released := range f.blocked {
		close(released)
	}
	f.blocked = nil
	f.failing = nil
	f.delays = nil
}

// meet is called before a read.
func (f *faults) meet(name string) error {
	f.mu.Lock()
	released := f.blocked[name]
	err := f.failing[name]
	delay := f.delays[name]
	f.mu.Unlock()
	time.Sleep(delay)
	if released != nil {
		<-released
	}
	return err
}

type faultyDir struct {
	sysfs.Dir
	faults *faults
}

func (d faultyDir) ReadFile(name string) ([]byte, error) {
	if err := d.faults.meet(path.Base(name)); err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return d.Dir.ReadFile(name)
}

func quietLog() *slog.Logger { return slog.New(slog.DiscardHandler) }
