package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// fault is something that the soak does to its node. It leaves the node well again.
type fault struct {
	run func(*soak)
	// changes is how often the labels may change on the way. Any more is flapping.
	changes int
}

// quickFaults take a second or a few.
var quickFaults = map[string]fault{
	"repartition":          {run: (*soak).repartition, changes: 1},
	"replace a library":    {run: (*soak).replaceLibrary, changes: 1},
	"deny a library":       {run: (*soak).denyLibrary},
	"fill the disk":        {run: (*soak).fillDisk, changes: 1},
	"restart the API":      {run: (*soak).restartAPI, changes: 1},
	"throttle the API":     {run: (*soak).throttleAPI, changes: 1},
	"lose a card":          {run: (*soak).loseCard, changes: 2},
	"KFD skips a card":     {run: (*soak).skipCard, changes: 2},
	"add an unused GPU":    {run: (*soak).addUnusedGPU},
	"empty the label file": {run: (*soak).emptyFeatureFile},
}

// graceFaults each outlast the grace period. A short soak has only the first round of them.
var graceFaults = map[string]fault{
	"block generation_id, and the API's watch": {run: (*soak).blockGenerationAndWatch, changes: 2},
}

// slowFaults wait for minutes, for health's next look and its hysteresis. Only a long soak has them.
// TestSimulatedSoak, of package agent, has them in every run.
var slowFaults = map[string]fault{
	"hang a sensor": {changes: 2, run: func(s *soak) {
		release := blockFile(s.t, s.cardFile("gpu_busy_percent"))
		s.expectState("sensor-hang")
		release()
		s.expectState("ready")
	}},
	"take a link down": {changes: 2, run: withCardFile("current_link_width", "63", "unresponsive")},
	"count deferred errors": {
		changes: 2,
		run:     withCardFile("ras/umc_err_count", "ue: 0\nce: 2\nde: 130", "deferred-errors"),
	},
	"block a partition mode": {changes: 2, run: (*soak).blockPartitionMode},
}

// blockFile makes the reads of a file block, as in a hung driver: opening a pipe that has no writer
// does. Release puts the file back, and gives its content to whoever waits.
func blockFile(t *testing.T, path string) (release func()) {
	content := specimen.Read(t, path)
	pipe := path + ".pipe"
	testenv.Check(t, syscall.Mkfifo(pipe, 0o600))
	testenv.Check(t, os.Chmod(pipe, 0o644))
	testenv.Check(t, os.Link(pipe, path+".new"))
	testenv.Check(t, os.Rename(path+".new", path))
	return func() {
		specimen.Write(t, path, content)
		writer := testenv.Must(os.OpenFile(pipe, os.O_RDWR, 0))
		defer writer.Close()
		testenv.Must(writer.WriteString(content))
		testenv.Check(t, os.Remove(pipe))
	}
}

func (s *soak) cardFile(name string) string {
	return filepath.Join(s.root, specimen.DeviceDir(3), name)
}

func withCardFile(name, content, state string) func(*soak) {
	return func(s *soak) {
		before := specimen.Read(s.t, s.cardFile(name))
		specimen.Write(s.t, s.cardFile(name), content)
		s.expectState(state)
		specimen.Write(s.t, s.cardFile(name), before)
		s.expectState("ready")
	}
}

// cards returns the node's cards as they are when all is well.
func (s *soak) cards() []specimen.Card {
	fixture := map[string]string{"8": "mi300x-x8", "64": "mi300x-x8-cpx"}[s.want[countKey]]
	return append([]specimen.Card{}, specimen.Fixtures[fixture]...)
}

func (s *soak) install(machine *sysfs.Snapshot) { specimen.Install(s.t, s.root, machine) }

func (s *soak) repartition() {
	s.want[countKey] = map[string]string{"8": "64", "64": "8"}[s.want[countKey]]
	s.install(specimen.Machine(s.cards()...))
}

func (s *soak) loseCard() {
	s.install(specimen.Machine(s.cards()[:7]...))
	s.expectState("missing")
	s.install(specimen.Machine(s.cards()...))
}

func (s *soak) skipCard() {
	cards := s.cards()
	cards[5].NoNode = true
	s.install(specimen.Machine(cards...))
	s.expectState("no-kfd")
	s.install(specimen.Machine(s.cards()...))
}

// addUnusedGPU shows the agent the integrated GPU of a server's CPU, which has no driver.
func (s *soak) addUnusedGPU() {
	unused := specimen.Raphael.With(func(c *specimen.Card) { c.Driver = "none" })
	const series = `state="no-driver"`
	s.install(specimen.Machine(append(s.cards(), unused)...))
	testenv.Check(s.t, s.agent.Process.Process.Signal(syscall.SIGHUP))
	awaitMetrics(s.t, s.agent, series)
	s.install(specimen.Machine(s.cards()...))
}

func (s *soak) replaceLibrary() {
	if s.want[verdictKey] == "loads" {
		replaceRocBLAS(s.t, s.root, "gfx90a")
		s.want[verdictKey] = "fails"
	} else {
		replaceRocBLAS(s.t, s.root, "gfx942")
		s.want[verdictKey] = "loads"
	}
}

// denyLibrary makes a library unreadable for a moment, during which the last good labels must stay.
func (s *soak) denyLibrary() {
	testenv.Check(s.t, os.Chmod(s.root+rocBLAS, 0))
	awaitMetrics(s.t, s.agent, `task_failing{task="inventory"} 1`)
	s.awaitSettled()
	testenv.Check(s.t, os.Chmod(s.root+rocBLAS, 0o644))
	awaitMetrics(s.t, s.agent, `task_failing{task="inventory"} 0`)
}

// fillDisk changes the verdict on a full disk. The feature file must not keep the old one.
func (s *soak) fillDisk() {
	s.mayLackFile.Store(true)
	// With a second link, removing the file makes no room for the next.
	pin, filler := s.disk+"/.pin", s.disk+"/.filler"
	testenv.Check(s.t, os.Link(s.featureFile, pin))
	_ = os.WriteFile(filler, make([]byte, 128<<10), 0o600) // it fails when the disk is full
	s.replaceLibrary()
	awaitMetrics(s.t, s.agent, `task_failing{task="nfd-file"} 1`)
	testenv.Equal(s.t, "the feature file on a full disk", s.readFeatureFile(), "")
	awaitLabels(s.t, s.cluster, "n", s.want)
	testenv.Check(s.t, os.Remove(filler))
	testenv.Check(s.t, os.Remove(pin))
}

func (s *soak) emptyFeatureFile() {
	s.mayLackFile.Store(true)
	testenv.Check(s.t, os.Truncate(s.featureFile, 0))
}

// restartAPI changes the labels while the API server is down.
func (s *soak) restartAPI() {
	s.cluster.StopAPI()
	s.replaceLibrary()
	awaitMetrics(s.t, s.agent, `task_failing{task="node-labels"} 1`)
	s.cluster.StartAPI()
}

// throttleAPI answers the first write of new labels with status 429.
func (s *soak) throttleAPI() {
	s.throttleNextWrite.Store(true)
	s.replaceLibrary()
}

// intercept stands between the agent and the API server.
func (s *soak) intercept(w http.ResponseWriter, r *http.Request, server http.Handler) {
	switch {
	case r.Method == http.MethodPatch && s.throttleNextWrite.Swap(false):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	case isWatch(r) && s.ignoreWatches.Load():
		<-r.Context().Done()
	case isWatch(r):
		server.ServeHTTP(w, s.cuttable(r))
	default:
		server.ServeHTTP(w, r)
	}
}

// blockGenerationAndWatch needs the Node to be told of stale data while no watch is answered.
func (s *soak) blockGenerationAndWatch() {
	s.ignoreWatches.Store(true)
	s.cutWatches()
	s.expectStale(blockFile(s.t, filepath.Join(s.root, specimen.Topology, "generation_id")))
	s.ignoreWatches.Store(false)
}

func (s *soak) blockPartitionMode() {
	release := blockFile(s.t, s.cardFile("current_compute_partition"))
	specimen.Write(s.t, filepath.Join(s.root, specimen.Topology, "generation_id"), "1000")
	s.expectStale(release)
}

// expectStale checks that every output is unknown, once a read of the hardware has been blocked.
func (s *soak) expectStale(release func()) {
	defer release()
	// The grace period is 15 seconds. The rest is for a loaded machine: package agent tests it exactly.
	const latest = 25 * time.Second
	began := time.Now()
	testenv.Eventually(s.t, func() error { return contains(s.readFeatureFile(), verdictKey+"=unknown\n") })
	if kept := time.Since(began); kept > latest {
		s.t.Errorf("the verdict was kept for %s", kept)
	}
	awaitLabels(s.t, s.cluster, "n", labels{verdictKey: "unknown", stateKey: "unreadable"})
	testNode{T: s.t, cluster: s.cluster, name: "n"}.awaitCondition("unknown")
	awaitMetrics(s.t, s.agent, `task_failing{task="discover"} 1`, `reason="unknown"} NaN`, `verdict="unknown"} 1`)
	testenv.Equal(s.t, "a metric says loads", strings.Contains(scrape(s.agent), `verdict="loads"} 1`), false)
	testenv.Must(testenv.Get(s.agent.URL + "/healthz"))
}
