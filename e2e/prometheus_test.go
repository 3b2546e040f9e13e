package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAlertRules(t *testing.T) {
	testenv.Integration(t)
	testenv.Run(t, "promtool", "test", "rules", testenv.Repo("deploy", "prometheus", "alerts_test.yaml"))
}

// prometheus is a real Prometheus on loopback.
type prometheus struct {
	t   *testing.T
	url string
}

// scrapeConfig scrapes one address every second.
const scrapeConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: gpu-agent
    static_configs: [{targets: [%q]}]
`

// startPrometheus starts a server that keeps its data in dir/data.
func startPrometheus(t *testing.T, dir, config string) prometheus {
	address := testenv.Address(t)
	testenv.Start(t, "prometheus",
		"--web.listen-address", address,
		"--storage.tsdb.path", dir+"/data",
		"--config.file", specimen.Write(t, dir+"/config.yml", config))
	return prometheus{t: t, url: "http://" + address}
}

// query returns the value of each series of an expression, cut to six characters.
func (p prometheus) query(expression string) ([]string, error) {
	body, err := testenv.Get(p.url + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct {
				Value [2]any // a time, then the value as text
			}
		}
	}
	testenv.Check(p.t, json.Unmarshal([]byte(body), &answer))
	var values []string
	for _, series := range answer.Data.Result {
		values = append(values, fmt.Sprintf("%.6s", series.Value[1]))
	}
	return values, nil
}

// await waits until an expression gives exactly the wanted values.
func (p prometheus) await(what, expression string, want ...string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		got, err := p.query(expression)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s: got %q, want %q", what, got, want)
		}
		return err
	})
}

// alertExpressions returns the expression of each alert that we ship, by its name.
func alertExpressions(t *testing.T) map[string]string {
	var rules struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	text := specimen.Read(t, testenv.Repo("deploy", "prometheus", "alerts.yaml"))
	testenv.Check(t, yaml.Unmarshal([]byte(text), &rules))
	expressions := map[string]string{}
	for _, rule := range rules.Groups[0].Rules {
		expressions[rule.Alert] = rule.Expr
	}
	return expressions
}

// offlineKubeconfig returns a kubeconfig for a port of loopback on which nothing listens.
func offlineKubeconfig(t *testing.T) string {
	const config = `{
		"current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": "http://%s"}}],
		"contexts": [{"name": "c", "context": {"cluster": "c"}}]
	}`
	return specimen.Write(t, t.TempDir()+"/kubeconfig", fmt.Sprintf(config, testenv.Address(t)))
}

func TestAlertsFollowALiveAgent(t *testing.T) {
	gpuAgent := testenv.Program(t)
	// The node has a workload, a card with an uncorrectable error, a hot one, and one with a bad sensor.
	root := newRoot(t, "mi300x-x8", "gfx942")
	specimen.Tree{
		specimen.Procs + "/77/vram_7001":                    "1073741824\n",
		"proc/77/cgroup":                                    "0::/system.slice/ollama.service\n",
		specimen.DeviceDir(1) + "/ras/umc_err_count":        "ue: 1\nce: 0\n",
		specimen.DeviceDir(2) + "/hwmon/hwmon4/temp2_input": "99000\n",
		specimen.DeviceDir(3) + "/gpu_busy_percent":         "garbled\n",
	}.In(t, root)
	agent := testenv.Serve(t, gpuAgent, "--host", root)
	metrics := specimen.Write(t, t.TempDir()+"/metrics", scrape(agent))
	testenv.Run(t, "sh", "-c", `promtool check metrics < "$0"`, metrics)

	agentAddress := strings.TrimPrefix(agent.URL, "http://")
	server := startPrometheus(t, t.TempDir(), fmt.Sprintf(scrapeConfig, agentAddress))
	server.await("first scrape", `gpu_agent_stack_verdict{verdict="loads"}`, "1")
	replaceRocBLAS(t, root, "gfx90a")

	alerts := alertExpressions(t)
	firing := map[string][]string{
		"GPUStackNoLongerLoads": {"1"},
		"GPUUnhealthy":          {"0"},
		"GPUNearThermalLimit":   {"99"},
		"GPUAgentTaskFailing":   {"1"},
	}
	for name, expression := range alerts {
		server.await(name, expression, firing[name]...)
	}

	testenv.Check(t, os.RemoveAll(root+"/opt/rocm"))
	server.await("the stack is retired", alerts["GPUStackNoLongerLoads"])

	specimen.Install(t, root, specimen.Machine(specimen.MI300X.Times(7)...))
	server.await("a card is gone", alerts["GPUGone"], "0")

	// The last alert is about an agent that wrote labels. One that fails to write them counts too, so
	// no cluster is needed.
	agent.Stop(syscall.SIGKILL)
	labeller := testenv.Start(t, gpuAgent, "serve", "--host", root, "--web.listen-address", agentAddress,
		"--node-name", "n", "--kubeconfig", offlineKubeconfig(t))
	server.await("the labeller is scraped", `gpu_agent_task_failing{task="node-labels"}`, "1")
	labeller.Stop(syscall.SIGKILL)
	server.await("the agent is gone", alerts["GPUAgentGoneLabelsRemain"], "1")
}
