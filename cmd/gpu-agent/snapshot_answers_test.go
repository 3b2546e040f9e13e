package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

// answers is all that gpu-agent says of a machine.
type answers struct {
	List, Labels, Health outcome
	Count                outcome // of health, where a card is lacking
	Checks               []outcome
	Metrics              string
	DeviceNames          string // by which the two sockets know the devices
}

func answersOn(t *testing.T, host string) answers {
	noSoftware := t.TempDir()
	return answers{
		List:   resultOn(t, host, "list", "-o", "json"),
		Labels: resultOn(t, host, "labels", "--amd-labels", "--root", noSoftware),
		Health: resultOn(t, host, "health"),
		Count:  resultOn(t, host, "health", "--expect-gpus", "1000"),
		Checks: []outcome{
			resultOn(t, host, "check", "-o", "json", "--runtime", "6.4", specimen.Sample("libplain22.so")),
			resultOn(t, host, "check", "-o", "json", specimen.Sample("libplain15_v4.so")),
		},
		Metrics:     metricsOn(t, host),
		DeviceNames: deviceNamesOn(host),
	}
}

// resultOn returns a command's result on a host, less the host's path and the UUIDs, which a
// snapshot does not keep.
func resultOn(t *testing.T, host string, args ...string) outcome {
	uuids := regexp.MustCompile(`\s*"uuid": "[^"]*",|"ROCR_VISIBLE_DEVICES":"[^"]*"`)
	got := try(t, append(args, "--host", host)...)
	got.Out = uuids.ReplaceAllString(strings.ReplaceAll(got.Out, host, ""), "")
	got.Log = strings.ReplaceAll(got.Log, host, "")
	return got
}

// metricsOn returns the daemon's series of a host, and the names of its tasks that fail to read that.
func metricsOn(t *testing.T, host string) string {
	address := testenv.Address(t)
	args := []string{"serve", "--host", host, "--root", t.TempDir(), "--web.listen-address", address}
	ctx, stop := context.WithCancel(t.Context())
	var daemon sync.WaitGroup
	defer daemon.Wait()
	defer stop()
	daemon.Go(func() { run(ctx, &console{out: io.Discard, log: io.Discard}, args) })

	testenv.Await(t, "http://"+address+"/readyz")
	text, err := testenv.Get("http://" + address + "/metrics")
	testenv.Check(t, err)
	ofHost := regexp.MustCompile(
		`(?m)^gpu_agent_(gpu.*|driver.*|task_failing\{task="(discover|telemetry|error-counters)"\} 1)\n`)
	return strings.Join(ofHost.FindAllString(text, -1), "")
}

func deviceNamesOn(path string) string {
	const firstMinor, mostMinors = 128, 128
	host, _ := topology.Discover(testenv.Must(sysfs.Open(path))) // The list has the error.
	var table deviceid.Table
	var text strings.Builder
	err := table.Learn(path, host)
	if err != nil {
		fmt.Fprintln(&text, err)
	}
	for _, card := range host.Cards() {
		fmt.Fprintln(&text, strings.Join(table.PluginIDs(card.PCI), " "))
	}
	for minor := firstMinor; minor < firstMinor+mostMinors; minor++ {
		if device, known := table.ByDRAName(fmt.Sprint("gpu-0-", minor)); known {
			fmt.Fprintf(&text, "renderD%d is %s partition %d\n", minor, device.PCI, device.Partition)
		}
	}
	return text.String()
}
