package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// testNode is a Node of its own for one test, in a cluster that tests share.
type testNode struct {
	*testing.T
	cluster *testenv.Cluster
	name    string
}

func TestPublishersOnARealServer(t *testing.T) {
	cluster := testenv.StartCluster(t)
	for name, test := range map[string]func(testNode){
		"life-of-the-condition": testLifeOfTheCondition,
		"old-heartbeat":         testOldHeartbeatIsRenewed,
		"no-gpus":               testNodeWithoutGPUsHasNoCondition,
		"made-anew":             testNodeThatIsMadeAnew,
		"refused-labels":        testRefusedLabelsLeaveTheCondition,
		"refused-status":        testRefusedStatusLeavesTheLabels,
		"refused-events":        testRefusedEventsAreMadeLater,
		"unanswered-watch":      testUnansweredWatch,
		"silent-watch":          testSilentWatch,
		"empty-watch":           testWatchThatEndsAtOnce,
		"one-event-watch":       testWatchThatEndsAfterOneEvent,
		"amd-labels-off":        testOnlyOurAMDLabelsAreRemoved,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The server records who writes what only in an object that was made with some field.
			cluster.AddNode(name, 2, labels{"zone": "a"})
			test(testNode{T: t, cluster: cluster, name: name})
		})
	}
}

// running is a Publisher at work.
type running struct {
	t       *testing.T
	updates chan exporter.Update
	outcome atomic.Pointer[string] // of the last report; "<nil>" is a success
	stop    func()
}

func (n testNode) start(publish exporter.Publisher, first exporter.Update) *running {
	ctx, cancel := context.WithCancel(n.Context())
	var group sync.WaitGroup
	r := &running{t: n.T, updates: make(chan exporter.Update, 1)}
	r.stop = func() {
		cancel()
		group.Wait()
	}
	r.outcome.Store(new("no report"))
	r.updates <- first
	report := func(err error) { r.outcome.Store(new(fmt.Sprint(err))) }
	group.Go(func() { publish(ctx, r.updates, report) })
	n.Cleanup(r.stop)
	return r
}

func (r *running) awaitReport(text string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error { return contains(*r.outcome.Load(), text) })
}

func (r *running) awaitSuccess() { r.awaitReport("<nil>") }

func (n testNode) client() *kube.Client { return testenv.Must(kube.New(n.cluster.Kubeconfig, "test")) }

// faultyClient returns a client whose requests of one kind go to a handler, and not to the server.
func (n testNode) faultyClient(matches func(*http.Request) bool, fault http.HandlerFunc) *kube.Client {
	kubeconfig := n.cluster.KubeconfigThrough(n, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if matches(r) {
			fault(w, r)
			return
		}
		server.ServeHTTP(w, r)
	})
	return testenv.Must(kube.New(kubeconfig, "test"))
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func refuse(w http.ResponseWriter, _ *http.Request) { http.Error(w, "refused", http.StatusForbidden) }

func answerWithNothing(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).Flush()
}

// updateWith returns the update for a node of two cards, of which the second has a reason.
func updateWith(status health.Status, reason string) exporter.Update {
	report := health.Report{Status: status, Reason: reason, Expected: 2, Found: 2, Cards: []health.Card{
		{PCI: "0000:05:00.0", Status: health.Healthy, Reason: "ok"},
		{PCI: "0000:26:00.0", Status: status, Reason: reason},
	}}
	return exporter.Update{State: &nodelabel.State{Health: report}, Labels: nodelabel.Labels{"gpu-agent/state": reason}}
}

func healthyUpdate() exporter.Update { return updateWith(health.Healthy, "ok") }
func hungUpdate() exporter.Update    { return updateWith(health.Unhealthy, "sensor-hang") }

// nodeCondition is a condition as the API documents it.
type nodeCondition struct {
	Type, Status, Reason, Message         string
	LastHeartbeatTime, LastTransitionTime string
}

const longAgo = "2020-01-02T03:04:05Z"

// conditionsOf returns a Node's conditions by their type.
func conditionsOf(cluster *testenv.Cluster, name string) map[string]nodeCondition {
	var node struct {
		Status struct{ Conditions []nodeCondition }
	}
	_ = cluster.Call(http.MethodGet, "/api/v1/nodes/"+name, "", &node) // a Node that is gone has none
	conditions := map[string]nodeCondition{}
	for _, condition := range node.Status.Conditions {
		conditions[condition.Type] = condition
	}
	return conditions
}

// setConditions replaces all the conditions of a Node with some in JSON.
func setConditions(cluster *testenv.Cluster, name string, conditions ...string) {
	patch := `{"status": {"conditions": [` + strings.Join(conditions, ",") + `]}}`
	cluster.Do(http.MethodPatch, "/api/v1/nodes/"+name+"/status", patch)
}

func conditionJSON(conditionType, status, reason, message, heartbeat string) string {
	const format = `{"type": %q, "status": %q, "reason": %q, "message": %q,
		"lastHeartbeatTime": %q, "lastTransitionTime": %q}`
	return fmt.Sprintf(format, conditionType, status, reason, message, heartbeat, longAgo)
}

// awaitCondition waits for a reason in our condition. No reason stands for no condition.
func (n testNode) awaitCondition(reason string) nodeCondition {
	n.Helper()
	var condition nodeCondition
	testenv.Eventually(n, func() error {
		condition = conditionsOf(n.cluster, n.name)["AMDGPUHealthy"]
		if condition.Reason != reason {
			return fmt.Errorf("the condition is %+v, want the reason %q", condition, reason)
		}
		return nil
	})
	return condition
}

// awaitEvents waits until the Node's Events, oldest first, have these types and reasons.
func (n testNode) awaitEvents(want ...string) {
	n.Helper()
	testenv.Eventually(n, func() error {
		var list struct {
			Items []struct{ Type, Reason string }
		}
		path := "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=" + n.name
		testenv.Check(n, n.cluster.Call(http.MethodGet, path, "", &list))
		var got []string
		for _, event := range list.Items {
			got = append(got, event.Type+" "+event.Reason)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("events (-want +got):\n%s", diff)
		}
		return nil
	})
}

func testLifeOfTheCondition(n testNode) {
	ready := conditionJSON("Ready", "True", "KubeletReady", "fine", longAgo)
	setConditions(n.cluster, n.name, ready)
	readyBefore := conditionsOf(n.cluster, n.name)["Ready"]
	publisher := n.start(exporter.NodeCondition(n.client(), n.name), healthyUpdate())
	testenv.Equal(n, "the first status", n.awaitCondition("ok").Status, "True")

	publisher.updates <- hungUpdate()
	hung := n.awaitCondition("sensor-hang")
	testenv.Equal(n, "the status", hung.Status, "False")
	testenv.Equal(n, "the message", hung.Message, "1 of 2 AMD GPUs unhealthy: sensor-hang at 0000:26:00.0")
	n.awaitEvents("Warning AMDGPUUnhealthy")
	testenv.Check(n, contains(n.cluster.Kubectl("describe", "node", n.name), "Warning  AMDGPUUnhealthy"))
	testenv.Equal(n, "the kubelet's condition", conditionsOf(n.cluster, n.name)["Ready"], readyBefore)

	// A restart writes nothing.
	publisher.stop()
	setConditions(n.cluster, n.name, ready,
		conditionJSON(hung.Type, hung.Status, hung.Reason, hung.Message, hung.LastHeartbeatTime))
	_, version := n.cluster.Labels(n.name)
	publisher = n.start(exporter.NodeCondition(n.client(), n.name), hungUpdate())
	publisher.awaitSuccess()
	_, versionAfter := n.cluster.Labels(n.name)
	testenv.Equal(n, "the version after a restart", versionAfter, version)

	// Neither a repair nor another reason is a transition.
	setConditions(n.cluster, n.name, ready)
	testenv.Equal(n, "the transition after a repair", n.awaitCondition("sensor-hang").LastTransitionTime, longAgo)
	publisher.updates <- updateWith(health.Unhealthy, "missing")
	testenv.Equal(n, "the transition at another reason", n.awaitCondition("missing").LastTransitionTime, longAgo)

	publisher.updates <- updateWith(health.Unknown, "unknown")
	unknown := n.awaitCondition("unknown")
	testenv.Equal(n, "the status", unknown.Status, "Unknown")
	testenv.Equal(n, "the transition at another status", unknown.LastTransitionTime, unknown.LastHeartbeatTime)
	publisher.updates <- healthyUpdate()
	n.awaitEvents("Warning AMDGPUUnhealthy", "Warning AMDGPUUnhealthy", "Warning AMDGPUHealthUnknown",
		"Normal AMDGPUHealthy")
}

func testOldHeartbeatIsRenewed(n testNode) {
	setConditions(n.cluster, n.name, conditionJSON("AMDGPUHealthy", "True", "ok", "2 of 2 AMD GPUs healthy", longAgo))
	started := time.Now().Truncate(time.Second)
	n.start(exporter.NodeCondition(n.client(), n.name), healthyUpdate()).awaitSuccess()
	condition := n.awaitCondition("ok")
	if testenv.Must(time.Parse(time.RFC3339, condition.LastHeartbeatTime)).Before(started) {
		n.Errorf("the heartbeat is still %s", condition.LastHeartbeatTime)
	}
	testenv.Equal(n, "the transition", condition.LastTransitionTime, longAgo)
	n.awaitEvents()
}

func testNodeWithoutGPUsHasNoCondition(n testNode) {
	setConditions(n.cluster, n.name, conditionJSON("AMDGPUHealthy", "False", "missing", "", longAgo))
	noGPUs := &nodelabel.State{Health: health.Report{Status: health.Healthy, Reason: "ok"}}
	n.start(exporter.NodeCondition(n.client(), n.name), exporter.Update{State: noGPUs}).awaitSuccess()
	testenv.Equal(n, "the conditions", conditionsOf(n.cluster, n.name), map[string]nodeCondition{})
}

// startBoth starts the publishers of the labels and of the condition.
func (n testNode) startBoth(client *kube.Client, first exporter.Update) (ofLabels, ofCondition *running) {
	ofLabels = n.start(exporter.NodeLabels(client, n.name, false), first)
	ofCondition = n.start(exporter.NodeCondition(client, n.name), first)
	return ofLabels, ofCondition
}

func (n testNode) awaitState(state string) {
	n.Helper()
	awaitLabels(n.T, n.cluster, n.name, labels{"gpu-agent/state": state})
}

func testNodeThatIsMadeAnew(n testNode) {
	ofLabels, ofCondition := n.startBoth(n.client(), healthyUpdate())
	ofLabels.awaitSuccess()
	ofCondition.awaitSuccess()
	n.cluster.Do(http.MethodDelete, "/api/v1/nodes/"+n.name, "")
	n.cluster.AddNode(n.name, 2, nil)
	n.awaitState("ok")
	n.awaitCondition("ok")
	ofLabels.awaitSuccess()
}

func testRefusedLabelsLeaveTheCondition(n testNode) {
	isLabelPatch := func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, n.name)
	}
	ofLabels, ofCondition := n.startBoth(n.faultyClient(isLabelPatch, refuse), hungUpdate())
	ofLabels.awaitReport("refused")
	ofCondition.awaitSuccess()
	n.awaitCondition("sensor-hang")
}

func testRefusedStatusLeavesTheLabels(n testNode) {
	isStatusPatch := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/status") }
	ofLabels, ofCondition := n.startBoth(n.faultyClient(isStatusPatch, refuse), hungUpdate())
	ofCondition.awaitReport("refused")
	ofLabels.awaitSuccess()
	n.awaitState("sensor-hang")
	n.awaitEvents()
}

func testRefusedEventsAreMadeLater(n testNode) {
	var allowed atomic.Bool
	isRefused := func(r *http.Request) bool { return r.Method == http.MethodPost && !allowed.Load() }
	publisher := n.start(exporter.NodeCondition(n.faultyClient(isRefused, refuse), n.name), hungUpdate())
	publisher.awaitReport("its Event is not made")
	publisher.updates <- healthyUpdate()
	n.awaitCondition("ok")
	allowed.Store(true)
	n.awaitEvents("Warning AMDGPUUnhealthy", "Normal AMDGPUHealthy")
	publisher.awaitSuccess()
}

func testUnansweredWatch(n testNode) {
	n.expectWritesDespite(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

func testSilentWatch(n testNode) {
	n.expectWritesDespite(func(w http.ResponseWriter, r *http.Request) {
		answerWithNothing(w, r)
		<-r.Context().Done()
	})
}

func (n testNode) expectWritesDespite(hangingWatch http.HandlerFunc) {
	var mended atomic.Bool
	client := n.faultyClient(func(r *http.Request) bool { return isWatch(r) && !mended.Load() }, hangingWatch)
	client.WatchTimeout = 500 * time.Millisecond
	ofLabels, ofCondition := n.startBoth(client, healthyUpdate())
	for _, publisher := range []*running{ofLabels, ofCondition} {
		publisher.awaitReport("does not answer the watch")
		publisher.updates <- hungUpdate()
	}
	n.awaitState("sensor-hang")
	n.awaitCondition("sensor-hang")
	mended.Store(true)
	ofLabels.awaitSuccess()
}

func testWatchThatEndsAtOnce(n testNode) { n.expectBackoffFrom(answerWithNothing) }

func testWatchThatEndsAfterOneEvent(n testNode) {
	n.expectBackoffFrom(func(w http.ResponseWriter, r *http.Request) {
		answerWithNothing(w, r)
		const event = `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Node",
			"metadata": {"name": %q, "resourceVersion": "1"}}}`
		fmt.Fprintf(w, event, n.name)
	})
}

// expectBackoffFrom checks only the least delay, which no load on the machine can shorten.
func (n testNode) expectBackoffFrom(shortWatch http.HandlerFunc) {
	starts := make(chan time.Time, 1000)
	client := n.faultyClient(isWatch, func(w http.ResponseWriter, r *http.Request) {
		starts <- time.Now()
		shortWatch(w, r)
	})
	publisher := n.start(exporter.NodeLabels(client, n.name, false), healthyUpdate())
	previous := <-starts
	for _, least := range []time.Duration{500 * time.Millisecond, time.Second} {
		next := <-starts
		if delay := next.Sub(previous); delay < least {
			n.Errorf("a watch came after %v, want at least %v", delay, least)
		}
		previous = next
	}
	publisher.awaitReport("ends as soon as it starts")
	n.awaitState("ok")
}

func testOnlyOurAMDLabelsAreRemoved(n testNode) {
	withAMD := exporter.Update{Labels: nodelabel.Labels{
		"gpu-agent/state": "ok", "amd.com/gpu.vram": "192G", "amd.com/gpu.family": "AI",
	}}
	publisher := n.start(exporter.NodeLabels(n.client(), n.name, true), withAMD)
	publisher.awaitSuccess()
	publisher.stop()
	n.cluster.Do(http.MethodPatch, "/api/v1/nodes/"+n.name+"?fieldManager=labeller",
		`{"metadata": {"labels": {"amd.com/gpu.family": "NV", "amd.com/gpu.cu-count": "304"}}}`)

	n.start(exporter.NodeLabels(n.client(), n.name, false), healthyUpdate()).awaitSuccess()
	left, _ := n.cluster.Labels(n.name)
	want := labels{"zone": "a", "gpu-agent/state": "ok", "amd.com/gpu.family": "NV", "amd.com/gpu.cu-count": "304"}
	testenv.Equal(n, "the labels", left, want)
}
