package kubelets

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const placerAccount = "system:serviceaccount:gpu-agent:gpu-agent-placer"

// testGate checks which new pods the mutating policy gates.
func (c *cluster) testGate(t *testing.T) {
	type marks struct {
		Gates  []string
		Labels map[string]string
	}
	pending := map[string]string{ourLabel: "pending"}
	gated := marks{Gates: []string{ourGate}, Labels: pending}
	none := corev1.ResourceRequirements{}
	cases := map[string]struct {
		change func(*corev1.Pod)
		want   marks
	}{
		"a GPU": {change: func(*corev1.Pod) {}, want: gated},
		"a partition": {
			change: func(p *corev1.Pod) { p.Spec.Containers[0].Resources = limit("amd.com/cpx_nps4", "1") },
			want:   gated,
		},
		"a GPU for an init container": {
			change: func(p *corev1.Pod) {
				p.Spec.InitContainers = p.Spec.Containers
				p.Spec.Containers = []corev1.Container{{Name: "other", Image: "any"}}
			},
			want: gated,
		},
		"a claim": {
			change: func(p *corev1.Pod) {
				p.Spec.Containers[0].Resources = none
				p.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
				p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
			},
			want: gated,
		},
		"a variable that is set twice": {
			change: func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A"}, {Name: "A"}} },
			want:   gated,
		},
		"our gate from its template": {
			change: func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: ourGate}} },
			want:   gated,
		},
		"another's gate and label": {
			change: func(p *corev1.Pod) {
				p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: kueueGate}}
				p.Labels = map[string]string{"app": "train"}
			},
			want: marks{
				Gates:  []string{kueueGate, ourGate},
				Labels: map[string]string{"app": "train", ourLabel: "pending"},
			},
		},
		"no GPU":    {change: func(p *corev1.Pod) { p.Spec.Containers[0].Resources = none }},
		"zero GPUs": {change: func(p *corev1.Pod) { p.Spec.Containers[0].Resources = limit("amd.com/gpu", "0") }},
		"a NIC":     {change: func(p *corev1.Pod) { p.Spec.Containers[0].Resources = limit("amd.com/nic", "1") }},
		"bound":     {change: func(p *corev1.Pod) { p.Spec.NodeName = mi210 }},
		"critical":  {change: func(p *corev1.Pod) { p.Spec.PriorityClassName = "system-node-critical" }},
		"of a DaemonSet": {change: func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "1"}}
		}},
		"opted out": {
			change: func(p *corev1.Pod) { p.Labels = map[string]string{ourLabel: "skip"} },
			want:   marks{Labels: map[string]string{ourLabel: "skip"}},
		},
	}
	team := c.newTeam(t, enforced)
	for name, test := range cases {
		pod := gpuPod("any")
		test.change(pod)
		pod = team.admit(pod)
		testenv.Equal(t, name, marks{Gates: gatesOf(pod), Labels: pod.Labels}, test.want)
	}

	testenv.Equal(t, "gates without opting in", gatesOf(c.newTeam(t, nil).admit(gpuPod("any"))), nil)
	c.kubectl(t, "label", "namespace", metav1.NamespaceSystem, ourLabel+"=enforce")
	c.awaitGate(t) // the API server learns of namespaces in order, so it now knows that label too
	testenv.Equal(t, "gates in kube-system", gatesOf(c.teamIn(t, metav1.NamespaceSystem).admit(gpuPod("any"))), nil)
}

// testConfinement tries patches as the placer's account.
func (c *cluster) testConfinement(t *testing.T) {
	team := c.newTeam(t, enforced)
	pod := gpuPod("any")
	pod.Labels = map[string]string{"app": "train"}
	pod.Spec.InitContainers = []corev1.Container{{Name: "first", Image: "any"}}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: kueueGate}}
	pod.Spec.Affinity = onHosts(mi210)
	pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
		{Weight: 1, Preference: requiredTerms(pod)[0]},
	}
	gated := team.create(pod)
	pod.Labels[ourLabel] = "skip"
	notOurs := team.create(pod)

	pods := c.clientFor(placerAccount).CoreV1().Pods(team.namespace)
	try := func(pod *corev1.Pod, steps ...string) error {
		patch := []byte("[" + strings.Join(steps, ",") + "]")
		_, err := pods.Patch(t.Context(), pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	expectRefusal := func(pod *corev1.Pod, step, want string) {
		err := try(pod, step)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", step, err, want)
		}
	}

	const (
		term      = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0"
		preferred = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution"
		byClass   = `{"key": "gpu-agent/class", "operator": "In", "values": ["gfx90a"]}`
		byZone    = `{"key": "zone", "operator": "In", "values": ["a"]}`
		byName    = `{"key": "metadata.name", "operator": "In", "values": ["a"]}`
	)
	narrow := add(term+"/matchExpressions/-", byClass)
	prefer := func(expression string) string {
		return add(preferred+"/-", `{"weight": 1, "preference": {"matchExpressions": [`+expression+`]}}`)
	}
	testenv.Check(t, try(gated, narrow, prefer(byClass),
		remove("/spec/schedulingGates/1"), remove("/metadata/labels/gpu-agent~1placement")))

	expectRefusal(notOurs, narrow, "only a pod that has its gate")
	for want, steps := range map[string][]string{
		"only its own gate": {remove("/spec/schedulingGates/0"), remove("/spec/schedulingGates")},
		"only remove its own label": {
			remove("/metadata/labels/app"),
			add("/metadata/labels/app", `"other"`),
			add("/metadata/labels/new", `"label"`),
			add("/metadata/labels/gpu-agent~1placement", `"skip"`),
		},
		"no metadata": {
			add("/metadata/annotations", `{"a": "b"}`),
			add("/metadata/finalizers", `["example.com/hold"]`),
			add("/metadata/ownerReferences", `[{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}]`),
		},
		"nothing in the spec": {
			add("/spec/containers/0/image", `"other"`),
			add("/spec/initContainers/0/image", `"other"`),
			add("/spec/activeDeadlineSeconds", "1"),
			add("/spec/tolerations/-", `{"operator": "Exists"}`),
			add("/spec/nodeSelector", `{"zone": "a"}`),
		},
		"own preferences": {remove(preferred), add(preferred+"/0/weight", "2")},
		"only by the labels of gpu-agent": {
			add(term+"/matchExpressions/-", byZone),
			add(term+"/matchFields", "["+byName+"]"),
			prefer(byZone),
		},
		// The policy leaves these to the API server.
		"is invalid": {
			remove("/spec/affinity"),
			add(term+"/matchExpressions/0/values/-", `"other"`),
			add(term, `{"matchExpressions": [`+byClass+`]}`),
			add("/spec/affinity/podAffinity",
				`{"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "a"}]}`),
		},
	} {
		for _, step := range steps {
			expectRefusal(gated, step, want)
		}
	}
}

// add and remove return one step of a JSON patch. The value is JSON.
func add(path, value string) string {
	return `{"op": "add", "path": "` + path + `", "value": ` + value + `}`
}
func remove(path string) string { return `{"op": "remove", "path": "` + path + `"}` }

// testRights checks what RBAC gives the placer beyond what any account has.
func (c *cluster) testRights(t *testing.T) {
	rightsOf := func(account, namespace string) []string {
		review := &authorizationv1.SelfSubjectRulesReview{}
		review.Spec.Namespace = namespace
		reviews := c.clientFor(account).AuthorizationV1().SelfSubjectRulesReviews()
		review, err := reviews.Create(t.Context(), review, metav1.CreateOptions{})
		testenv.Check(t, err)
		var rights []string
		for _, rule := range review.Status.ResourceRules {
			rights = append(rights, fmt.Sprint(rule.Verbs, rule.Resources, rule.ResourceNames))
		}
		return rights
	}
	common := rightsOf("system:serviceaccount:gpu-agent:default", chartNamespace)
	rights := slices.DeleteFunc(rightsOf(placerAccount, chartNamespace), func(right string) bool {
		return slices.Contains(common, right)
	})
	slices.Sort(rights)
	testenv.Equal(t, "verbs, resources and names", rights, []string{
		"[create patch] [events] []",
		"[create] [leases] []",
		"[get list watch patch] [pods] []",
		"[get update] [leases] [gpu-placer]",
		"[get] [resourceclaims resourceclaimtemplates] []",
		"[get] [secrets] []",
		"[list watch] [nodes] []",
	})
}
