package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// switches are the chart's values that bear on what the agent may do.
type switches struct {
	Via                                                                string
	KFD, Software, Workloads, HostSys, PodResources, Socket, Condition bool
}

func everyCombination() []switches {
	all := []switches{{Via: "node"}, {Via: "nfd"}, {Via: "none"}}
	for _, turnOn := range []func(*switches){
		func(s *switches) { s.KFD = true },
		func(s *switches) { s.Software = true },
		func(s *switches) { s.Workloads = true },
		func(s *switches) { s.HostSys = true },
		func(s *switches) { s.PodResources = true },
		func(s *switches) { s.Socket = true },
		func(s *switches) { s.Condition = true },
	} {
		for _, s := range all {
			turnOn(&s)
			all = append(all, s)
		}
	}
	return all
}

func (s switches) values() map[string]any {
	type section = map[string]any
	return section{
		"labels":       section{"via": s.Via, "amd": s.KFD},
		"kfd":          section{"enabled": s.KFD},
		"software":     section{"enabled": s.Software, "hostPaths": []string{"/opt"}},
		"workloads":    section{"enabled": s.Workloads},
		"hostSys":      section{"enabled": s.HostSys},
		"podResources": section{"enabled": s.PodResources},
		"health":       section{"socket": s.Socket, "condition": s.Condition},
	}
}

// renderEach returns the manifests for each combination. One run of helm for each would take a minute, so
// a copy of the chart gets a template that renders the others again and again.
func renderEach(t *testing.T, combinations []switches) []string {
	const loop = `
{{- range $number, $values := .Files.Get "combinations.json" | fromJsonArray }}
{{- $context := dict "Values" (mergeOverwrite (deepCopy $.Values) $values) "Release" $.Release "Chart" $.Chart }}
{{- $pods := include (print $.Template.BasePath "/daemonset.yaml") $context }}
{{- $rights := include (print $.Template.BasePath "/rbac.yaml") $context }}
---
manifests: {{ print "\n" $pods "\n---\n" $rights | toJson }}
{{- end }}`
	var values []map[string]any
	for _, s := range combinations {
		values = append(values, s.values())
	}
	chart := t.TempDir() + "/chart"
	testenv.Run(t, "cp", "-r", testenv.Repo("deploy", "helm", "gpu-agent"), chart)
	testenv.Check(t, os.WriteFile(chart+"/combinations.json", testenv.Must(json.Marshal(values)), 0o600))
	specimen.Write(t, chart+"/templates/loop.yaml", loop)

	var rendered []string
	out := testenv.Run(t, "helm", "template", "gpu-agent", chart, "--kube-version=1.34.0", "-s", "templates/loop.yaml")
	for line := range strings.Lines(out) {
		quoted, found := strings.CutPrefix(line, "manifests: ")
		if found {
			var manifests string
			testenv.Check(t, json.Unmarshal([]byte(quoted), &manifests))
			rendered = append(rendered, manifests)
		}
	}
	testenv.Equal(t, "combinations that were rendered", len(rendered), len(combinations))
	return rendered
}

// powers are what a container has beyond those of any restricted one.
type powers struct {
	Root, Privileged, Token bool
	Reads, Writes           []string // paths of the host
}

const (
	nfdFolder          = "/etc/kubernetes/node-feature-discovery/features.d"
	healthFolder       = "/var/lib/amd-metrics-exporter"
	podResourcesFolder = "/var/lib/kubelet/pod-resources"
)

// neededPowers returns, by container, what docs/kubernetes.md says that the values cost.
func (s switches) neededPowers() map[string]powers {
	needed := map[string]powers{}
	agent := powers{Privileged: s.KFD, Token: s.Via == "node" || s.Condition}
	if s.HostSys {
		agent.Reads = append(agent.Reads, "/sys")
	}
	if s.Workloads {
		agent.Reads = append(agent.Reads, "/proc")
	}
	if s.Software {
		agent.Reads = append(agent.Reads, "/opt")
	}
	if s.Via == "nfd" {
		agent.Writes = append(agent.Writes, nfdFolder)
		needed["share-nfd"] = powers{Root: true, Writes: []string{nfdFolder}}
	}
	if s.Socket {
		agent.Writes = append(agent.Writes, healthFolder)
		needed["share-health"] = powers{Root: true, Writes: []string{healthFolder}}
	}
	if s.PodResources {
		needed["relay"] = powers{Root: true, Reads: []string{podResourcesFolder}}
	}
	needed["gpu-agent"] = agent
	return needed
}

func (s switches) neededRights() []string {
	var rights []string
	if s.Via == "node" || s.Condition {
		rights = append(rights, "get nodes", "watch nodes")
	}
	if s.Via == "node" {
		rights = append(rights, "patch nodes")
	}
	if s.Condition {
		rights = append(rights, "patch nodes/status", "create events")
	}
	return rights
}

func powersIn(t *testing.T, pod corev1.PodSpec) map[string]powers {
	testenv.Equal(t, "a token for every container", pod.AutomountServiceAccountToken, new(false))
	testenv.Equal(t, "a namespace of the host", pod.HostPID || pod.HostIPC || pod.HostNetwork, false)
	found := map[string]powers{}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		found[container.Name] = powersOf(t, pod, container)
	}
	return found
}

func powersOf(t *testing.T, pod corev1.PodSpec, container corev1.Container) powers {
	security := container.SecurityContext
	testenv.Equal(t, "capabilities", security.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
	user := pod.SecurityContext.RunAsUser
	if security.RunAsUser != nil {
		user = security.RunAsUser
	}
	p := powers{Root: *user == 0, Privileged: security.Privileged != nil && *security.Privileged}
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		switch {
		case volume.Projected != nil:
			p.Token = true
		case volume.HostPath == nil:
		case volume.HostPath.Type == nil:
			t.Errorf("the hostPath %s has no type", volume.HostPath.Path)
		case mount.ReadOnly:
			p.Reads = append(p.Reads, volume.HostPath.Path)
		default:
			p.Writes = append(p.Writes, volume.HostPath.Path)
		}
	}
	return p
}

func rightsIn(t *testing.T, manifests string) []string {
	roles := objectsOf[rbacv1.Role](t, manifests, "ClusterRole")
	roles = append(roles, objectsOf[rbacv1.Role](t, manifests, "Role")...)
	var rights []string
	for _, role := range roles {
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				rights = append(rights, verb+" "+strings.Join(rule.Resources, ","))
			}
		}
	}
	return rights
}

// expectPod checks a pod's powers, and that a real API server finds it valid. In a restricted namespace
// it must be admitted unless it needs something of the host.
func expectPod(t *testing.T, cluster *testenv.Cluster, s switches, pod corev1.PodSpec) {
	needed := s.neededPowers()
	testenv.Equal(t, fmt.Sprintf("powers with %+v", s), powersIn(t, pod), needed)

	agent := needed["gpu-agent"]
	namespace := "restricted"
	body := fmt.Sprintf(`{"metadata": {"name": "a"}, "spec": %s}`, testenv.Must(json.Marshal(pod)))
	create := func() error {
		return cluster.Call(http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods?dryRun=All", body, nil)
	}
	if len(needed) > 1 || agent.Privileged || len(agent.Reads) > 0 {
		mustContain(t, fmt.Sprint(create()), "violates PodSecurity")
		namespace = "privileged"
	}
	testenv.Check(t, create())
}

func TestNoValuesGiveMoreThanTheyNeed(t *testing.T) {
	cluster := testenv.StartCluster(t)
	for _, level := range []string{"restricted", "privileged"} {
		const namespace = `{"metadata": {"name": %[1]q, "labels": {"pod-security.kubernetes.io/enforce": %[1]q}}}`
		cluster.Do(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(namespace, level))
		cluster.Kubectl("create", "serviceaccount", "gpu-agent", "--namespace", level)
	}

	combinations := everyCombination()
	for i, manifests := range renderEach(t, combinations) {
		s := combinations[i]
		testenv.Equal(t, fmt.Sprintf("rights with %+v", s), rightsIn(t, manifests), s.neededRights())

		sets := objectsOf[appsv1.DaemonSet](t, manifests, "DaemonSet")
		agent := sets[len(sets)-1].Spec.Template.Spec
		expectPod(t, cluster, s, agent)
		if s.KFD && s.Via != "none" {
			testenv.Equal(t, "where it is privileged", nodeTerms(agent), [][]string{{"gpu-agent/state Exists"}})
			forLabels := switches{Via: s.Via, HostSys: s.HostSys, Condition: s.Condition}
			expectPod(t, cluster, forLabels, sets[0].Spec.Template.Spec)
		}
	}
}

// With the host's /proc, the agent could read the token of any process that has its ids.
func TestTheAgentSharesNoIDsWithOtherPods(t *testing.T) {
	testenv.Integration(t)
	manifests := testenv.Run(t, "helm", helmArgs(withPlacer, "workloads.enabled=true")...)
	agent := objectsOf[appsv1.DaemonSet](t, manifests, "DaemonSet")[0].Spec.Template.Spec.SecurityContext
	placer := objectsOf[appsv1.Deployment](t, manifests, "Deployment")[0].Spec.Template.Spec.SecurityContext

	const distroless, nobody, firstUser = 65532, 65534, 1000
	taken := []int64{*placer.RunAsUser, *placer.RunAsGroup, distroless, nobody, firstUser}
	testenv.Equal(t, "its user is another's", slices.Contains(taken, *agent.RunAsUser), false)
	testenv.Equal(t, "its group is another's", slices.Contains(taken, *agent.RunAsGroup), false)
}
