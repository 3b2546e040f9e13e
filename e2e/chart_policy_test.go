package e2e

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// allowed is how an error prints when there is none.
const allowed = "<nil>"

// TestPoliciesConfineEachPod tries writes with the credentials of the default pod on the node "a".
func TestPoliciesConfineEachPod(t *testing.T) {
	cluster := testenv.StartCluster(t)
	cluster.Kubectl("apply", "--warnings-as-errors", "-f", testenv.Repo("deploy", "kubernetes.yaml"))
	cluster.AddNode("a", 8, labels{"team": "vision", "amd.com/gpu.vram": "192G"})
	cluster.AddNode("b", 8, nil)
	cluster.Do(http.MethodPatch, "/api/v1/nodes/a", `{"metadata": {"annotations": {"owner": "a"}}}`)
	cluster.Do(http.MethodPatch, "/api/v1/nodes/a/status", `{"status": {"conditions": [
		{"type": "MemoryPressure", "status": "False"}, {"type": "Ready", "status": "True"}]}}`)

	config := testenv.Must(clientcmd.BuildConfigFromFlags("", podKubeconfig(cluster, "a")))
	config.QPS = -1 // no limit
	pod := testenv.Must(kubernetes.NewForConfig(config))
	t.Run("nodes", func(t *testing.T) { testNodePolicies(t, pod) })
	t.Run("events", func(t *testing.T) { testEventPolicy(t, pod) })
}

func testNodePolicies(t *testing.T, pod kubernetes.Interface) {
	const (
		ours      = `{"status": {"conditions": [{"type": "AMDGPUHealthy", "status": "False"}]}}`
		onlyOurs  = "only the condition AMDGPUHealthy"
		removeOne = `{"status": {"conditions": [{"type": %q, "$patch": "delete"}]}}`
	)
	expect := func(node, patch, want string, subresource ...string) {
		options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		testenv.Eventually(t, func() error { // a new policy takes a moment to apply
			_, err := pod.CoreV1().Nodes().
				Patch(t.Context(), node, types.StrategicMergePatchType, []byte(patch), options, subresource...)
			return contains(patch+": "+fmt.Sprint(err), want)
		})
	}
	expect("b", ours, "only the Node that its pod runs on", "status")
	expect("a", ours, allowed, "status")
	for _, patch := range []string{
		`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`,
		`{"status": {"conditions": [{"type": "Other", "status": "True"}]}}`,
		fmt.Sprintf(removeOne, "Ready"),
		`{"status": {"capacity": {"amd.com/gpu": "9"}}}`,
		`{"status": {"capacity": null}}`,
		`{"status": {"addresses": [{"type": "Hostname", "address": "other"}]}}`,
		`{"metadata": {"labels": {"gpu-agent/target": "gfx942"}}}`,
		`{"metadata": {"labels": null}}`,
		`{"metadata": {"finalizers": ["example.com/a"]}}`,
	} {
		expect("a", patch, onlyOurs, "status")
	}

	for _, subresource := range [][]string{nil, {"status"}} {
		const annotate = `{"metadata": {"annotations": %s}}`
		memory := fmt.Sprintf(annotate, `{"gpu-agent/health-state": "{}"}`)
		expect("a", memory, allowed, subresource...)
		expect("b", memory, "only the Node that its pod runs on", subresource...)
		for _, others := range []string{`{"gpu-agent/other": ""}`, `{"owner": "b"}`, `{"owner": null}`, `null`} {
			expect("a", fmt.Sprintf(annotate, others), "only the annotation gpu-agent/health-state", subresource...)
		}
	}

	// Without labels.amd, it may clear AMD's labels away and not write them.
	expect("a", `{"metadata": {"labels": {"amd.com/gpu.vram": "1G"}}}`, "only its own labels")
	expect("a", `{"metadata": {"labels": {"amd.com/gpu.vram": null}}}`, allowed)
}

func testEventPolicy(t *testing.T, pod kubernetes.Interface) {
	const onlyOwnNode = "only about the Node that its pod runs on"
	for _, test := range []struct {
		change func(*corev1.Event)
		want   string
	}{
		{func(e *corev1.Event) { e.InvolvedObject.Name = "b" }, onlyOwnNode},
		{func(e *corev1.Event) { e.InvolvedObject.UID = "b" }, onlyOwnNode},
		{func(e *corev1.Event) { e.InvolvedObject.Kind = "Namespace" }, onlyOwnNode},
		{func(e *corev1.Event) { e.Related = &corev1.ObjectReference{Kind: "Node", Name: "b"} }, onlyOwnNode},
		{func(e *corev1.Event) { e.Source.Component = "kubelet" }, "only in its own name"},
		{func(e *corev1.Event) { e.ReportingController = "kubelet" }, "only in its own name"},
		{func(e *corev1.Event) { e.Namespace = "gpu-agent" }, "cannot create"},
		{func(*corev1.Event) {}, allowed},
	} {
		event := &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: "a.1", Namespace: metav1.NamespaceDefault},
			InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: "a", UID: "a"},
			Source:         corev1.EventSource{Component: "gpu-agent"},
		}
		test.change(event)
		options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		testenv.Eventually(t, func() error {
			_, err := pod.CoreV1().Events(event.Namespace).Create(t.Context(), event, options)
			return contains(fmt.Sprint(err), test.want)
		})
	}
}
