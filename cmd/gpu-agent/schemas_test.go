package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
)

// sweep validates many outputs, and remembers which members they had.
type sweep struct {
	*testing.T
	checker schematest.Checker
}

// ask validates a command's JSON, whatever its verdict.
func (s *sweep) ask(args ...string) {
	s.Helper()
	args = append(args, "-o", "json")
	got := runHere(s, args...)
	if got.Out == "" {
		s.Errorf("gpu-agent %q prints nothing: %+v", args, got)
	}
	if err := s.checker.Output(args, got.Out); err != nil {
		s.Error(err)
	}
}

func TestOutputsFitTheirSchemasAndHaveEveryMember(t *testing.T) {
	s := &sweep{T: t}
	s.snapshots()
	s.samples()
	s.processors()
	s.installations()
	s.packagedRuntime()
	s.largeBundle()
	s.troubledSoftware()
	s.troubledMachine()
	s.cluster()
	s.status()
	testenv.Equal(t, "members that no output had", s.checker.Unseen(), nil)
}

func (s *sweep) snapshots() {
	for _, snapshot := range testenv.Must(filepath.Glob(specimen.Fixture("*"))) {
		s.ask("list", "--host", snapshot)
		s.ask("labels", "--amd-labels", "--host", snapshot)
		s.ask("health", "--host", snapshot)
		s.ask("check", "--host", snapshot, specimen.Sample("libplain22.so"))
	}
}

func (s *sweep) samples() {
	plain := specimen.Sample("libplain22.so")
	for _, sample := range testenv.Must(filepath.Glob(specimen.Sample("*"))) {
		s.ask("scan", sample)
		s.ask("scan", "--deep", sample)
		s.ask("check", "--gpu", "gfx90a", "--gpu", "gfx1100,gfx1036", sample)
	}
	s.ask("diff", "--gpu", "gfx1030", "--runtime", "6.4", specimen.Sample("libplain15_v4.so"), plain)
	s.ask("check", "--gpu", "gfx1101", "--env", "HSA_OVERRIDE_GFX_VERSION=11.0.0", plain)
	s.ask("check", "--gpu", "gfx1101", "--runtime", "5.7+stepping", plain)
	s.ask("placement", plain)
	s.ask("placement", "--one-kind", "--job-label", "job-name=train", plain)
	s.ask("placement", "--device-class", "plain", plain)
}

func (s *sweep) processors() {
	for _, processor := range isa.Processors() {
		if !isa.IsGeneric(processor.Name) && processor.Name != isa.SPIRV {
			s.ask("list", "--gpu", processor.Name)
		}
	}
}

func (s *sweep) installations() {
	extra := specimen.Tree{"opt/rocm/lib/librccl.so.1": specimen.Lib("libamdhip64.so.6", "gfx942")}
	rocm := specimen.ROCm("opt/rocm/lib", "6.4", "gfx90a")
	root := rocm.With(extra).With(specimen.ROCm("opt/rocm-5.7.1/lib", "5.7", "gfx906")).Dir(s)
	s.ask("scan", "--root", root)
	s.ask("check", "--gpu", "gfx90a", "--env", "HSA_XNACK=1", "--root", root)
	s.ask("diff", root+"/opt/rocm", rocm.Dir(s))
	s.ask("check", "--gpu", "gfx90a", specimen.Write(s, s.TempDir()+"/rocm.deb", rocm.Deb("rocm", "6.4.0")))
}

// packagedRuntime has files that tell more of a runtime than its release does.
func (s *sweep) packagedRuntime() {
	const lib = "usr/lib/x86_64-linux-gnu"
	root := specimen.ROCm(lib, "5.7", "gfx90a").With(specimen.Tree{
		"var/lib/dpkg/status":       "Package: libamd-comgr2\nStatus: install ok installed\nVersion: 5.7.1-1\n",
		lib + "/librocm_kpack.so.0": specimen.Lib(""),
		"site-packages/app/libk.so": specimen.Lib("libamdhip64.so.5", "gfx90a"),
	}).Dir(s)
	s.ask("check", "--gpu", "gfx90a", "--root", root, "/site-packages")
}

// largeBundle is a compressed one, of which only the start is read.
func (s *sweep) largeBundle() {
	noise := make([]byte, 4<<20)
	testenv.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	bundle := specimen.BundleOf(
		specimen.Entry{ID: "hipv4-amdgcn-amd-amdhsa--gfx90a", Payload: specimen.Object("gfx90a") + string(noise)},
		specimen.Entry{ID: "hipv4-amdgcn-amd-amdhsa--gfx942", Payload: specimen.Object("gfx942")})
	library := specimen.Library{Bundles: []string{specimen.Compress(bundle, 3, true)}}
	s.ask("scan", specimen.Write(s, s.TempDir()+"/libk.so", library.String()))
}

func (s *sweep) troubledSoftware() {
	library := specimen.Lib("", "gfx90a")
	good := specimen.Tree{"libk.so": library}.Dir(s)
	damaged := specimen.Tree{"libk.so": library, "libcut.so": library[:4500], "libgone.so": "-> nowhere"}.Dir(s)
	s.ask("scan", damaged)
	s.ask("diff", good, damaged)
	s.ask("diff", good, specimen.Tree{"libk.so": library[:4500]}.Dir(s))
}

// troubledMachine has what no snapshot holds: a process, and files that cannot be understood.
func (s *sweep) troubledMachine() {
	host := specimen.Folder(s, specimen.Machine(specimen.MI210))
	specimen.Tree{
		"sys/module/amdgpu/version":     "6.12.12\n",
		specimen.Procs + "/9/vram_7001": "4096\n",
		"proc/9/comm":                   "train\n",
		"proc/9/cgroup":                 "0::/system.slice/train.service\n",
	}.In(s, host)
	s.ask("list", "--processes", "--host", host)

	specimen.Write(s, host+"/"+specimen.DeviceDir(0)+"/ras/umc_err_count", "ue: 3\n")
	s.ask("health", "--host", host)
	s.ask("health", "--host", host, "--state-dir", specimen.Tree{"health.json": "{"}.Dir(s))

	specimen.Write(s, host+"/"+specimen.Topology+"/nodes/1/properties", "?\n")
	s.ask("list", "--host", host)
}

func (s *sweep) cluster() {
	const nodes = `{"kind": "NodeList", "apiVersion": "v1", "items": [{
		"metadata": {"name": "hung", "labels": {"gpu-agent/state": "ready", "gpu-agent/target": "gfx90a"}},
		"status": {"conditions": [{
			"type": "AMDGPUHealthy", "status": "False", "reason": "sensor-hang", "message": "1 of 1 unhealthy",
			"lastHeartbeatTime": "2999-01-01T00:00:00Z", "lastTransitionTime": "2020-01-01T00:00:00Z"
		}]}
	}]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, nodes)
	}))
	defer server.Close()
	const kubeconfig = `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`
	path := specimen.Write(s, s.TempDir()+"/kubeconfig", fmt.Sprintf(kubeconfig, server.URL))
	s.ask("check", "--cluster", "--kubeconfig", path, specimen.Sample("libplain22.so"))
}

func TestEnumsAgreeWithTheCode(t *testing.T) {
	const (
		common = "common.schema.json#/$defs/"
		owner  = "list.schema.json#/$defs/process/properties/owner/"
	)
	testenv.Equal(t, "enums", schematest.Enums(), map[string][]string{
		common + "verdict":                               constantsOf("compat", "Verdict"),
		common + "component_report/properties/match":     constantsOf("compat", "Match"),
		common + "gpu/properties/state":                  constantsOf("topology", "State"),
		common + "health_status":                         constantsOf("internal/health", "Status"),
		common + "artifact/properties/digest_of":         constantsOf("software", "DigestSubject"),
		common + "feature":                               {isa.Off.String(), isa.On.String()},
		owner + "properties/kind":                        constantsOf("internal/telemetry", "OwnerKind"),
		"scan.schema.json#/$defs/file/properties/format": constantsOf("codeobj", "Format"),

		"diff.schema.json#/$defs/component/properties/status": constantsOf("internal/fleet", "Status"),
	})
}

// constantsOf returns the sorted values of a package's constants that have a type of string.
func constantsOf(folder, typeName string) []string {
	var values []string
	collect := func(node ast.Node) bool {
		spec, isValue := node.(*ast.ValueSpec)
		if !isValue || fmt.Sprint(spec.Type) != typeName || len(spec.Values) != 1 {
			return true
		}
		if literal, isLiteral := spec.Values[0].(*ast.BasicLit); isLiteral {
			values = append(values, testenv.Must(strconv.Unquote(literal.Value)))
		}
		return true
	}
	for _, path := range testenv.Must(filepath.Glob(testenv.Repo(folder, "*.go"))) {
		if !strings.HasSuffix(path, "_test.go") {
			ast.Inspect(testenv.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0)), collect)
		}
	}
	slices.Sort(values)
	return values
}

func TestEveryCommandWithJSONHasASchema(t *testing.T) {
	for _, command := range newRootCommand(&console{}).Commands() {
		flag := command.Flag("output")
		if flag == nil || !strings.Contains(flag.Usage, formatJSON) {
			continue
		}
		if len(testenv.Must(filepath.Glob(testenv.Repo("schemas", command.Name()+"*.schema.json")))) == 0 {
			t.Errorf("%s has no schema", command.Name())
		}
	}
}
