package kubelets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const healthCondition = "AMDGPUHealthy"

// await waits until something that is read again and again has a value.
func await[T any](t *testing.T, what string, read func() T, want T) {
	t.Helper()
	testenv.Eventually(t, func() error {
		difference := cmp.Diff(want, read())
		if difference != "" {
			return fmt.Errorf("%s (-want +got):\n%s", what, difference)
		}
		return nil
	})
}

func (c *cluster) setMemoryErrors(t *testing.T, count int) {
	file := c.nodes[mi210].sysfs + "/" + specimen.DeviceDir(1) + "/ras/umc_err_count"
	specimen.Write(t, file, fmt.Sprintf("ue: %d\nce: 2\nde: 0\n", count))
}

// breakCard gives one card of the node mi210 memory errors that could not be corrected.
func (c *cluster) breakCard(t *testing.T) { c.setMemoryErrors(t, 3) }

func (c *cluster) testBadCard(t *testing.T) {
	defer c.setMemoryErrors(t, 0)
	c.kubectl(t, "wait", "node", mi210, "--for=condition="+healthCondition+"=False", "--timeout=90s")
	c.kubectl(t, "wait", "node", mi300x, "--for=condition="+healthCondition+"=True", "--timeout=90s")

	type warning struct {
		Node      string
		NamesCard bool
	}
	await(t, "warnings", func() (warnings []warning) {
		options := metav1.ListOptions{FieldSelector: "source=gpu-agent,type=" + corev1.EventTypeWarning}
		for _, event := range testenv.Must(c.client.CoreV1().Events("").List(t.Context(), options)).Items {
			namesCard := strings.Contains(event.Message, specimen.Address(1))
			warnings = append(warnings, warning{Node: event.InvolvedObject.Name, NamesCard: namesCard})
		}
		return warnings
	}, []warning{{Node: mi210, NamesCard: true}})
	t.Log(c.runSection(t, "Health"))

	c.kubectl(t, "exec", c.agentOn(t, mi210).Name, "--namespace", chartNamespace, "--",
		"gpu-agent", "health", "--acknowledge")
}
