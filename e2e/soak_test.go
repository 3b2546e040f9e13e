package e2e

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestSoak puts a real agent through faults in a seeded order, under constant scrapes. GPU_AGENT_SOAK=20m
// makes it as long as a release needs, and adds the faults that take minutes. GPU_AGENT_SOAK_SEED gives
// another order.
func TestSoak(t *testing.T) {
	const leastRounds = 2
	duration := testenv.Must(time.ParseDuration(cmp.Or(os.Getenv("GPU_AGENT_SOAK"), "0s")))
	seed := testenv.Must(strconv.ParseUint(cmp.Or(os.Getenv("GPU_AGENT_SOAK_SEED"), "1"), 10, 64))
	random := rand.New(rand.NewPCG(seed, 0))
	s := startSoak(t)
	s.awaitSettled()
	stopObserving := s.observe()
	defer stopObserving()

	start := time.Now()
	for round := 0; round < leastRounds || time.Since(start) < duration; round++ {
		faults := maps.Clone(quickFaults)
		if round == 0 || duration > 0 {
			maps.Copy(faults, graceFaults)
		}
		if duration > 0 {
			maps.Copy(faults, slowFaults)
		}
		names := slices.Sorted(maps.Keys(faults))
		for _, i := range random.Perm(len(names)) {
			s.suffer(names[i], faults[names[i]])
		}
		s.recordUsage()
	}
	t.Logf("%d scrapes, %d reads of the feature file", s.scrapes.Load(), s.reads.Load())
	s.expectNoGrowth()
}

// soak is an unprivileged agent that labels both the Node "n" and a feature file on a small disk.
type soak struct {
	t           *testing.T
	cluster     *testenv.Cluster
	agent       *testenv.Agent
	root        string
	disk        string
	featureFile string

	want           labels
	usage          map[string][]float64 // by metric, a value for each round
	scrapes, reads atomic.Int64
	mayLackFile    atomic.Bool // the fault under way takes the feature file away

	throttleNextWrite, ignoreWatches atomic.Bool
	watchesCut                       chan struct{}
}

const (
	countKey   = "gpu-agent/count"
	verdictKey = "gpu-agent/stack.system"
	stateKey   = "gpu-agent/state"
)

func startSoak(t *testing.T) *soak {
	gpuAgent := programBehind(t, "setpriv --reuid 65534 --regid 65534 --clear-groups")
	s := &soak{
		t:          t,
		cluster:    testenv.StartCluster(t),
		root:       newRoot(t, "mi300x-x8", "gfx942"),
		disk:       t.TempDir(),
		want:       labels{countKey: "8", verdictKey: "loads", stateKey: "ready"},
		usage:      map[string][]float64{},
		watchesCut: make(chan struct{}),
	}
	s.featureFile = s.disk + "/gpu-agent"
	testenv.Run(t, "mount", "-t", "tmpfs", "-o", "size=64k,mode=777", "tmpfs", s.disk)
	t.Cleanup(func() { testenv.Check(t, syscall.Unmount(s.disk, syscall.MNT_DETACH)) })
	kubeconfig := s.cluster.KubeconfigThrough(t, s.intercept)
	testenv.Run(t, "chmod", "-R", "a+rX", testenv.Scratch, filepath.Dir(s.root))
	s.cluster.AddNode("n", 8, nil)
	s.agent = testenv.Serve(t, gpuAgent, "--host", s.root,
		"--node-name", "n", "--node-condition", "--kubeconfig", kubeconfig, "--nfd-file", s.featureFile)
	return s
}

// suffer runs a fault, waits until the outputs are right again, and checks that they did not flap.
func (s *soak) suffer(name string, f fault) {
	start := time.Now()
	logged := len(s.agent.Log())
	f.run(s)
	s.awaitSettled()
	s.mayLackFile.Store(false)
	log := s.agent.Log()[logged:]
	if changes := strings.Count(log, "labels changed"); changes > f.changes {
		s.t.Errorf("%s: the labels changed %d times, and may %d:\n%s", name, changes, f.changes, log)
	}
	s.t.Logf("%s: %s", name, time.Since(start).Round(100*time.Millisecond))
}

// cuttable returns a request that cutWatches can end.
func (s *soak) cuttable(r *http.Request) *http.Request {
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		select {
		case <-s.watchesCut:
		case <-ctx.Done():
		}
	}()
	return r.WithContext(ctx)
}

// cutWatches ends the watches that are open.
func (s *soak) cutWatches() {
	for {
		select {
		case s.watchesCut <- struct{}{}:
		default:
			return
		}
	}
}

// observe keeps scraping, and reading the feature file, until stop is called.
func (s *soak) observe() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var observers sync.WaitGroup
	for range 3 {
		observers.Go(func() { s.keepScraping(ctx) })
	}
	observers.Go(func() { s.keepReadingFeatureFile(ctx) })
	return func() {
		cancel()
		observers.Wait()
	}
}

func (s *soak) keepScraping(ctx context.Context) {
	for ctx.Err() == nil {
		if _, err := testenv.Get(s.agent.URL + "/metrics"); err != nil {
			s.t.Error(err)
		}
		s.scrapes.Add(1)
		time.Sleep(50 * time.Millisecond)
	}
}

// readFeatureFile returns the file, or "" if it is not there.
func (s *soak) readFeatureFile() string {
	data, _ := os.ReadFile(s.featureFile)
	return string(data)
}

func (s *soak) keepReadingFeatureFile(ctx context.Context) {
	whole := regexp.MustCompile(`(?s)^# \+expiry-time=.*\ngpu-agent/(xnack=off|state=unreadable)\n$`)
	for ctx.Err() == nil {
		excused := s.mayLackFile.Load()
		text := s.readFeatureFile()
		excused = text == "" && (excused || s.mayLackFile.Load())
		if !excused && !whole.MatchString(text) {
			s.t.Errorf("a torn feature file:\n%s", text)
			return
		}
		s.reads.Add(1)
		time.Sleep(time.Millisecond)
	}
}

// awaitSettled waits until the Node and the feature file have the wanted labels, and the node is healthy.
func (s *soak) awaitSettled() {
	awaitLabels(s.t, s.cluster, "n", s.want)
	for key, value := range s.want {
		testenv.Eventually(s.t, func() error { return contains(s.readFeatureFile(), key+"="+value+"\n") })
	}
	testNode{T: s.t, cluster: s.cluster, name: "n"}.awaitCondition("ok")
}

// expectState waits for a state of health in the feature file, and then in the other outputs.
func (s *soak) expectState(state string) {
	const longestRecovery = 8 * time.Minute // a hung card is left alone for five
	deadline := time.Now().Add(longestRecovery)
	for !strings.Contains(s.readFeatureFile(), stateKey+"="+state+"\n") && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
	awaitLabels(s.t, s.cluster, "n", labels{stateKey: state})
	reason := strings.Replace(state, "ready", "ok", 1)
	testNode{T: s.t, cluster: s.cluster, name: "n"}.awaitCondition(reason)
	awaitMetrics(s.t, s.agent, `reason="`+reason+`"}`)
}

// allowedGrowth gives, for each measure of the agent's resources, how far its peak in the second half
// of the soak may lie above that in the first.
var allowedGrowth = map[string]float64{
	"gpu_agent_goroutines":                    8,
	"gpu_agent_process_open_fds":              4,
	"gpu_agent_process_resident_memory_bytes": 5 * mib,
}

func (s *soak) recordUsage() {
	time.Sleep(1100 * time.Millisecond) // for a fresh sample
	for line := range strings.Lines(scrape(s.agent)) {
		metric, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, measured := allowedGrowth[metric]; measured {
			s.usage[metric] = append(s.usage[metric], testenv.Must(strconv.ParseFloat(value, 64)))
		}
	}
}

func (s *soak) expectNoGrowth() {
	for metric, allowed := range allowedGrowth {
		values := s.usage[metric]
		early := slices.Max(values[:len(values)/2])
		late := slices.Max(values[len(values)/2:])
		s.t.Logf("%s at most %.0f, then %.0f", metric, early, late)
		if late > early+allowed {
			s.t.Errorf("%s grows: %v", metric, values)
		}
	}
}
