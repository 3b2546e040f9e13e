package exporter_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// serve publishes a machine and some software, and returns a function that scrapes them.
func serve(t *testing.T, root *sysfs.Snapshot, files specimen.Tree) (scrape func() string) {
	options := inspect.Options{IgnoreHostLibraries: true}
	stack := testenv.Must(new(inspect.Reader).Artifacts(t.Context(), options, files.Dir(t)))
	stack.Name = "app"

	server := newTestServer(t)
	server.publish(root, stack)
	return func() string { return server.get("/metrics") }
}

func TestMetrics(t *testing.T) {
	root := specimen.Machine(
		specimen.MI300X.With(func(c *specimen.Card) { c.Mode = "DPX" }),
		specimen.RX7900XTX.With(func(c *specimen.Card) { c.Asleep = true }),
		specimen.MI210.With(func(c *specimen.Card) { c.NoNode = true }))
	testenv.Check(t, root.SetFile(specimen.Procs+"/5/vram_7002", "4096"))
	testenv.Check(t, root.SetFile(specimen.Procs+"/6/vram_7002", "4096"))
	scrape := serve(t, root, specimen.Tree{
		"a/libk.so":      specimen.Lib("", "gfx942", "gfx1100"),
		"b/libk.so":      specimen.Lib("", "gfx942"),
		"lib\"\xff\n.so": specimen.Lib("", "gfx942", "gfx1100"),
		"x.hsaco":        specimen.Object("gfx942"),
		"y.hsaco":        specimen.Object("gfx942"),
	})
	text := scrape()
	testenv.Equal(t, "lint", testenv.Must(promlint.New(strings.NewReader(text)).Lint()), nil)

	varies := regexp.MustCompile("_process_|timestamp|goroutines")
	var stable strings.Builder
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		series := line[:strings.LastIndexByte(line, ' ')]
		if seen[series] || !strings.HasPrefix(series, "gpu_agent_") {
			t.Errorf("repeated or foreign: %s", line)
		}
		seen[series] = true
		if !varies.MatchString(series) {
			stable.WriteString(line)
		}
	}
	testenv.Golden(t, "testdata/metrics.txt", stable.String())
}

func TestScrapesWithinASecondShareASample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := specimen.Machine(specimen.MI210)
		scrape := serve(t, root, specimen.Tree{})
		showsBusy := func() bool { return strings.Contains(scrape(), `engine="gfx"} 0.42`) }
		testenv.Equal(t, "at first", showsBusy(), true)

		testenv.Check(t, root.SetFile(specimen.DeviceDir(0)+"/gpu_busy_percent", "0"))
		time.Sleep(900 * time.Millisecond)
		testenv.Equal(t, "within the second", showsBusy(), true)
		time.Sleep(100 * time.Millisecond)
		testenv.Equal(t, "after it", showsBusy(), false)
	})
}

func TestMetricsReference(t *testing.T) {
	const header = "| Metric, after `gpu_agent_` | Labels | Meaning | Source | In AMD's exporter |\n" +
		"|---|---|---|---|---|\n"
	path := testenv.Repo("docs", "metrics.md")
	before, rest, _ := strings.Cut(specimen.Read(t, path), header)
	_, after, _ := strings.Cut(rest, "\n\n")

	escape := strings.NewReplacer("*", `\*`).Replace
	var table strings.Builder
	for _, m := range exporter.Metrics() {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s | %s |\n",
			m.Name, strings.Join(m.Labels, ", "), m.Help, escape(m.Source), escape(m.AMDName))
	}
	testenv.Golden(t, path, before+header+table.String()+"\n"+after)
}
