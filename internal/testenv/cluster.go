package testenv

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
)

// Cluster is a real etcd and kube-apiserver on loopback, with RBAC.
type Cluster struct {
	Kubeconfig string // an administrator's

	t         testing.TB
	dir, host string
	args      []string
	server    *Process
	client    *http.Client
}

// StartCluster starts a cluster with no nodes.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	Integration(t)
	c := &Cluster{t: t, dir: t.TempDir(), host: Address(t)}
	etcd, peer := "http://"+Address(t), "http://"+Address(t)
	Start(t, "etcd", "--data-dir", c.dir+"/etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	key := c.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(Must(rsa.GenerateKey(rand.Reader, 2048)))})))
	c.args = []string{
		"--etcd-servers", etcd, "--cert-dir", c.dir, "--bind-address", "127.0.0.1", "--secure-port", strings.Split(c.host, ":")[1],
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--authorization-mode", "Node,RBAC", "--token-auth-file", c.write("tokens", "admin,admin,1,system:masters\n"),
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer", "https://localhost",
		"--allow-privileged", "--disable-admission-plugins", "TaintNodesByCondition",
	}
	c.Kubeconfig = c.KubeconfigFor("admin")
	c.client = Must(rest.HTTPClientFor(&rest.Config{BearerToken: "admin", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}))
	c.StartAPI()
	return c
}

func (c *Cluster) write(name, text string) string {
	path := filepath.Join(c.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}

// KubeconfigFor returns a kubeconfig with a token.
func (c *Cluster) KubeconfigFor(token string) string {
	return c.write("kubeconfig"+rand.Text(), fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
		"users": [{"name": "u", "user": {"token": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}`,
		c.host, c.dir+"/apiserver.crt", token))
}

// StartAPI starts the API server, and waits until it is ready.
func (c *Cluster) StartAPI() {
	c.server = Start(c.t, "kube-apiserver", c.args...)
	Eventually(c.t, func() error { return c.Call(http.MethodGet, "/readyz", "", nil) })
}

// StopAPI kills the API server.
func (c *Cluster) StopAPI() { c.server.Stop(syscall.SIGKILL) }

// Call makes a request as the administrator, and decodes the answer into result unless that is nil.
func (c *Cluster) Call(method, path, body string, result any) error {
	request := Must(http.NewRequestWithContext(c.t.Context(), method, "https://"+c.host+path, strings.NewReader(body)))
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, answer)
	}
	if err != nil || result == nil {
		return err
	}
	return json.NewDecoder(bytes.NewReader(answer)).Decode(result)
}

// Do is Call for a request that must succeed.
func (c *Cluster) Do(method, path, body string) {
	c.t.Helper()
	if err := c.Call(method, path, body, nil); err != nil {
		c.t.Fatal(err)
	}
}

// AddNode makes a Node that pods can be bound to, and that has some AMD GPUs by its own account.
func (c *Cluster) AddNode(name string, gpus int, labels map[string]string) {
	c.t.Helper()
	c.Do(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "labels": %s}, "status": {"capacity": {"pods": "500", "amd.com/gpu": "%d"}}}`,
		name, Must(json.Marshal(labels)), gpus))
}

// Labels returns a Node's labels and resource version.
func (c *Cluster) Labels(name string) (map[string]string, string) {
	var node struct {
		Metadata struct {
			Labels          map[string]string
			ResourceVersion string
		}
	}
	_ = c.Call(http.MethodGet, "/api/v1/nodes/"+name, "", &node) // during an outage there are none
	return node.Metadata.Labels, node.Metadata.ResourceVersion
}

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return Run(c.t, "kubectl", append([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", c.dir + "/cache"}, args...)...)
}
