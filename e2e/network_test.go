package e2e

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// bulkyROCm packs to about a megabyte, most of it in a file that must be read.
func bulkyROCm() specimen.Tree {
	noise := make([]byte, 1<<20)
	testenv.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	return specimen.ROCm("usr/lib", "6.4", "gfx90a").With(specimen.Tree{"usr/share/noise": string(noise)})
}

// faultyProxy stands before a server, and returns its own address. It turns away the first request of
// each method, and drops the first answers that are longer than 200 kB.
func faultyProxy(t *testing.T, address string, drops int) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	var mu sync.Mutex
	turnedAway := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		isFirst := !turnedAway[r.Method]
		turnedAway[r.Method] = true
		if drops > 0 {
			w = testenv.CutAfter(w, 200_000)
		}
		mu.Unlock()
		if isFirst {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		wasDropped := true
		defer func() {
			mu.Lock()
			defer mu.Unlock()
			if wasDropped {
				drops--
			}
		}()
		proxy.ServeHTTP(w, r)
		wasDropped = false
	}))
	t.Cleanup(func() {
		server.Close()
		testenv.Equal(t, "the drops that never came", max(drops, 0), 0)
	})
	return server.Listener.Addr().String()
}

func TestARealRegistryThroughFaults(t *testing.T) {
	testenv.Program(t)
	dir := t.TempDir()
	address := testenv.Address(t)
	const config = "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n"
	configFile := specimen.Write(t, dir+"/config.yml", fmt.Sprintf(config, dir, address))
	testenv.Start(t, "docker-registry", "serve", configFile)
	testenv.Await(t, "http://"+address+"/v2/")
	reference := testenv.Must(name.ParseReference(address + "/app:1"))
	testenv.Check(t, remote.Write(reference, specimen.Image(nil, bulkyROCm())))

	image := "docker://" + faultyProxy(t, address, 5) + "/app:1"
	testenv.Equal(t, "the verdict", check(t, "--gpu", "gfx90a", image).Verdict, "loads")
	testenv.Run(t, testenv.Program(t), "attach", image)
	report := runAgent(t, "check", "--gpu", "gfx90a", "-o", "json", image)
	mustContain(t, report, "attached-facts")
}

func TestRealWebServersThroughFaults(t *testing.T) {
	testenv.Program(t)
	dir := specimen.Tree{"k-1+rocm.tar.gz": specimen.Gzip(bulkyROCm().Tar()), "k-1+rocm.whl": bulkyROCm().Zip()}.Dir(t)

	withoutRanges := testenv.Address(t)
	host, port, _ := strings.Cut(withoutRanges, ":")
	testenv.Start(t, "python3", "-m", "http.server", "--bind", host, "--directory", dir, port)
	testenv.Await(t, "http://"+withoutRanges)
	withRanges, _ := testenv.Nginx(t, dir)

	for _, server := range []string{withRanges, withoutRanges} {
		folder := "http://" + faultyProxy(t, server, 1) + "/"
		for _, file := range []string{"k-1%2Brocm.tar.gz", "k-1%2Brocm.whl"} {
			testenv.Equal(t, file+" on gfx90a", check(t, "--gpu", "gfx90a", folder+file).Verdict, "loads")
			testenv.Equal(t, file+" on gfx1100", check(t, "--gpu", "gfx1100", folder+file).Verdict, "fails")
		}
		listing, _ := try(t, testenv.Program(t), "scan", folder)
		mustContain(t, unwrap(listing), "web page")
	}
}

func TestTheDaemonShowsNoPassword(t *testing.T) {
	binary := testenv.Program(t)
	server, _ := testenv.Nginx(t, specimen.Tree{"k.whl": bulkyROCm().Zip()}.Dir(t))
	agent := testenv.Serve(t, binary, "--host", specimen.Fixture("mi210"), "--plain-http", server,
		"--stack", "good=http://me:SECRET@"+server+"/k.whl?token=SECRET",
		"--stack", "lost=http://me:SECRET@"+server+"/lost.whl?token=SECRET",
		"--stack", "image=docker://me:SECRET@"+server+"/app:1")
	awaitMetrics(t, agent, `stack="good"`, `stack="lost"`, `stack="image"`)
	shown := scrape(agent) + testenv.Must(testenv.Get(agent.URL)) + agent.Log()
	mustContain(t, shown, server+"/lost.whl", "docker login")
	testenv.Equal(t, "the password is shown", strings.Contains(shown, "SECRET"), false)
}
