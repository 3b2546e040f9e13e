package e2e

import (
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// helmArgs returns the arguments with which helm renders the chart, given values such as "labels.amd=true".
func helmArgs(values ...string) []string {
	chart := testenv.Repo("deploy", "helm", "gpu-agent")
	args := []string{"template", "gpu-agent", chart, "--namespace", "gpu-agent", "--kube-version", "1.34.0"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	return args
}

// renderChart returns the path of a file with the chart's manifests.
func renderChart(t *testing.T, values ...string) string {
	return specimen.Write(t, t.TempDir()+"/chart.yaml", testenv.Run(t, "helm", helmArgs(values...)...))
}

const manifestStart = `# Generated from the Helm chart with its default values.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-agent
  labels:
    pod-security.kubernetes.io/enforce: restricted
`

func TestManifestIsTheChart(t *testing.T) {
	testenv.Integration(t)
	const separator = "---\n"
	documents := []string{manifestStart}
	for document := range strings.SplitSeq(testenv.Run(t, "helm", helmArgs()...), separator) {
		if trimmed := strings.TrimSpace(document); trimmed != "" {
			documents = append(documents, trimmed+"\n")
		}
	}
	testenv.Golden(t, testenv.Repo("deploy", "kubernetes.yaml"), strings.Join(documents, separator))
}

const withPlacer = "placer.enabled=true,placer.registries={registry.example}"

func TestChartGatesWithTheNewestPolicyAPI(t *testing.T) {
	testenv.Integration(t)
	const (
		stable = "admissionregistration.k8s.io/v1"
		beta   = "admissionregistration.k8s.io/v1beta1"
		kind   = "/MutatingAdmissionPolicy"
	)
	policy := regexp.MustCompile(`apiVersion: (.*)\nkind: MutatingAdmissionPolicy`)
	for served, want := range map[string][]string{
		stable:                            nil, // the group alone is in every cluster
		beta + kind:                       {beta, beta},
		beta + kind + "," + stable + kind: {stable, stable},
	} {
		manifests := testenv.Run(t, "helm", append(helmArgs(withPlacer), "--api-versions", served)...)
		var got []string
		for _, match := range policy.FindAllStringSubmatch(manifests, -1) {
			got = append(got, match[1])
		}
		testenv.Equal(t, "the versions of the policy and its binding with "+served, got, want)
	}
}

func TestChartRefusals(t *testing.T) {
	testenv.Integration(t)
	for value, want := range map[string]string{
		"labels.amd=true":               "needs kfd.enabled",
		"placer.enabled=true":           "needs placer.registries",
		withPlacer + ",labels.via=none": "needs node labels",
		"labels.via=x":                  "labels/via",
		"kfd.enable=true":               "'enable' not allowed",
		"image.tag=1":                   "image/tag",
		"health.expectGPUs=-1":          "health/expectGPUs",
		"health=null":                   "missing property 'health'",
		"software.hostPaths={opt}":      "software/hostPaths/0",
		"software.hostPaths={/opt/..}":  "never /",
		"software.stacks.a=/opt/a":      "needs software.enabled",
	} {
		out, _ := try(t, "helm", helmArgs(value)...)
		mustContain(t, out, want)
	}
}

// objectsOf returns the objects of one kind among some manifests. A field that the kind lacks is an error.
func objectsOf[T any](t *testing.T, manifests, kind string) []T {
	var objects []T
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			var object T
			testenv.Check(t, yaml.UnmarshalStrict([]byte(document), &object))
			objects = append(objects, object)
		}
	}
	return objects
}

func renderWithFile(t *testing.T, values string) string {
	file := specimen.Write(t, t.TempDir()+"/values.yaml", values)
	return testenv.Run(t, "helm", append(helmArgs(), "--values", file)...)
}

func TestChartPassesOnTheUsualValues(t *testing.T) {
	testenv.Integration(t)
	manifests := renderWithFile(t, `
annotations: {on-set: a}
podAnnotations: {on-pod: b}
podLabels: {team: c, app.kubernetes.io/name: other}
updateStrategy: {type: OnDelete}
seLinuxOptions: {type: spc_t}
health: {expectGPUs: 8}
extraEnv: [{name: HTTPS_PROXY, value: proxy}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
software: {enabled: true, hostPaths: [{path: /srv/a.whl, type: File}]}
networkPolicy: {enabled: true, from: [{podSelector: {}}], egress: [{ports: [{port: 6443}]}]}
`)
	set := objectsOf[appsv1.DaemonSet](t, manifests, "DaemonSet")[0]
	pod := set.Spec.Template
	agent := pod.Spec.Containers[0]
	testenv.Equal(t, "annotations", set.Annotations, labels{"on-set": "a"})
	testenv.Equal(t, "strategy", set.Spec.UpdateStrategy, appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"})
	testenv.Equal(t, "the pod's annotations", pod.Annotations, labels{"on-pod": "b"})
	testenv.Equal(t, "the pod's labels", pod.Labels,
		labels{"team": "c", "app.kubernetes.io/name": "gpu-agent", "app.kubernetes.io/instance": "gpu-agent"})
	testenv.Equal(t, "SELinux", pod.Spec.SecurityContext.SELinuxOptions, &corev1.SELinuxOptions{Type: "spc_t"})
	testenv.Equal(t, "the last variables", agent.Env[len(agent.Env)-2:],
		[]corev1.EnvVar{{Name: "GPU_AGENT_EXPECT_GPUS", Value: "8"}, {Name: "HTTPS_PROXY", Value: "proxy"}})
	testenv.Equal(t, "the last mount", agent.VolumeMounts[len(agent.VolumeMounts)-1].MountPath, "/extra")
	testenv.Equal(t, "the last volumes", pod.Spec.Volumes[len(pod.Spec.Volumes)-2:], []corev1.Volume{
		{Name: "software-0", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: "/srv/a.whl", Type: new(corev1.HostPathFile)},
		}},
		{Name: "extra", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	})

	policy := objectsOf[networkingv1.NetworkPolicy](t, manifests, "NetworkPolicy")[0].Spec
	testenv.Equal(t, "directions", policy.PolicyTypes, []networkingv1.PolicyType{"Ingress", "Egress"})
	testenv.Equal(t, "peers", policy.Ingress[0].From,
		[]networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}})
	testenv.Equal(t, "the port that may be reached", policy.Egress[0].Ports[0].Port.IntValue(), 6443)
}

func TestChartTakesNullForNone(t *testing.T) {
	testenv.Integration(t)
	renderChart(t, "kfd.enabled=true", "podLabels=null", "affinity=null", "nodeSelector=null", "tolerations=null",
		"software.stacks=null", "extraEnv=null", "resources=null")
}

func TestChartAddsToEachTermOfAnAffinity(t *testing.T) {
	testenv.Integration(t)
	manifests := renderWithFile(t, `
kfd: {enabled: true}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: a, operator: Exists}]
        - matchExpressions: [{key: b, operator: Exists}]
`)
	got := map[string][][]string{}
	for _, set := range objectsOf[appsv1.DaemonSet](t, manifests, "DaemonSet") {
		got[set.Name] = nodeTerms(set.Spec.Template.Spec)
	}
	testenv.Equal(t, "terms", got, map[string][][]string{
		"gpu-agent": {{"a Exists", "gpu-agent/state Exists"}, {"b Exists", "gpu-agent/state Exists"}},
		"gpu-agent-scout": {
			{"a Exists", "gpu-agent/state DoesNotExist"},
			{"b Exists", "gpu-agent/state DoesNotExist"},
		},
	})
}

// nodeTerms returns what each term of a pod's node affinity asks, as "KEY OPERATOR".
func nodeTerms(pod corev1.PodSpec) [][]string {
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return nil
	}
	var terms [][]string
	for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		var asked []string
		for _, expression := range term.MatchExpressions {
			asked = append(asked, expression.Key+" "+string(expression.Operator))
		}
		terms = append(terms, asked)
	}
	return terms
}

func TestChartHasTheAlerts(t *testing.T) {
	testenv.Integration(t)
	type rule struct {
		APIVersion, Kind string
		Metadata, Spec   any
	}
	var want any
	alerts := specimen.Read(t, testenv.Repo("deploy", "prometheus", "alerts.yaml"))
	testenv.Check(t, yaml.Unmarshal([]byte(alerts), &want))
	manifests := testenv.Run(t, "helm", helmArgs("prometheusRule.enabled=true")...)
	testenv.Equal(t, "the rules", objectsOf[rule](t, manifests, "PrometheusRule")[0].Spec, want)
}
