package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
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

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func awaitMetrics(t *testing.T, agent *testenv.Agent, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error { return contains(testenv.Must(testenv.Get(agent.URL+"/metrics")), want...) })
}

// wrap returns a script that runs the program behind a command.
func wrap(t *testing.T, command string) string {
	path := specimen.Write(t, filepath.Join(testenv.Scratch, t.Name()), "#!/bin/sh\nexec "+command+" "+testenv.Program(t)+` "$@"`+"\n")
	must(t, os.Chmod(path, 0o755))
	return path
}

func TestTooFewWatches(t *testing.T) {
	// The limit is that of a user namespace of its own, and the machine's stays as it is.
	gpuAgent := wrap(t, `unshare -Ur sh -ec 'echo 1 > /proc/sys/user/max_inotify_watches; exec "$0" "$@"'`)
	root := node(t, "mi210", "gfx90a")
	agent := testenv.Serve(t, gpuAgent, "--host", root)
	awaitMetrics(t, agent, `task_failing{task="watch-software"} 1`, `verdict="loads"} 1`)
	time.Sleep(2 * time.Second) // past the second pass that follows any new watch
	upgrade(t, root, "gfx942")
	awaitMetrics(t, agent, `verdict="fails"} 1`)
}

func TestAHungSensor(t *testing.T) {
	root := node(t, "mi300x-x8", "gfx942")
	sensor := root + "/" + specimen.DeviceDir(3) + "/gpu_busy_percent"
	must(t, os.Remove(sensor))
	must(t, syscall.Mkfifo(sensor, 0o600))
	agent := testenv.Serve(t, testenv.Program(t), "--host", root)
	awaitMetrics(t, agent, `healthy{pci="`+specimen.Address(3)+`",reason="sensor-hang"} 0`, `power_watts{pci="`+specimen.Address(4))
	testenv.Eventually(t, func() error { return contains(testenv.Must(testenv.Get(agent.URL)), "gpu-agent/state=sensor-hang") })
	testenv.Equal(t, "exit status", agent.Stop(syscall.SIGTERM), 0)
}

// TestSoak changes everything that can change, under constant scrapes. GPU_AGENT_SOAK=20m makes
// it as long as a release needs.
func TestSoak(t *testing.T) {
	gpuAgent, c := wrap(t, "setpriv --reuid 65534 --regid 65534 --clear-groups"), testenv.StartCluster(t)
	root, nfd := node(t, "mi300x-x8", "gfx942"), t.TempDir()
	testenv.Run(t, "mount", "-t", "tmpfs", "-o", "size=64k,mode=777", "tmpfs", nfd)
	t.Cleanup(func() { must(t, syscall.Unmount(nfd, syscall.MNT_DETACH)) })
	testenv.Run(t, "chmod", "-R", "a+rX", testenv.Scratch, filepath.Dir(root))
	c.AddNode("n", 8, nil)
	agent := testenv.Serve(t, gpuAgent, "--host", root, "--node-name", "n", "--kubeconfig", c.Kubeconfig, "--nfd-file", nfd+"/gpu-agent")

	var observers sync.WaitGroup
	var done atomic.Bool
	var scrapes, reads atomic.Int64
	defer observers.Wait()
	defer done.Store(true)
	for range 3 {
		observers.Go(func() {
			for ; !done.Load(); time.Sleep(50 * time.Millisecond) {
				if _, err := testenv.Get(agent.URL + "/metrics"); scrapes.Add(1) > 0 && err != nil {
					t.Error(err)
				}
			}
		})
	}
	observers.Go(func() {
		for whole := regexp.MustCompile(`(?s)^# \+expiry-time=.*\ngpu-agent/xnack=off\n$`); !done.Load(); time.Sleep(time.Millisecond) {
			if text, err := os.ReadFile(nfd + "/gpu-agent"); reads.Add(1) > 0 && (err != nil || !whole.Match(text)) {
				t.Errorf("a torn feature file: %v\n%s", err, text)
				return
			}
		}
	})

	want := labels{"gpu-agent/count": "8", "gpu-agent/stack.system": "loads", "gpu-agent/state": "ready"}
	settled := func() {
		awaitLabels(t, c, "n", want)
		for key, value := range want {
			testenv.Eventually(t, func() error { return contains(specimen.Read(t, nfd+"/gpu-agent"), key+"="+value+"\n") })
		}
	}
	repartition := func() {
		want["gpu-agent/count"] = map[string]string{"8": "64", "64": "8"}[want["gpu-agent/count"]]
		specimen.Install(t, root, specimen.Machine(specimen.Fixtures[map[string]string{"8": "mi300x-x8", "64": "mi300x-x8-cpx"}[want["gpu-agent/count"]]]...))
	}
	replaceLibrary := func() {
		want["gpu-agent/stack.system"] = map[string]string{"loads": "fails", "fails": "loads"}[want["gpu-agent/stack.system"]]
		upgrade(t, root, map[string]string{"loads": "gfx942", "fails": "gfx90a"}[want["gpu-agent/stack.system"]])
	}
	changes := []func(){repartition, replaceLibrary, func() {
		library := root + "/opt/rocm/lib/librocblas.so.4.4"
		must(t, os.Chmod(library, 0))
		awaitMetrics(t, agent, `task_failing{task="inventory"} 1`)
		settled() // the last good state stays
		must(t, os.Chmod(library, 0o644))
		awaitMetrics(t, agent, `task_failing{task="inventory"} 0`)
	}, func() {
		_ = os.WriteFile(nfd+"/filler", make([]byte, 128<<10), 0o600) // until the disk is full
		repartition()
		awaitMetrics(t, agent, `task_failing{task="nfd-file"} 1`)
		awaitLabels(t, c, "n", want)
		must(t, os.Remove(nfd+"/filler"))
	}, func() {
		c.StopAPI()
		replaceLibrary()
		awaitMetrics(t, agent, `task_failing{task="node-labels"} 1`)
		c.StartAPI()
	}}
	usage := map[string][]float64{}
	r, steps := rand.New(rand.NewPCG(11, 12)), 0
	for end := time.Now().Add(testenv.Must(time.ParseDuration(cmp.Or(os.Getenv("GPU_AGENT_SOAK"), "30s")))); time.Now().Before(end) || steps < 10; {
		for _, i := range r.Perm(len(changes)) {
			changes[i]()
			settled()
			steps++
		}
		time.Sleep(1100 * time.Millisecond) // for a fresh sample
		text := testenv.Must(testenv.Get(agent.URL + "/metrics"))
		for _, m := range regexp.MustCompile(`(?m)^gpu_agent_(goroutines|process_open_fds|process_resident_memory_bytes) (.*)$`).FindAllStringSubmatch(text, -1) {
			usage[m[1]] = append(usage[m[1]], testenv.Must(strconv.ParseFloat(m[2], 64)))
		}
	}
	var report []string
	for name, slack := range map[string]float64{"goroutines": 8, "process_open_fds": 4, "process_resident_memory_bytes": 5 << 20} {
		early, late := slices.Max(usage[name][:len(usage[name])/2]), slices.Max(usage[name][len(usage[name])/2:])
		if report = append(report, fmt.Sprintf("%s at most %.0f, then %.0f", name, early, late)); late > early+slack {
			t.Errorf("%s grows: %v", name, usage[name])
		}
	}
	t.Logf("%d changes, %d scrapes, %d reads of the feature file; %s", steps, scrapes.Load(), reads.Load(), strings.Join(report, "; "))
}
