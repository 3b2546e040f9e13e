package view

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
)

// mostNodeMessages is how many nodes have their own line in one screen.
const mostNodeMessages = 4

// healthGroup is the nodes that have one status for one reason.
type healthGroup struct {
	status health.Status
	reason string
	advice string
	nodes  []nodecondition.NodeHealth
}

// ClusterHealth adds which nodes have GPUs that are not healthy, and what to do. With verbose, it
// gives the message of every such node.
func (d *Document) ClusterHealth(cluster *nodecondition.Cluster, verbose bool) {
	total := plural(cluster.Nodes(), "node")
	if len(cluster.Troubled) == 0 {
		d.footnote("GPU health: no fault on " + total + ".")
		return
	}
	d.heading("GPU health: %d unhealthy and %d unknown, of %s", cluster.Unhealthy, cluster.Unknown, total)
	groups := groupByHealth(cluster.Troubled)
	var rows [][]string
	for _, group := range groups {
		count := strconv.Itoa(len(group.nodes))
		rows = append(rows, []string{count, string(group.status), group.reason, some(group.names(), 2)})
	}
	d.table([]string{"NODES", "HEALTH", "REASON", "NAMES"}, rows)
	d.nodeMessages(groups, verbose)

	d.heading("What to do about health")
	var advice []string
	for _, group := range groups {
		advice = appendNew(advice, group.reason+": "+group.advice)
	}
	for _, piece := range advice {
		d.item(piece)
	}
}

func (d *Document) nodeMessages(groups []*healthGroup, verbose bool) {
	var lines []string
	for _, group := range groups {
		for _, node := range group.nodes {
			lines = append(lines, node.Name+": "+cmp.Or(node.Message, node.Reason))
		}
	}
	shown := lines
	if !verbose {
		shown = firstOf(lines, mostNodeMessages)
	}
	for _, line := range shown {
		d.item(line)
	}
	if hidden := len(lines) - len(shown); hidden > 0 {
		d.item(plural(hidden, "more node") + ": add --verbose")
	}
}

// groupByHealth returns the unhealthy groups before the unknown ones, and among those the largest first.
func groupByHealth(nodes []nodecondition.NodeHealth) []*healthGroup {
	var groups []*healthGroup
	for _, node := range nodes {
		index := slices.IndexFunc(groups, func(g *healthGroup) bool {
			return g.status == node.Status && g.reason == node.Reason
		})
		if index < 0 {
			index = len(groups)
			groups = append(groups, &healthGroup{status: node.Status, reason: node.Reason, advice: node.Advice})
		}
		groups[index].nodes = append(groups[index].nodes, node)
	}
	slices.SortStableFunc(groups, func(a, b *healthGroup) int {
		switch a.status {
		case b.status:
			return cmp.Compare(len(b.nodes), len(a.nodes))
		case health.Unhealthy:
			return -1
		}
		return 1
	})
	return groups
}

func (g *healthGroup) names() []string {
	names := make([]string, len(g.nodes))
	for i, node := range g.nodes {
		names[i] = node.Name
	}
	return names
}
