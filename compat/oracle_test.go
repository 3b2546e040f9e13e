package compat_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// workshop builds real libraries with clang and gcc.
type workshop struct {
	dir     string
	objects sync.Map
	serial  atomic.Int64
}

func (w *workshop) object(t *testing.T, target string, version int) string {
	build, _ := w.objects.LoadOrStore(fmt.Sprint(target, version), sync.OnceValue(func() string {
		path := filepath.Join(w.dir, fmt.Sprint("object", w.serial.Add(1)))
		testenv.Run(t, "clang-22", "-x", "cl", "-cl-no-stdinc", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2",
			fmt.Sprint("-mcode-object-version=", version), "-mcpu="+target, specimen.Sample("src/k.cl"), "-o", path)
		return specimen.Read(t, path)
	}))
	return build.(func() string)()
}

// library registers each bundle and its kernel with HIP, as clang's host code does.
func (w *workshop) library(t *testing.T, bundles ...string) string {
	path := filepath.Join(w.dir, fmt.Sprint("lib", w.serial.Add(1), ".so"))
	source := "void *__hipRegisterFatBinary(void *);\n" +
		"void __hipRegisterFunction(void *, void *, char *, char *, int, void *, void *, void *, void *, void *);\n" +
		"struct record { int magic, version; const void *bundle, *unused; };\n"
	for i, b := range bundles {
		source += strings.ReplaceAll(fmt.Sprintf(`
			asm(".pushsection .hip_fatbin,\"a\"\n.balign 4096\nbundle#: .incbin \"%s\"\n.popsection");
			extern const char bundle#[] __attribute__((visibility("hidden")));
			static struct record record# __attribute__((section(".hipFatBinSegment"))) = {0x48495046, 1, bundle#};
			static char kernel#;
			__attribute__((constructor)) static void init#(void) {
				__hipRegisterFunction(__hipRegisterFatBinary(&record#), &kernel#, "k", "k", -1, 0, 0, 0, 0, 0);
			}`, specimen.Write(t, fmt.Sprint(path, i), b)), "#", strconv.Itoa(i))
	}
	testenv.Run(t, "gcc", "-shared", "-fPIC", "-o", path, specimen.Write(t, path+".c", source))
	return path
}

// libraryFor builds a library with one plain bundle, as a compiler would by default.
func (w *workshop) libraryFor(t *testing.T, targets ...string) string {
	var entries []specimen.Entry
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		id := "hipv4-amdgcn-amd-amdhsa--" + target
		entries = append(entries, specimen.Entry{ID: id, Payload: w.object(t, target, 4)})
	}
	return w.library(t, specimen.BundleOf(entries...))
}

type draw struct{ *rand.Rand }

func pick[T any](d draw, from ...T) T { return from[d.IntN(len(from))] }

var families = [][]string{
	{"gfx900", "gfx902", "gfx904", "gfx906", "gfx90c"},
	{"gfx908", "gfx90a", "gfx942", "gfx950"},
	{"gfx803", "gfx900"},
	{"gfx1010", "gfx1011", "gfx1012", "gfx1013"},
	{"gfx1030", "gfx1031", "gfx1032", "gfx1035", "gfx1036"},
	{"gfx1030", "gfx1031", "gfx1036"},
	{"gfx1100", "gfx1101", "gfx1102", "gfx1103"},
	{"gfx1100", "gfx1150", "gfx1151", "gfx1152", "gfx1153"},
	{"gfx1200", "gfx1201"},
}

// machine returns the GPUs, and processors that code might be built for.
func (d draw) machine() (gpus, related []string) {
	xnack := pick(d, "-", "-", "+")
	for range pick(d, 1, 1, 2, 2, 3) {
		family := pick(d, families...)
		p, _ := isa.Lookup(pick(d, family...))
		if len(gpus) > 0 && d.IntN(5) == 0 {
			p, _ = isa.Lookup(strings.Split(gpus[0], ":")[0])
		}
		related = append(append(related, family...), p.Name, p.Name, p.Name, cmp.Or(p.Generic, p.Name))
		if p.HasSRAMECC() {
			p.Name += ":sramecc" + pick(d, "+", "+", "-")
		}
		if p.HasXNACK() {
			p.Name += ":xnack" + xnack
		}
		gpus = append(gpus, p.Name)
	}
	return gpus, related
}

func (d draw) environment(gpus, related []string) []string {
	version := func() string {
		v, ok := isa.VersionOf(pick(d, related...))
		if !ok || d.IntN(8) == 0 {
			return pick(d, "", "10.3", "gfx1030", "10.3.0 ", " 10.3.0", "10.3.9", "11.0.00")
		}
		return v.String()
	}
	mask := func() string {
		var tokens []string
		for range 1 + d.IntN(3) {
			n := d.IntN(len(gpus))
			index := strconv.Itoa(n)
			odd := []string{oracleUUID(n), fmt.Sprintf("GPU-0%d", n+1), " " + index, "0" + index, "7", "x"}
			tokens = append(tokens, pick(d, append(slices.Repeat([]string{index}, len(odd)), odd...)...))
		}
		all := strings.Join(tokens, ",")
		return pick(d, all, all, all, tokens[0], `"`+tokens[0]+`"`, "", `""`)
	}
	env := map[string]string{}
	for range pick(d, 0, 0, 1, 1, 2) {
		switch d.IntN(9) {
		case 0, 1:
			env["HSA_OVERRIDE_GFX_VERSION"] = version()
		case 2:
			env[fmt.Sprint("HSA_OVERRIDE_GFX_VERSION_", d.IntN(len(gpus)+1))] = version()
		case 3, 4, 5:
			env[pick(d, "ROCR", "HIP", "CUDA", "ROCR", "HIP")+"_VISIBLE_DEVICES"] = mask()
		case 6:
			// The oracle's mock grants any request for xnack, so ask only where a kernel would too.
			grants := !slices.ContainsFunc(gpus, func(g string) bool {
				return !slices.Contains([]string{"gfx90a", "gfx942", "gfx950"}, strings.Split(g, ":")[0])
			})
			env["HSA_XNACK"] = map[bool]string{true: pick(d, "0", "1", "1"), false: pick(d, "0", "on")}[grants]
		case 7:
			env["HSA_ENABLE_SRAMECC"] = pick(d, "0", "1", "")
		case 8:
			name := pick(d, "HIP_ENABLE_DEFERRED_LOADING", "HIP_USE_RUNTIME_UNBUNDLER", "HIP_FORCE_SPIRV_CODEOBJECT")
			env[name] = pick(d, "0", "1")
		}
	}
	return settings(env)
}

func settings(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

func (d draw) library(t *testing.T, w *workshop, related []string) (path, description string) {
	version := pick(d, 4, 4, 4, 5, 6)
	compression := pick(d, 0, 0, 0, 0, 2, 3)
	first, description := d.bundle(t, w, related, version, compression)
	if d.IntN(5) > 0 {
		return w.library(t, first), description
	}
	second, more := d.bundle(t, w, related, version, pick(d, compression, 0))
	return w.library(t, first, second), description + more
}

// bundle returns a bundle, and a description of it.
func (d draw) bundle(t *testing.T, w *workshop, related []string, version, compression int) (string, string) {
	description := ""
	var entries []specimen.Entry
	kind := pick(d, "hipv4", "hipv4", "hipv4", "hip")
	for range 1 + d.IntN(5) {
		p, _ := isa.Lookup(pick(d, related...))
		target, version := p.Name, version
		if p.HasSRAMECC() {
			target += pick(d, "", "", "", ":sramecc+", ":sramecc-")
		}
		if p.HasXNACK() {
			target += pick(d, "", "", ":xnack+", ":xnack-")
		}
		if isa.IsGeneric(p.Name) {
			version = 6
		}
		id := kind + "-amdgcn-amd-amdhsa--" + target
		if !slices.ContainsFunc(entries, func(e specimen.Entry) bool { return e.ID == id }) {
			entries = append(entries, specimen.Entry{ID: id, Payload: w.object(t, target, version)})
			description += " " + target
		}
	}
	bundle := specimen.BundleOf(entries...)
	if compression > 0 {
		bundle = specimen.Compress(bundle, compression, d.IntN(2) == 0)
	}
	return bundle, fmt.Sprintf("[%s v%d ccob%d%s]", kind, version, compression, description)
}

// letter shortens a row of the oracle's output to one of the letters of agrees, or to u for unknown.
func letter(row map[string]string) string {
	if row["verdict"] == "fails" && row["seen_as"] == "-" {
		return "d"
	}
	return row["verdict"][:1]
}

// ask returns the real runtime's answer for each file and GPU, as the letters of agrees.
func ask(t *testing.T, runtime string, gpus, env []string, files ...string) []string {
	args := []string{"ask", "--runtime", runtime}
	for _, gpu := range gpus {
		args = append(args, "--gpu", gpu)
	}
	for _, setting := range env {
		args = append(args, "--env", setting)
	}
	answers := make([]string, len(files))
	table := testenv.Oracle(t, append(args, files...)...)
	out := specimen.Write(t, filepath.Join(t.TempDir(), "answers"), table)
	for _, row := range testenv.Table(t, out) {
		answer := letter(row)
		if answer == "u" {
			t.Fatalf("the oracle could not be asked: %v", row)
		}
		if answer == "f" && strings.HasPrefix(row["error"], "SIG") {
			answer = "d"
		}
		answers[slices.Index(files, row["file"])] += answer
	}
	return answers
}

func setUpOracle(t *testing.T, runtimes ...string) *workshop {
	testenv.Integration(t)
	for _, runtime := range runtimes {
		testenv.Oracle(t, "setup", runtime)
	}
	return &workshop{dir: t.TempDir()}
}

func TestSteppingOnRealRuntimes(t *testing.T) {
	w := setUpOracle(t, "5.7+stepping", "6.3")
	library := w.libraryFor(t, "gfx1030")
	for runtime, want := range map[string]compat.Verdict{"5.7+stepping": compat.Loads, "6.3": compat.Fails} {
		stack := stackOf(specimen.Read(t, library), testenv.Must(software.ParseRuntime(runtime)))
		g := compat.Judge(oracleMachine("gfx1036"), stack).GPUs[0]
		testenv.Equal(t, runtime+" verdict", g.Verdict, want)
		testenv.Equal(t, runtime+" match", g.Components[0].Match, compat.Stepping)
		testenv.Equal(t, runtime+" itself", ask(t, runtime, []string{"gfx1036"}, nil, library)[0], string(want[:1]))
	}
}

// experiment is one library on one machine, under one real runtime.
type experiment struct {
	runtime     string
	gpus, env   []string
	file        string
	description string // of the file
}

func (e experiment) String() string {
	return fmt.Sprintf("%s on %v with %q under %s", e.description, e.gpus, e.env, e.runtime)
}

func (e experiment) check(t *testing.T) *compat.Report {
	stack := stackOf(specimen.Read(t, e.file), recorded[e.runtime], e.env...)
	return compat.Check(oracleMachine(strings.Join(e.gpus, ",")), stack)
}

type tally struct{ compared, loading, undecided, cures atomic.Int64 }

// TestAgainstRealRuntimes draws libraries, machines, runtimes and variables. GPU_AGENT_DRAWS and
// GPU_AGENT_SEED make it longer or different.
func TestAgainstRealRuntimes(t *testing.T) {
	const librariesEach = 4
	w := setUpOracle(t, liveRuntimes...)
	draws := testenv.Must(strconv.Atoi(cmp.Or(os.Getenv("GPU_AGENT_DRAWS"), "120")))
	seed := testenv.Must(strconv.ParseUint(cmp.Or(os.Getenv("GPU_AGENT_SEED"), "1"), 10, 64))
	var counts tally
	t.Cleanup(func() {
		t.Logf("%d verdicts compared, of which %d load; %d left unknown; %d pieces of advice applied",
			counts.compared.Load(), counts.loading.Load(), counts.undecided.Load(), counts.cures.Load())
	})
	for round := range draws / librariesEach {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			d := draw{rand.New(rand.NewPCG(seed, uint64(round)))}
			runtime := pick(d, liveRuntimes...)
			gpus, related := d.machine()
			env := d.environment(gpus, related)
			files := make([]string, librariesEach)
			descriptions := make([]string, librariesEach)
			for i := range files {
				files[i], descriptions[i] = d.library(t, w, related)
			}
			for i, answers := range ask(t, runtime, gpus, env, files...) {
				e := experiment{runtime: runtime, gpus: gpus, env: env, file: files[i], description: descriptions[i]}
				report := e.check(t)
				e.compareVerdicts(t, report, answers, &counts)
				e.tryAdvice(t, w, report, &counts)
			}
		})
	}
}

func (e experiment) compareVerdicts(t *testing.T, report *compat.Report, answers string, counts *tally) {
	for i, g := range report.GPUs {
		why := fmt.Sprint(g.Findings)
		byHeap := strings.Contains(why, "aborts when ROCr offers a GPU")
		byHashOrder := strings.Contains(why, "two GPUs that differ in sramecc")
		if g.Verdict == compat.Unknown && (byHeap || byHashOrder) {
			counts.undecided.Add(1)
			continue
		}
		counts.compared.Add(1)
		if answers[i] == 'l' {
			counts.loading.Add(1)
		}
		if !agrees(g, answers[i]) {
			t.Errorf("%s: the runtime says %s; for GPU %d we say %s: %v", e, answers, i+1, g.Verdict, g.Findings)
		}
	}
}

func (e experiment) tryAdvice(t *testing.T, w *workshop, report *compat.Report, counts *tally) {
	for _, advice := range report.Advice {
		cured, ok := e.follow(t, w, advice)
		if !ok {
			continue
		}
		counts.cures.Add(1)
		after := ask(t, cured.runtime, cured.gpus, cured.env, cured.file)[0]
		if !strings.Contains(after, "l") || strings.ContainsAny(after, "fd") {
			t.Errorf("%s: after %q %v the runtime says %s", e, advice.Summary, advice.Commands(), after)
		}
	}
}

// follow returns the experiment with advice applied, or false if there is nothing to try.
func (e experiment) follow(t *testing.T, w *workshop, advice compat.Advice) (experiment, bool) {
	if strings.Contains(advice.Summary, "nstall a build") { // the same as the rebuild that follows it
		return e, false
	}
	for _, untestable := range []string{"No one variable", "Keep the", "Change the masks", "then loads is not known"} {
		if strings.Contains(advice.Summary, untestable) {
			return e, false
		}
	}
	if _, rest, ok := strings.Cut(advice.Summary, "on ROCm "); ok {
		e.runtime = strings.TrimRight(strings.Fields(rest)[0], ".,")
	}
	if !slices.Contains(liveRuntimes, e.runtime) {
		return e, false
	}
	env := software.ParseEnv(e.env)
	for name, value := range advice.Env {
		if value == nil {
			delete(env, name)
		} else {
			env[name] = *value
		}
	}
	e.env = settings(env)
	if _, rest, ok := strings.Cut(advice.Summary, "--offload-arch="); ok {
		targets := strings.Split(strings.TrimRight(strings.Fields(rest)[0], ".,"), ",")
		e.file = w.libraryFor(t, append(targets, e.coveredProcessors(t)...)...)
	}
	return e, true
}

// coveredProcessors returns the processors that the library has code for, which a rebuild keeps.
func (e experiment) coveredProcessors(t *testing.T) []string {
	var processors []string
	for _, g := range e.check(t).GPUs {
		c := g.Components[0]
		hasCode := c.Verdict.OK() || slices.Contains(codes(g.Findings), "other-gpu-lacks-code")
		if c.Match != compat.None && hasCode {
			processors = append(processors, cmp.Or(g.SeenAs, g.Target).Processor)
		}
	}
	return processors
}
