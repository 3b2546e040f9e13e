package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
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

func TestPrometheusQueries(t *testing.T) {
	gpuAgent, root := testenv.Program(t), node(t, "mi300x-x8", "gfx942")
	specimen.Tree{
		specimen.Procs + "/77/vram_7001": "1073741824\n", "proc/77/cgroup": "0::/system.slice/ollama.service\n",
		specimen.DeviceDir(1) + "/ras/umc_err_count": "ue: 1\nce: 0\n", specimen.DeviceDir(2) + "/hwmon/hwmon4/temp2_input": "99000\n",
		specimen.DeviceDir(3) + "/gpu_busy_percent": "garbled\n",
	}.In(t, root)
	agent, address, dir := testenv.Serve(t, gpuAgent, "--host", root), testenv.Address(t), t.TempDir()
	testenv.Run(t, "sh", "-c", `promtool check metrics < "$0"`, specimen.Write(t, dir+"/metrics", testenv.Must(testenv.Get(agent.URL+"/metrics"))))
	testenv.Start(t, "prometheus", "--web.listen-address", address, "--storage.tsdb.path", dir+"/data", "--config.file", specimen.Write(t, dir+"/config.yml",
		fmt.Sprintf("{global: {scrape_interval: 1s}, scrape_configs: [{job_name: gpu-agent, static_configs: [{targets: [%q]}]}]}", agent.URL[len("http://"):])))
	query := func(expression string) string {
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		body, err := testenv.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(strings.ReplaceAll(expression, "$instance", ".*")))
		if err != nil {
			return err.Error()
		}
		must(t, json.Unmarshal([]byte(body), &answer))
		var values []string
		for _, r := range answer.Data.Result {
			values = append(values, fmt.Sprintf("%.6s", r.Value[1]))
		}
		return strings.Join(values, " ")
	}
	await := func(name, expression, want string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if got := query(expression); got != want {
				return fmt.Errorf("%s: got %q, want %q", name, got, want)
			}
			return nil
		})
	}
	await("first scrape", `gpu_agent_stack_verdict{verdict="loads"}`, "1")
	upgrade(t, root, "gfx90a")

	var dashboard struct {
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal([]byte(specimen.Read(t, testenv.Repo("deploy", "grafana", "dashboard.json"))), &dashboard))
	want := []string{"1", "8", "1", "1", "8", "1", "1", "0", "0.42", "0.25", "107374", "1120", "99", "0 0 0"}
	testenv.Equal(t, "panels", len(dashboard.Panels), len(want))
	for i, p := range dashboard.Panels {
		await(p.Title, p.Targets[0].Expr, want[i])
	}

	var rules struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	must(t, yaml.Unmarshal([]byte(specimen.Read(t, testenv.Repo("deploy", "prometheus", "alerts.yaml"))), &rules))
	firing := map[string]string{"GPUStackNoLongerLoads": "1", "GPUUnhealthy": "0", "GPUNearThermalLimit": "99", "GPUAgentTaskFailing": "1"}
	expressions := map[string]string{}
	for _, r := range rules.Groups[0].Rules {
		expressions[r.Alert] = r.Expr
		await(r.Alert, r.Expr, firing[r.Alert])
	}
	specimen.Install(t, root, specimen.Machine(specimen.MI300X.Times(7)...))
	await("a card is gone", expressions["GPUGone"], "1")
	agent.Stop(syscall.SIGKILL)
	// No cluster is needed for the task to show: it is there, and failing.
	offline := specimen.Write(t, dir+"/kubeconfig", `{"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": "http://`+testenv.Address(t)+`"}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`)
	labeller := testenv.Start(t, gpuAgent, "serve", "--host", root, "--web.listen-address", agent.URL[len("http://"):], "--node-name", "n", "--kubeconfig", offline)
	await("the labeller is scraped", `gpu_agent_task_failing{task="node-labels"}`, "1")
	labeller.Stop(syscall.SIGKILL)
	await("the agent is gone", expressions["GPUAgentGoneLabelsRemain"], "1")
}

func TestNothingWakesOrOpensAGPU(t *testing.T) {
	gpuAgent := testenv.Program(t)
	root := specimen.Folder(t, specimen.Machine(specimen.MI300X.With(func(c *specimen.Card) { c.Asleep = true }), specimen.MI300X))
	specimen.Tree{"dev/kfd": "x", "dev/dri/renderD128": "x"}.In(t, root)
	trace, address := t.TempDir()+"/trace", testenv.Address(t)
	strace := []string{"-f", "-A", "-o", trace, "-e", "trace=open,openat,openat2", gpuAgent}
	for _, command := range [][]string{{"list", "--processes"}, {"labels"}, {"snapshot"}, {"check", specimen.Sample("libplain22.so")}} {
		testenv.Run(t, "strace", append(append(strace, command...), "--host", root)...)
	}
	agent := testenv.Start(t, "strace", append(strace, "serve", "--host", root, "--web.listen-address", address)...)
	testenv.Await(t, "http://"+address+"/metrics")
	agent.Stop(syscall.SIGTERM)
	opened := specimen.Read(t, trace)
	must(t, contains(opened, specimen.Address(1)+"/gpu_metrics", specimen.Address(0)+"/mem_info_vram_used"))
	waking := specimen.Address(0) + `/(gpu_metrics|\w+_busy_percent|hwmon/\w+/\w+_(input|average|cap|crit)|pwm|pp_|power_dpm|current_|max_link|config|ras/\w+_count|pcie_)`
	testenv.Equal(t, "harmful opens", regexp.MustCompile(waking+`|pcie_bw|xgmi_error|/dev/kfd|/dev/dri/\w`).FindAllString(opened, -1), nil)
}

func TestStatusPageInABrowser(t *testing.T) {
	const hostile = `lib<img src=x onerror=document.title=1><script>document.title=2<\script>.so`
	root := specimen.Tree{"opt/rocm/lib/" + hostile: specimen.Lib("", "gfx1100")}.In(t, node(t, "raphael-rx7900xtx", "gfx1030", "gfx1100"))
	agent := testenv.Serve(t, testenv.Program(t), "--host", root)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", agent.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	page := testenv.Run(t, "chromium", args...)
	must(t, contains(page, "<title>gpu-agent</title>", "&lt;img src=x", "AMD Navi 31", `<span class="fails">fails</span>`, "export ROCR_VISIBLE_DEVICES=GPU-", "gpu-agent/target=gfx1036_gfx1100"))
	testenv.Equal(t, "elements from names, or from outside", regexp.MustCompile(`<(img|script|link)|https?://`).FindAllString(page, -1), nil)
	var status struct {
		Stacks []struct{ Name, Verdict string }
	}
	must(t, json.Unmarshal([]byte(testenv.Must(testenv.Get(agent.URL+"/status.json"))), &status))
	testenv.Equal(t, "stacks", fmt.Sprint(status.Stacks), "[{system fails}]")
}

func TestTLSAndABusyPort(t *testing.T) {
	gpuAgent, dir, address := testenv.Program(t), t.TempDir(), testenv.Address(t)
	testenv.Run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=x", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", dir+"/key", "-out", dir+"/cert")
	hash := strings.TrimSpace(testenv.Run(t, "perl", "-e", `print crypt("secret", '$2b$04$abcdefghijklmnopqrstuu')`))
	config := specimen.Write(t, dir+"/web.yml", "tls_server_config: {cert_file: cert, key_file: key}\nbasic_auth_users: {prometheus: '"+hash+"'}\n")
	testenv.Start(t, "env", "GPU_AGENT_WEB_CONFIG_FILE="+config, "GPU_AGENT_WEB_LISTEN_ADDRESS="+address, gpuAgent, "serve", "--host", specimen.Fixture("mi210"))
	for user, want := range map[string]string{"prometheus:secret": "gpu_agent_gpu_info", "prometheus:wrong": "Unauthorized"} {
		testenv.Eventually(t, func() error {
			out, _ := try(t, "curl", "-s", "--noproxy", "*", "--cacert", dir+"/cert", "-u", user, "https://"+address+"/metrics")
			return contains(out, want)
		})
	}
	out, status := try(t, gpuAgent, "serve", "--web.listen-address", address)
	testenv.Equal(t, "a second agent", []any{status, contains(out, "address already in use") == nil}, []any{1, true})
}
