package exporter_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

type labelPatch = map[string]*string

// fakeAPI is an API server with one Node. The test decides what the watch sends, and when, which a
// real server would not allow.
type fakeAPI struct {
	t      *testing.T
	events chan kube.Metadata

	mu      sync.Mutex
	version int
	labels  map[string]string
	patches []labelPatch // those that the publisher sent
	failure error        // the last that the publisher reported
}

// startPublisher runs a publisher against a Node that has some labels, and gives it those it is to want.
func startPublisher(t *testing.T, have map[string]string, want nodelabel.Labels) *fakeAPI {
	return startPublisherWith(t, have, exporter.Update{Labels: want})
}

func startPublisherWith(t *testing.T, have map[string]string, update exporter.Update) *fakeAPI {
	api := &fakeAPI{t: t, events: make(chan kube.Metadata, 100), version: 1, labels: have}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/nodes/n", api.serveNode)
	mux.HandleFunc("PATCH /api/v1/nodes/n", api.servePatch)
	mux.HandleFunc("GET /api/v1/nodes", api.serveWatch)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	kubeconfig := specimen.Write(t, t.TempDir()+"/kubeconfig", fmt.Sprintf(`{
		"current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]
	}`, server.URL))
	publish := exporter.NodeLabels(testenv.Must(kube.New(kubeconfig, "test")), "n", false)
	updates := make(chan exporter.Update, 1)
	updates <- update
	var running sync.WaitGroup
	running.Go(func() { publish(t.Context(), updates, api.keepFailure) })
	t.Cleanup(running.Wait)
	return api
}

func (api *fakeAPI) keepFailure(err error) {
	api.mu.Lock()
	defer api.mu.Unlock()
	if err != nil {
		api.failure = err
	}
}

func (api *fakeAPI) node() kube.Metadata {
	api.mu.Lock()
	defer api.mu.Unlock()
	return kube.Metadata{Name: "n", Labels: maps.Clone(api.labels), ResourceVersion: strconv.Itoa(api.version)}
}

// edit makes a new version of the Node, and returns it.
func (api *fakeAPI) edit(patch labelPatch) kube.Metadata {
	api.mu.Lock()
	api.version++
	for key, value := range patch {
		if value == nil {
			delete(api.labels, key)
		} else {
			api.labels[key] = *value
		}
	}
	api.mu.Unlock()
	return api.node()
}

func (api *fakeAPI) serveNode(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(map[string]any{"metadata": api.node()})
}

func (api *fakeAPI) servePatch(w http.ResponseWriter, r *http.Request) {
	var body struct{ Metadata struct{ Labels labelPatch } }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		api.t.Error(err)
	}
	node := api.edit(body.Metadata.Labels)
	api.mu.Lock()
	api.patches = append(api.patches, body.Metadata.Labels)
	api.mu.Unlock()
	_ = json.NewEncoder(w).Encode(map[string]any{"metadata": node})
}

func (api *fakeAPI) serveWatch(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	for {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
			return
		case node := <-api.events:
			object := map[string]any{"apiVersion": "v1", "kind": "Node", "metadata": node}
			event := map[string]any{"type": "MODIFIED", "object": object}
			_ = json.NewEncoder(w).Encode(event)
		}
	}
}

// awaitPatch returns the publisher's nth patch, counted from 1.
func (api *fakeAPI) awaitPatch(n int) labelPatch {
	api.t.Helper()
	var patch labelPatch
	testenv.Eventually(api.t, func() error {
		api.mu.Lock()
		defer api.mu.Unlock()
		if len(api.patches) < n {
			return fmt.Errorf("want %d patches, got %d", n, len(api.patches))
		}
		patch = api.patches[n-1]
		return nil
	})
	return patch
}

func TestANodeIsPatchedOnlyWhereItDiffers(t *testing.T) {
	have := map[string]string{"gpu-agent/count": "8", "gpu-agent/state": "ready", "gpu-agent/old": "1", "zone": "a"}
	api := startPublisher(t, have, nodelabel.Labels{"gpu-agent/count": "64", "gpu-agent/state": "ready"})
	want := labelPatch{"gpu-agent/count": new("64"), "gpu-agent/old": nil}
	testenv.Equal(t, "the first patch", api.awaitPatch(1), want)

	api.events <- api.edit(labelPatch{"zone": new("b")})
	api.events <- api.edit(labelPatch{"gpu-agent/state": nil})
	testenv.Equal(t, "the repair", api.awaitPatch(2), labelPatch{"gpu-agent/state": new("ready")})
}

func TestTheVerdictOnAnUnreadStackStaysOnTheNode(t *testing.T) {
	have := map[string]string{"gpu-agent/class": "a", "gpu-agent/stack.big": "loads"}
	api := startPublisherWith(t, have, exporter.Update{
		Labels: nodelabel.Labels{"gpu-agent/class": "a", "gpu-agent/stack.big": "unknown", "gpu-agent/count": "8"},
		Unread: nodelabel.Unread{Stacks: []string{"big"}},
	})
	testenv.Equal(t, "the patch", api.awaitPatch(1), labelPatch{"gpu-agent/count": new("8")})
}

func TestAnEventFromBeforeOurPatchIsIgnored(t *testing.T) {
	api := startPublisher(t, map[string]string{}, nodelabel.Labels{"gpu-agent/count": "8"})
	api.awaitPatch(1)

	// The watch's first event comes late. A publisher that believed it would write the count again,
	// before it came to the next event.
	api.events <- kube.Metadata{Name: "n", ResourceVersion: "1"}
	api.events <- api.edit(labelPatch{"gpu-agent/stray": new("1")})
	testenv.Equal(t, "the next patch", api.awaitPatch(2), labelPatch{"gpu-agent/stray": nil})
}

func TestAContestForTheLabelsIsReported(t *testing.T) {
	api := startPublisher(t, map[string]string{}, nodelabel.Labels{"gpu-agent/count": "8"})
	api.awaitPatch(1)
	testenv.Eventually(t, func() error {
		if node := api.node(); node.Labels["gpu-agent/count"] == "8" {
			api.events <- api.edit(labelPatch{"gpu-agent/count": new("1")})
		}
		api.mu.Lock()
		defer api.mu.Unlock()
		if !strings.Contains(fmt.Sprint(api.failure), "keeps changing") {
			return fmt.Errorf("after %d patches the failure is: %w", len(api.patches), api.failure)
		}
		return nil
	})
}
