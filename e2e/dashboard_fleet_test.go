package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const fleetSize = 500

// The nodes on which something was planted. All others are healthy and busy, with eight MI300X.
const (
	badCardNode  = "node-007"
	lostCardNode = "node-042"
	unknownNode  = "node-099"
	failingNode  = "node-123"
	idleNode     = "node-256" // it also has a hot card, and a garbled sensor
	downNode     = "node-300" // its scrape fails
	evictedNode  = "node-301" // its agent's pod is gone
	sleepingNode = "node-400" // one Radeon, which a pod has and does not use
	shortNode    = "node-404" // one card, where two are expected
	sriovNode    = "node-450"
	ryzenNode    = "node-451" // its integrated GPU has no driver
)

const podUID = "0f6e3c1a-7b52-4d09-9c1e-5a8d2b7f4e63"

// The fleet's history ends at fleetNow, and lies in one of Prometheus's blocks of two hours.
var (
	fleetNow   = time.Date(2026, 1, 1, 1, 30, 0, 0, time.UTC)
	sampleAges = []time.Duration{61 * time.Minute, 30 * time.Minute, 0}
)

// scrapeOf runs the agent on a root, and returns the first scrape that has all that is wanted.
func scrapeOf(t *testing.T, root string, flags []string, want ...string) string {
	agent := testenv.Serve(t, testenv.Program(t), append([]string{"--host", root}, flags...)...)
	var text string
	testenv.Eventually(t, func() error {
		text = scrape(agent)
		return contains(text, want...)
	})
	return text
}

// scrapeWithPod returns a scrape of a machine with ROCm for gfx942 and gfx1100, and with some files
// changed. The pod ml/train has its first card.
func scrapeWithPod(t *testing.T, fixture string, changes specimen.Tree, want ...string) string {
	root := newRoot(t, fixture, "gfx942", "gfx1100")
	specimen.Tree{
		specimen.Procs + "/77/vram_7001": "1073741824\n",
		"proc/77/cgroup":                 "0::/kubepods/pod" + podUID + "/a\n",
		specimen.Procs + "/78/vram_7001": "1048576\n",
		"proc/78/cgroup":                 "0::/system.slice/ollama.service\n",
	}.In(t, root)
	changes.In(t, root)
	flags := []string{"--pod-resources-socket", startPodLister(t, "train", specimen.Address(0))}
	return scrapeOf(t, root, flags, append(want, `pod="train"`, `reason="ok"} 1`)...)
}

// scrapeWithoutPod returns a scrape of a machine that has only the cards.
func scrapeWithoutPod(t *testing.T, cards ...specimen.Card) string {
	return scrapeOf(t, specimen.Folder(t, specimen.Machine(cards...)), nil)
}

// plantedScrapes returns the real agent's output for a good node, and for each planted one.
func plantedScrapes(t *testing.T) (good string, planted map[string]string) {
	good = scrapeWithPod(t, "mi300x-x8", nil)
	uncorrectable := specimen.Tree{specimen.DeviceDir(1) + "/ras/umc_err_count": "ue: 1\nce: 2\nde: 0\n"}
	noLoad := specimen.Tree{
		specimen.DeviceDir(0) + "/gpu_busy_percent":         "0\n",
		specimen.DeviceDir(2) + "/hwmon/hwmon4/temp2_input": "99000\n",
		specimen.DeviceDir(3) + "/mem_busy_percent":         "garbled\n",
	}
	otherTarget := specimen.Tree{rocBLAS[1:]: specimen.Lib("libamdhip64.so.6", "gfx90a")}
	oneCard := specimen.Folder(t, specimen.Machine(specimen.MI300X))
	withDriver := func(card specimen.Card, driver string) specimen.Card {
		return card.With(func(c *specimen.Card) { c.Driver = driver })
	}
	// The agent takes minutes to give up on a card, so these two are edits of its output.
	const healthy = `{pci="0000:45:00.0",reason="ok"} 1`
	return good, map[string]string{
		badCardNode:  scrapeWithPod(t, "mi300x-x8", uncorrectable, `reason="uncorrectable-errors"} 0`),
		lostCardNode: strings.Replace(good, healthy, `{pci="0000:45:00.0",reason="missing"} 0`, 1),
		unknownNode:  strings.Replace(good, healthy, `{pci="0000:45:00.0",reason="unknown"} NaN`, 1),
		failingNode:  scrapeWithPod(t, "mi300x-x8", otherTarget, `verdict="fails"} 1`),
		idleNode:     scrapeWithPod(t, "mi300x-x8", noLoad),
		sleepingNode: scrapeWithPod(t, "rx7900xtx-asleep", nil),
		shortNode:    scrapeOf(t, oneCard, []string{"--expect-gpus", "2"}),
		sriovNode:    scrapeWithoutPod(t, withDriver(specimen.MI300X, "gim")),
		ryzenNode:    scrapeWithoutPod(t, withDriver(specimen.Raphael, "none")),
	}
}

// history is samples in the OpenMetrics format.
type history struct {
	strings.Builder
	// queries is the text of all queries. A metric that it does not name is left out, to save time.
	queries string
}

var sampleLine = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)

// add appends a node's scrape, as Prometheus would have stored it some time before fleetNow.
func (h *history) add(node string, samples [][]string, age time.Duration) {
	for _, sample := range samples {
		name, labels, value := sample[1], sample[2], sample[3]
		labels = strings.TrimSuffix(fmt.Sprintf(`job="gpu-agent",instance=%q,%s`, node, labels), ",")
		fmt.Fprintf(h, "%s{%s} %s %d\n", name, labels, value, fleetNow.Add(-age).Unix())
	}
}

// parse returns the name, labels and value of each sample that a query may read.
func (h *history) parse(text string) [][]string {
	unused := func(sample []string) bool { return !strings.Contains(h.queries, sample[1]) }
	return slices.DeleteFunc(sampleLine.FindAllStringSubmatch(text, -1), unused)
}

// fleetHistory returns an hour of the fleet.
func fleetHistory(t *testing.T, queries string) string {
	h := &history{queries: queries}
	good, planted := plantedScrapes(t)
	goodSamples := h.parse(good + "up 1\n")
	for _, age := range sampleAges {
		h.add("kube-state-metrics", h.parse(`kube_pod_info{namespace="ml",pod="train",uid="`+podUID+`"} 1`), age)
		for i := range fleetSize {
			node := fmt.Sprintf("node-%03d", i)
			switch {
			case node == downNode && age == 0:
				h.add(node, h.parse("up 0"), age)
			case node == evictedNode && age == 0:
				continue
			case (node == failingNode || node == badCardNode) && age > 0:
				h.add(node, goodSamples, age) // these two have only just gone bad
			case planted[node] != "":
				h.add(node, h.parse(planted[node]+"up 1\n"), age)
			default:
				h.add(node, goodSamples, age)
			}
		}
	}
	return h.String() + "# EOF\n"
}

// startFleetPrometheus starts a Prometheus that holds the fleet's history.
func startFleetPrometheus(t *testing.T, queries string) prometheus {
	dir := t.TempDir()
	samples := specimen.Write(t, dir+"/samples", fleetHistory(t, queries))
	testenv.Run(t, "promtool", "tsdb", "create-blocks-from", "openmetrics", samples, dir+"/data")
	server := startPrometheus(t, dir, "{}")
	testenv.Await(t, server.url+"/-/ready")
	return server
}
