package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/kfd"
	"github.com/gpu-agent/gpu-agent/topology"
)

const taskDiscover = "discover"

// rediscover is how often the GPUs are read again with no sign of a change. Two changes leave no
// sign: a reload of the driver, which starts KFD's generation anew, and a new card with no driver.
const rediscover = time.Minute

// nodeWait is how long a card may be without a KFD node before that is told. The driver removes a
// card's nodes while it repartitions it, and takes a card some seconds before it makes them.
const nodeWait = 5 * time.Second

// machine is the result of one discovery.
type machine struct {
	root fs.FS
	host *topology.Host
	err  error
}

// emptyMachine stands for a machine of which nothing is known.
func emptyMachine(err error) *machine {
	return &machine{root: sysfs.NewSnapshot(), host: &topology.Host{}, err: err}
}

func (m *machine) equal(other *machine) bool {
	return fmt.Sprint(m.err) == fmt.Sprint(other.err) && reflect.DeepEqual(m.host, other.host)
}

func (m *machine) isRecorded() bool {
	_, recorded := m.root.(*sysfs.Snapshot)
	return recorded
}

// cardsWithoutNodes counts the cards that amdgpu drives, and for which KFD has no node.
func (m *machine) cardsWithoutNodes() int {
	count := 0
	for _, card := range m.host.Cards() {
		if card.State == topology.NoKFD {
			count++
		}
	}
	return count
}

// hardwareTask follows the GPUs. sysfs sends no inotify events, so it polls a few cheap files,
// and reads the whole machine when they change.
type hardwareTask struct {
	*feed[machine]
	path         string // a folder that holds sys/, or a snapshot
	open         func(path string) (fs.FS, error)
	tasks        *exporter.Tasks
	requests     chan struct{} // to read everything at once
	deviceEvents chan struct{}

	follower      topology.Follower
	last          *machine
	lastSignature string
	discoveredAt  time.Time
	mustRead      bool      // at the next poll, whatever the signature says
	waitingSince  time.Time // for a card's KFD nodes, or zero
}

func newHardwareTask(path string, sys system, tasks *exporter.Tasks, wake chan<- struct{}) *hardwareTask {
	return &hardwareTask{
		feed:         newFeed[machine](wake),
		path:         path,
		open:         sys.openHost,
		tasks:        tasks,
		requests:     newSignal(),
		deviceEvents: newSignal(),
		last:         emptyMachine(errors.New("not read yet")),
		mustRead:     true,
	}
}

func (h *hardwareTask) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	h.poll()
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.deviceEvents:
			// Wait for the next tick: events come in bursts, and sysfs is filled in a moment later.
			h.mustRead = true
		case <-h.requests:
			h.mustRead = true
			h.poll()
		case <-ticker.C:
			h.poll()
		}
	}
}

// poll confirms the last result, or reads the machine if it may have changed.
func (h *hardwareTask) poll() {
	began := time.Now()
	signature := h.signature()
	signatureChanged := signature != h.lastSignature
	if !h.mustRead && !signatureChanged && began.Sub(h.discoveredAt) < rediscover {
		h.confirm(began)
		return
	}
	h.lastSignature = signature
	h.discoveredAt = began

	found := h.discover()
	if h.awaitsNodes(found, began) {
		h.mustRead = true
		return
	}
	h.waitingSince = time.Time{}
	failed := found.err != nil
	h.tasks.Report(taskDiscover, found.err)
	// The kernel raises the generation before it has filled in the nodes, so a change is read twice.
	h.mustRead = signatureChanged || failed
	// A snapshot holds the sensors too, which can differ where the GPUs do not.
	isNewSnapshot := signatureChanged && found.isRecorded()
	if isNewSnapshot || !found.equal(h.last) {
		h.last = found
	}
	h.put(h.last, failed, began)
}

// awaitsNodes reports whether a machine is to be held back, since the driver may still be at work on it.
func (h *hardwareTask) awaitsNodes(found *machine, now time.Time) bool {
	if found.err != nil || h.last.err != nil || found.cardsWithoutNodes() <= h.last.cardsWithoutNodes() {
		return false
	}
	h.waitingSince = cmp.Or(h.waitingSince, now)
	return now.Sub(h.waitingSince) < nodeWait
}

func (h *hardwareTask) discover() *machine {
	root, err := h.open(h.path)
	if err != nil {
		return emptyMachine(err)
	}
	host, err := h.follower.Discover(root)
	return &machine{root: root, host: host, err: err}
}

// signature returns text that changes when a KFD node comes or goes, or a card changes its driver.
func (h *hardwareTask) signature() string {
	if h.last.isRecorded() {
		return fileSignature(h.path)
	}
	root := h.last.root
	var signature strings.Builder
	signature.WriteString(kfd.Generation(root))
	for _, card := range h.last.host.Cards() {
		if card.Compute() {
			continue // it has a KFD node, so the generation tells of it
		}
		dir := topology.DeviceDir(card.PCI)
		driver, err := fs.ReadLink(root, dir+"/driver")
		if errors.Is(err, fs.ErrNotExist) {
			_, err = fs.Lstat(root, dir)
		}
		present := err == nil
		fmt.Fprint(&signature, " ", driver, present)
	}
	return signature.String()
}

// fileSignature returns text that changes when a snapshot file is written.
func fileSignature(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.ModTime(), info.Size())
}
