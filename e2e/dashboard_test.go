package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// dashboard is the part of Grafana's JSON that the tests read.
type dashboard struct {
	UID        string
	Templating struct{ List []variable }
	Panels     []panel
}

type variable struct{ Name, Type, Query string }

type panel struct {
	Type, Title string
	Targets     []struct{ Expr, LegendFormat string }
	FieldConfig json.RawMessage
	// The first orders a table's columns.
	Transformations []struct {
		Options struct {
			IndexByName   map[string]int
			ExcludeByName map[string]bool
		}
	}
}

// chosen fills in the variables, as a click on the bad card's row does.
var chosen = strings.NewReplacer("$instance", badCardNode, "$pci", "0000:25:00.0")

// ask calls Prometheus's API, and returns the answer's data.
func ask[T any](p prometheus, path string, parameters url.Values) T {
	p.t.Helper()
	body, err := testenv.Get(p.url + "/api/v1/" + path + "?" + parameters.Encode())
	testenv.Check(p.t, err)
	var answer struct{ Data T }
	testenv.Check(p.t, json.Unmarshal([]byte(body), &answer))
	return answer.Data
}

type series struct {
	Metric map[string]string
	Value  [2]any   // a time, then the value as text
	Values [][2]any // of a range
}

func (p prometheus) instant(expression string) []series {
	parameters := url.Values{"query": {chosen.Replace(expression)}, "time": {fleetNow.Format(time.RFC3339)}}
	return ask[struct{ Result []series }](p, "query", parameters).Result
}

// lastSixHours returns the range that the dashboard opens with.
func lastSixHours() url.Values {
	return url.Values{
		"start": {fleetNow.Add(-6 * time.Hour).Format(time.RFC3339)},
		"end":   {fleetNow.Format(time.RFC3339)},
	}
}

func (p prometheus) overTime(expression string) []series {
	parameters := lastSixHours()
	parameters.Set("query", chosen.Replace(expression))
	parameters.Set("step", "1m")
	return ask[struct{ Result []series }](p, "query_range", parameters).Result
}

// shown returns, sorted, what a panel shows: a number, a table's rows, or each line's name and last value.
func (p panel) shown(server prometheus) []string {
	var lines []string
	for _, target := range p.Targets {
		if p.Type == "timeseries" {
			for _, s := range server.overTime(target.Expr) {
				lines = append(lines, legend(target.LegendFormat, s)+" "+rounded(s.Values[len(s.Values)-1]))
			}
			continue
		}
		for _, s := range server.instant(target.Expr) {
			lines = append(lines, p.row(s))
		}
	}
	slices.Sort(lines)
	return lines
}

func rounded(sample [2]any) string {
	return fmt.Sprintf("%.4g", testenv.Must(strconv.ParseFloat(fmt.Sprint(sample[1]), 64)))
}

func legend(format string, s series) string {
	for name, value := range s.Metric {
		format = strings.ReplaceAll(format, "{{"+name+"}}", value)
	}
	return format
}

func (p panel) row(s series) string {
	if p.Type == "stat" {
		return rounded(s.Value)
	}
	options := p.Transformations[0].Options
	byPlace := func(a, b string) int { return options.IndexByName[a] - options.IndexByName[b] }
	var cells []string
	for _, column := range slices.SortedFunc(maps.Keys(s.Metric), byPlace) {
		cells = append(cells, s.Metric[column])
	}
	if !options.ExcludeByName["Value"] {
		cells = append(cells, rounded(s.Value))
	}
	return strings.Join(cells, " ")
}

// eachCard returns a line for each card of a node.
func eachCard(suffix string) []string {
	var lines []string
	for i := range 8 {
		lines = append(lines, specimen.Address(i)+" "+suffix)
	}
	return lines
}

// wantShown is what each panel shows. Of the 500 nodes, 494 have an agent and eight MI300X that
// compute. The readings are those of package specimen.
var wantShown = map[string][]string{
	"Nodes with GPUs":   {"498"},
	"Ready devices":     {"3951"}, // 494 * 8 and two single cards, less a bad, a lost and an unknown card
	"Allocated devices": {"495"},
	"Idle allocations":  {"2"},
	"Unhealthy cards":   {"3"},
	"Unknown health":    {"1"},
	"Failing nodes":     {"1"},
	"Missing agents":    {"2"},

	"Cards that are not healthy": {
		"node-007 0000:25:00.0 uncorrectable-errors",
		"node-042 0000:45:00.0 missing",
		"node-099 0000:45:00.0 unknown",
		"node-404 missing",
	},
	"Nodes where a stack fails or is unknown": {"node-123 system gfx942 fails"},
	"Nodes with no agent":                     {"node-300 its scrape fails", "node-301 it ran in the last hour"},
	"Allocated and idle":                      {"node-256 0000:05:00.0 0 ml train", "node-400 0000:05:00.0 0 ml train"},
	"Failing tasks":                           {"node-256 telemetry"},
	"Ready devices by model":                  {"gfx1100 AMD Navi 31 1", "gfx942 AMD Instinct MI300X OAM 3950"},
	"Verdicts": {
		"system gfx1100 loads 1",
		"system gfx942 fails 1",
		"system gfx942 loads 493",
	},
	"Components that do not load":           {"system rocblas gfx942 fails none 1"},
	"Fleet load":                            {"10th percentile 0.42", "90th percentile 0.42", "mean 0.4199"},
	"Fleet power":                           {"all cards 5.534e+05"}, // 140 W each
	"Cards that are not healthy, by reason": {"missing 2", "uncorrectable-errors 1", "unknown 1"},
	"Most ECC errors in an hour":            {"node-007 0000:25:00.0 uncorrectable 1"},

	"Cards":              slices.Replace(eachCard("ok"), 1, 2, "0000:25:00.0 uncorrectable-errors"),
	"Pods":               {"0000:05:00.0 0 ml train main"},
	"Components":         {"system rocblas gfx942 loads exact"},
	"Load by card":       eachCard("0.42"),
	"VRAM by card":       eachCard("0.25"),
	"Memory by workload": {"ml/train 1.074e+09", "systemd ollama.service 1.049e+06"},

	"Load":        {"gfx 0.42", "memory 0.09"},
	"Memory":      {"gtt 2.097e+07", "vram 5.154e+10"},
	"Temperature": {"junction 48"},
	"Power":       {"0000:25:00.0 140"},
	"Clocks":      {"sclk 1.7e+09"},
	"ECC errors":  {"correctable 2", "deferred 0", "uncorrectable 1"},
}

func checkPanels(t *testing.T, server prometheus, panels []panel) {
	got := map[string][]string{}
	for _, p := range panels {
		if p.Type != "row" {
			got[p.Title] = p.shown(server)
		}
	}
	// Hundreds of cards are equally hot, and any of them may fill the list.
	hottest := got["Hottest cards"]
	delete(got, "Hottest cards")
	testenv.Equal(t, "rows of the hottest cards", len(hottest), 10)
	testenv.Equal(t, "the hot card is listed", slices.Contains(hottest, "node-256 0000:45:00.0 99"), true)
	testenv.Equal(t, "panels", got, wantShown)
}

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

func checkVariables(t *testing.T, server prometheus, variables []variable) {
	choices := map[string]int{}
	for _, v := range variables {
		if v.Type != "query" {
			continue
		}
		match := labelValues.FindStringSubmatch(v.Query)
		selector, label := match[1], match[2]
		parameters := lastSixHours()
		parameters.Set("match[]", chosen.Replace(selector))
		choices[v.Name] = len(ask[[]string](server, "label/"+label+"/values", parameters))
	}
	testenv.Equal(t, "choices", choices, map[string]int{"instance": fleetSize, "pci": 8})
}

// checkLinks checks that a column of nodes or cards leads to the variable of its name.
func checkLinks(t *testing.T, d dashboard) {
	for _, p := range d.Panels {
		if p.Type != "table" {
			continue
		}
		for _, column := range []string{"instance", "pci"} {
			if _, shown := p.Transformations[0].Options.IndexByName[column]; shown {
				mustContain(t, string(p.FieldConfig), "/d/"+d.UID+"?", "&var-"+column+"=${__data.fields."+column+"}")
			}
		}
	}
}

// checkFleetAlerts checks that the planted faults raise their alerts, and that no other node does.
func checkFleetAlerts(t *testing.T, server prometheus) {
	firing := map[string][]string{}
	for name, expression := range alertExpressions(t) {
		for _, s := range server.instant(expression) {
			firing[name] = append(firing[name], s.Metric["instance"])
			slices.Sort(firing[name])
		}
	}
	testenv.Equal(t, "alerts", firing, map[string][]string{
		"GPUStackNoLongerLoads": {failingNode},
		"GPUAgentDown":          {downNode},
		"GPUUnhealthy":          {badCardNode},
		"GPUGone":               {lostCardNode, shortNode},
		"GPUHealthUnknown":      {unknownNode},
		"GPUNearThermalLimit":   {idleNode},
		"GPUAgentTaskFailing":   {idleNode},
	})
}

func TestDashboardAndAlertsOn500Nodes(t *testing.T) {
	testenv.Integration(t)
	text := specimen.Read(t, testenv.Repo("deploy", "grafana", "dashboard.json"))
	var d dashboard
	testenv.Check(t, json.Unmarshal([]byte(text), &d))
	server := startFleetPrometheus(t, text+specimen.Read(t, testenv.Repo("deploy", "prometheus", "alerts.yaml")))

	checkPanels(t, server, d.Panels)
	checkVariables(t, server, d.Templating.List)
	checkLinks(t, d)
	checkFleetAlerts(t, server)
}
