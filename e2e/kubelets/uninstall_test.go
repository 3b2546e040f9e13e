package kubelets

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// runSection runs the first commands under a heading of docs/kubernetes.md, for the test's namespace.
func (c *cluster) runSection(t *testing.T, heading string) string {
	script := testenv.CodeBlocks(t, "kubernetes.md", heading)[0]
	script = strings.ReplaceAll(script, metav1.NamespaceSystem, chartNamespace)
	return testenv.Run(t, "env", "--chdir", testenv.Repo(), "KUBECONFIG="+c.Kubeconfig,
		"PATH="+c.programs+":"+os.Getenv("PATH"), "sh", "-ec", script)
}

func (c *cluster) uninstall(t *testing.T) { c.runSection(t, "Uninstall") }

// expectUninstalled checks that nothing of the chart is left, and that uninstalling again does no harm.
func (c *cluster) expectUninstalled(t *testing.T) {
	const kinds = "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,jobs,daemonsets,pods," +
		"validatingadmissionpolicies,validatingadmissionpolicybindings," +
		"mutatingadmissionpolicies,mutatingadmissionpolicybindings"
	var left []string
	for name := range strings.FieldsSeq(c.kubectl(t, "get", kinds, "--all-namespaces", "--output=name")) {
		if strings.Contains(name, release) {
			left = append(left, name)
		}
	}
	for _, node := range testenv.Must(c.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})).Items {
		for key := range node.Labels {
			if !strings.Contains(key, "kubernetes.io/") {
				left = append(left, node.Name+": "+key)
			}
		}
		for key := range node.Annotations {
			if strings.HasPrefix(key, "gpu-agent/") {
				left = append(left, node.Name+": "+key)
			}
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == healthCondition {
				left = append(left, node.Name+": "+healthCondition)
			}
		}
	}
	testenv.Equal(t, "what is left", left, nil)
	c.uninstall(t)
}
