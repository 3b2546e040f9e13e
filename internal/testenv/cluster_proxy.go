package testenv

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// Interceptor answers a request in the API server's place, or passes it on.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

// KubeconfigThrough starts a proxy that makes its requests as the administrator, and returns a kubeconfig for it.
func (c *Cluster) KubeconfigThrough(t testing.TB, intercept Interceptor) string {
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.address})
	server.Transport = c.client.Transport
	server.ErrorLog = log.New(io.Discard, "", 0) // Each watch that a client ends is an error to it.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		intercept(w, r, server)
	}))
	t.Cleanup(proxy.Close)

	const kubeconfig = `{
		"current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]
	}`
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Check(t, os.WriteFile(path, fmt.Appendf(nil, kubeconfig, proxy.URL), 0o600))
	return path
}
