package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// browse returns a page as Chromium holds it once any scripts have run.
func browse(t *testing.T, url string) string {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir=" + t.TempDir(), "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return testenv.Run(t, "chromium", args...)
}

func TestStatusPageInABrowser(t *testing.T) {
	const markupName = `lib<img src=x onerror=document.title=1><script>document.title=2<\script>.so`
	root := newRoot(t, "raphael-rx7900xtx", "gfx1030", "gfx1100")
	specimen.Write(t, root+"/opt/rocm/lib/"+markupName, specimen.Lib("", "gfx1100"))
	agent := testenv.Serve(t, testenv.Program(t), "--host", root)

	page := browse(t, agent.URL)
	mustContain(t, page,
		"<title>"+testenv.Must(os.Hostname())+" · gpu-agent</title>",
		"&lt;img src=x",
		"AMD Navi 31",
		`<span class="fails">fails</span>`,
		"export ROCR_VISIBLE_DEVICES=GPU-",
		"gpu-agent/target=gfx1036_gfx1100")
	foreign := regexp.MustCompile(`<(img|script|link)|https?://`)
	testenv.Equal(t, "elements from names, or from outside", foreign.FindAllString(page, -1), nil)

	type stack struct{ Name, Verdict string }
	var status struct{ Stacks []stack }
	body := statusJSON(t, agent)
	testenv.Check(t, json.Unmarshal([]byte(body), &status))
	testenv.Equal(t, "stacks", status.Stacks, []stack{{Name: "system", Verdict: "fails"}})
}

// writeWebConfig writes a configuration for TLS, with the user "prometheus" and the password "secret".
// It returns that file, and the certificate's.
func writeWebConfig(t *testing.T) (config, certificate string) {
	const text = `
tls_server_config: {cert_file: cert, key_file: key}
basic_auth_users: {prometheus: '%s'}
`
	dir := t.TempDir()
	testenv.Run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=x",
		"-addext", "subjectAltName=IP:127.0.0.1", "-keyout", dir+"/key", "-out", dir+"/cert")
	bcrypt := testenv.Run(t, "perl", "-e", `print crypt("secret", '$2b$04$abcdefghijklmnopqrstuu')`)
	config = specimen.Write(t, dir+"/web.yml", fmt.Sprintf(text, strings.TrimSpace(bcrypt)))
	return config, dir + "/cert"
}

func TestTLSAndABusyPort(t *testing.T) {
	gpuAgent := testenv.Program(t)
	config, certificate := writeWebConfig(t)
	address := testenv.Address(t)
	testenv.Start(t, "env", "GPU_AGENT_WEB_CONFIG_FILE="+config, "GPU_AGENT_WEB_LISTEN_ADDRESS="+address,
		gpuAgent, "serve", "--host", specimen.Fixture("mi210"))
	for user, want := range map[string]string{
		"prometheus:secret": "gpu_agent_gpu_info",
		"prometheus:wrong":  "Unauthorized",
	} {
		testenv.Eventually(t, func() error {
			url := "https://" + address + "/metrics"
			out, _ := try(t, "curl", "-s", "--noproxy", "*", "--cacert", certificate, "-u", user, url)
			return contains(out, want)
		})
	}

	out, status := try(t, gpuAgent, "serve", "--web.listen-address", address)
	testenv.Equal(t, "status of a second agent", status, exitFails)
	mustContain(t, out, "address already in use")
}
