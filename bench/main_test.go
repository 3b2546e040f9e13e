// Package bench times the built program beside its peers. bench/run prints its tables.
package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func header(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

func row(cells ...any) {
	for _, cell := range cells {
		if d, ok := cell.(time.Duration); ok && d < time.Second {
			cell = fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
		} else if ok {
			cell = fmt.Sprintf("%.3g s", d.Seconds())
		}
		fmt.Printf("| %v ", cell)
	}
	fmt.Println("|")
}

func times(a, b float64) string { return fmt.Sprintf("%.3g ×", a/b) }

func ratio(a, b time.Duration) string { return times(float64(a), float64(b)) }

func median(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

// timer runs commands under hyperfine, with no shell.
type timer struct {
	b       *testing.B
	sys     string // a folder to put in place of /sys
	prepare string
}

// medians times commands in turns, so that a slow spell of the machine falls on all of them.
func (t timer) medians(commands ...string) []time.Duration {
	samples := make([][]time.Duration, len(commands))
	for range 3 {
		for i, command := range commands {
			runs := "1"
			if len(samples[i]) > 0 && t.prepare == "" {
				runs = fmt.Sprint(min(100, 1+int(time.Second/samples[i][0])))
			}
			samples[i] = append(samples[i], t.run(command, runs)...)
		}
	}
	result := make([]time.Duration, len(commands))
	for i := range result {
		result[i] = median(samples[i])
	}
	return result
}

func (t timer) run(command, runs string) []time.Duration {
	out := filepath.Join(testenv.Scratch, "times.json")
	args := []string{"hyperfine", "-N", "-i", "--runs", runs, "--export-json", out, command}
	if t.prepare != "" {
		args = append(args, "--prepare", t.prepare)
	}
	if t.sys != "" {
		args = append([]string{"unshare", "-m", "sh", "-ec", `mount --bind "$0" /sys; exec "$@"`, t.sys}, args...)
	}
	testenv.Run(t.b, args[0], args[1:]...)
	var parsed struct {
		Results []struct {
			Times     []float64
			ExitCodes []int `json:"exit_codes"`
		}
	}
	if err := json.Unmarshal([]byte(specimen.Read(t.b, out)), &parsed); err != nil || slices.Max(parsed.Results[0].ExitCodes) > 1 {
		t.b.Fatalf("%.200s: %v, %v", command, err, parsed)
	}
	var all []time.Duration
	for _, seconds := range parsed.Results[0].Times {
		all = append(all, time.Duration(seconds*1e9))
	}
	return all
}

// cold empties the page cache before each run.
func cold(b *testing.B) timer {
	return timer{b: b, prepare: "sh -c 'sync; echo 3 > /proc/sys/vm/drop_caches'"}
}

// peak returns a command's largest resident size in MiB. GNU time is its parent, since a child of
// this process would start from this process's own peak.
func peak(b *testing.B, command string) float64 {
	out, _ := exec.CommandContext(b.Context(), "sh", "-c", "/usr/bin/time -f %M "+command+" 2>&1 >/dev/null | tail -n 1").Output()
	var kib float64
	if _, err := fmt.Sscan(string(out), &kib); err != nil {
		b.Fatalf("%s: %s", command, out)
	}
	return kib / 1024
}

func mib(n float64) string { return fmt.Sprintf("%.0f MiB", n) }

func mkhost(b *testing.B, args ...string) string {
	dir := b.TempDir()
	testenv.Run(b, "python3", append([]string{testenv.Shared(b, "tools", "mkhost"), dir}, args...)...)
	return dir
}

// debian unpacks packages of this machine's Debian release, and installs nothing.
func debian(b *testing.B, packages ...string) string {
	dir := b.TempDir()
	testenv.Run(b, "sh", append([]string{"-ec", `cd "$0"; apt-get -qq download "$@"; for p in *.deb; do dpkg-deb -x $p root; done`, dir}, packages...)...)
	return dir
}
