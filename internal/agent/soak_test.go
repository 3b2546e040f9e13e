package agent

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// trouble is something that happens to a node, and what the agent must make of it.
type trouble struct {
	begin  func(*simulation)
	within time.Duration
	want   shown
	// outlasts is how long it may last and yet change no label. It is 0 for what must show at once.
	outlasts time.Duration
}

// The times in which a card's health must follow: a minute to the next look, and the hysteresis.
const (
	nextLook     = 65 * time.Second
	hangShows    = 3 * time.Minute
	silenceShows = 4 * time.Minute
	// A slow card is left alone for up to five minutes, and must then be well for one.
	longestRecovery = 7 * time.Minute
)

func unhealthy(reason string) shown {
	want := allWell
	want.State = reason
	want.Health = "unhealthy"
	return want
}

var skippedCard = specimen.MI300X.With(func(c *specimen.Card) { c.NoNode = true })

var troublesOfHealth = map[string]trouble{
	"the sensors fail": {
		begin:  func(s *simulation) { s.faults.fail("gpu_busy_percent", syscall.EOPNOTSUPP) },
		within: silenceShows, want: unhealthy("unresponsive"), outlasts: time.Minute,
	},
	"the link reads as all ones": {
		begin:  withFile(specimen.DeviceDir(1)+"/current_link_width", "63"),
		within: silenceShows, want: unhealthy("unresponsive"), outlasts: time.Minute,
	},
	"a sensor hangs": {
		begin:  func(s *simulation) { s.faults.block("gpu_busy_percent") },
		within: hangShows, want: unhealthy("sensor-hang"), outlasts: 20 * time.Second,
	},
	"a sensor takes 3 s": {
		begin:  func(s *simulation) { s.faults.delay("gpu_busy_percent", 3*time.Second) },
		within: hangShows, want: unhealthy("sensor-hang"), outlasts: 20 * time.Second,
	},
	"the cards are in reset": {
		begin:  func(s *simulation) { s.faults.fail("current_compute_partition", syscall.EPERM) },
		within: nextLook, want: allWell, outlasts: nextLook,
	},
	"deferred errors": {
		begin:  withFile(specimen.DeviceDir(0)+"/ras/umc_err_count", "ue: 0\nce: 2\nde: 130\n"),
		within: nextLook, want: unhealthy("deferred-errors"),
	},
	"a page cannot be retired": {
		begin:  withFile(specimen.DeviceDir(0)+"/ras/gpu_vram_bad_pages", "0x000003f1 : 0x00001000 : F\n"),
		within: nextLook, want: unhealthy("unretired-pages"),
	},
	"a card is gone": {
		begin:  withCards(specimen.MI300X),
		within: pastGrace, want: unhealthy("missing"),
	},
	"KFD skips a card": {
		begin:  withCards(specimen.MI300X, skippedCard),
		within: pastGrace, want: unhealthy("no-kfd"), outlasts: 3 * time.Second,
	},
	"a KFD node is half initialised": {
		begin: func(s *simulation) {
			machine := specimen.Machine(specimen.MI300X, skippedCard)
			const properties = "cpu_cores_count 0\nsimd_count 1216\nvendor_id 0\ndevice_id 0\ndrm_render_minor 0\n"
			testenv.Check(s.t, machine.SetFile(specimen.Topology+"/nodes/2/properties", properties))
			specimen.Install(s.t, s.root, machine)
		},
		within: nextLook,
		// A workload may be given that card, on which nothing can be judged.
		want: shown{State: "unreadable", System: "unknown", App: "unknown", Image: "unknown", Health: "unhealthy"},
	},
	"a card goes to an SR-IOV host's driver": {
		begin:  withCards(specimen.MI300X, specimen.MI300X.With(func(c *specimen.Card) { c.Driver = "gim" })),
		within: nextLook, want: allWell,
	},
	"an integrated GPU has no driver": {
		begin: withCards(specimen.MI300X, specimen.MI300X,
			specimen.Raphael.With(func(c *specimen.Card) { c.Driver = "none" })),
		within: nextLook, want: allWell,
	},
	"sys/devices is gone": {
		begin:  func(s *simulation) { testenv.Check(s.t, os.RemoveAll(s.root+"/sys/devices")) },
		within: pastGrace, want: hardwareUnknown, outlasts: 10 * time.Second,
	},
}

var troublesOfStaleness = map[string]trouble{
	"generation_id blocks": {
		begin:  func(s *simulation) { s.faults.block("generation_id") },
		within: pastGrace, want: hardwareUnknown, outlasts: 10 * time.Second,
	},
	"the partition mode blocks": {
		begin: func(s *simulation) {
			s.faults.block("current_compute_partition")
			specimen.Write(s.t, s.root+"/"+specimen.Topology+"/generation_id", "99")
		},
		within: pastGrace, want: hardwareUnknown, outlasts: 10 * time.Second,
	},
	"the registry stalls": {
		begin: func(s *simulation) {
			s.faults.block(registry)
			s.reload <- struct{}{}
		},
		within: pastGrace, want: imageUnknown(), outlasts: 10 * time.Second,
	},
	"the registry fails": {
		begin: func(s *simulation) {
			s.faults.fail(registry, errInjected)
			s.reload <- struct{}{}
		},
		within: pastGrace, want: imageUnknown(), outlasts: 10 * time.Second,
	},
	"a library loses its target": {
		begin:  func(s *simulation) { specimen.Write(s.t, s.root+appLibrary, specimen.Lib("", "gfx90a")) },
		within: pastGrace,
		want:   shown{State: "ready", System: "loads", App: "fails", Image: "loads", Health: "healthy"},
	},
	"the publisher blocks": {
		begin:  func(s *simulation) { s.faults.block(publisher) },
		within: pastGrace, outlasts: time.Minute,
		want: shown{
			State: "ready", System: "loads", App: "loads", Image: "loads", Health: "healthy",
			Failing: "test", NotReady: true,
		},
	},
}

func twoCards() *sysfs.Snapshot { return specimen.Machine(specimen.MI300X.Times(2)...) }

func withCards(cards ...specimen.Card) func(*simulation) {
	return func(s *simulation) { specimen.Install(s.t, s.root, specimen.Machine(cards...)) }
}

func withFile(name, content string) func(*simulation) {
	return func(s *simulation) { specimen.Write(s.t, s.root+"/"+name, content) }
}

// TestSimulatedSoak takes one agent through every trouble, for hours of synctest's clock. The seed
// decides their order, their lengths, and whether anyone scrapes. GPU_AGENT_SOAK_SEED gives another.
func TestSimulatedSoak(t *testing.T) {
	seed := testenv.Must(strconv.ParseUint(cmp.Or(os.Getenv("GPU_AGENT_SOAK_SEED"), "1"), 10, 64))
	troubles := maps.Clone(troublesOfHealth)
	maps.Copy(troubles, troublesOfStaleness)
	names := slices.Sorted(maps.Keys(troubles))

	simulate(t, func(t *testing.T, s *simulation) {
		k := soak{simulation: s, random: rand.New(rand.NewPCG(seed, 0)), mux: http.NewServeMux()}
		s.Server.Register(k.mux)
		s.start()
		began := time.Now()
		for _, i := range k.random.Perm(len(names)) {
			k.scraped = k.random.IntN(2) == 0
			k.briefly(names[i], troubles[names[i]])
			k.atLength(names[i], troubles[names[i]])
		}
		t.Logf("%s, %d updates", time.Since(began).Round(time.Minute), len(s.published()))
	})
}

type soak struct {
	*simulation
	random  *rand.Rand
	mux     *http.ServeMux
	scraped bool
}

// briefly lets a trouble pass before it may show.
func (k *soak) briefly(name string, tr trouble) {
	if tr.outlasts == 0 {
		return
	}
	before := len(k.published())
	tr.begin(k.simulation)
	k.pass(k.upTo(tr.outlasts))
	k.mend()
	k.pass(nextLook)
	k.expect(name+", briefly", allWell)
	testenv.Equal(k.t, name+", briefly: changes of the labels", labelChanges(k.published()[before-1:]), nil)
}

// atLength checks that a trouble shows in time, and that the labels change once each way at most.
func (k *soak) atLength(name string, tr trouble) {
	before := len(k.published())
	tr.begin(k.simulation)
	k.pass(tr.within)
	k.expectEverywhere(name, tr.want)
	k.pass(k.upTo(2 * time.Minute))
	k.expectEverywhere(name+", later", tr.want)

	k.mend()
	for deadline := time.Now().Add(longestRecovery); k.shown() != allWell && time.Now().Before(deadline); {
		k.pass(5 * time.Second)
	}
	k.pass(nextLook)
	k.expectEverywhere(name+", mended", allWell)
	if changes := labelChanges(k.published()[before-1:]); len(changes) > 2 {
		k.t.Errorf("%s: the labels flap:\n%s", name, strings.Join(changes, "\n"))
	}
}

func (k *soak) upTo(d time.Duration) time.Duration { return time.Duration(k.random.Int64N(int64(d))) }

func (k *soak) mend() {
	specimen.Install(k.t, k.root, twoCards())
	specimen.Write(k.t, k.root+appLibrary, specimen.Lib("", "gfx942"))
	k.faults.clear()
}

// pass lets some time go by, with a scrape every few seconds if there are any.
func (k *soak) pass(d time.Duration) {
	const scrapeInterval = 5 * time.Second
	end := time.Now().Add(d)
	for k.scraped && time.Until(end) > scrapeInterval {
		k.get("/metrics")
		k.wait(min(scrapeInterval, time.Until(end)))
	}
	k.wait(time.Until(end))
}

func (k *soak) get(path string) string {
	began := time.Now()
	response := httptest.NewRecorder()
	k.mux.ServeHTTP(response, httptest.NewRequestWithContext(k.t.Context(), http.MethodGet, path, nil))
	if took := time.Since(began); took > 2*time.Second { // of synctest's clock
		k.t.Errorf("%s took %s", path, took)
	}
	return response.Body.String()
}

// expectEverywhere checks the labels, and that the metrics, the page and its JSON say loads where they do.
func (k *soak) expectEverywhere(what string, want shown) {
	k.t.Helper()
	k.expect(what, want)
	metrics := k.get("/metrics")
	page := k.get("/")
	status := k.get("/status.json")
	schematest.Check(k.t, schematest.Status, status)
	for stack, verdict := range map[string]string{"system": want.System, "app": want.App, "image": want.Image} {
		loads := verdict == "loads"
		series := fmt.Sprintf(`stack_verdict{stack=%q,processor="gfx942",verdict="loads"} 1`, stack)
		testenv.Equal(k.t, what+": "+series, strings.Contains(metrics, series), loads)
		heading := fmt.Sprintf(`Stack %s: <span class=%q>`, stack, verdict)
		testenv.Equal(k.t, what+": "+heading, strings.Contains(page, heading), true)
		member := fmt.Sprintf(`"name":%q,"verdict":%q`, stack, verdict)
		testenv.Equal(k.t, what+": "+member, strings.Contains(status, member), true)
	}
}

// labelChanges describes each change of the labels in some updates.
func labelChanges(updates []exporter.Update) []string {
	var changes []string
	for i := 1; i < len(updates); i++ {
		if !maps.Equal(updates[i-1].Labels, updates[i].Labels) {
			changes = append(changes, fmt.Sprint(describeChanges(updates[i-1].Labels, updates[i].Labels)))
		}
	}
	return changes
}
