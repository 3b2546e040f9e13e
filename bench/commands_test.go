package bench

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const (
	lib     = "/usr/lib/x86_64-linux-gnu/"
	readobj = "llvm-readobj-22 --offloading "
)

func rocSPARSE(b *testing.B) string {
	return testenv.Corpus(b, "debian12") + lib + "librocsparse.so.0.1"
}

// readobjOver is the peer for a tree: LLVM's reader over its ELF files and bundles, on all cores.
// It stops at a bundle that is no ELF file, so each file gets a run of its own.
func readobjOver(dir string) string {
	return fmt.Sprintf(`sh -c 'find %s -type f \( -name "*.so*" -o -name "*.co" -o -name "*.hsaco" \) | xargs -P $(nproc) -n 1 llvm-readobj-22 -h --offloading; true'`, dir)
}

func against(t timer, what, args, peer, command string) {
	ours := testenv.Program(t.b) + " " + args
	m := t.medians(ours, command)
	row(what, m[0], mib(peak(t.b, ours)), peer, m[1], ratio(m[1], m[0]))
}

var peerColumns = []string{"Task", "gpu-agent", "Peak memory", "Peer", "Its time", "Faster by"}

func BenchmarkPeers(b *testing.B) {
	warm, sparse, sid := timer{b: b}, rocSPARSE(b), testenv.Corpus(b, "sid")
	hipcc := debian(b, "hipcc") + "/root/usr/bin/"
	compressed, untuned := recompress(b, sparse), debian(b, "librocrand1", "libhiprand1", "librocm-smi64-1", "libhiprtc-builtins5")+"/root"
	header("Beside peers", peerColumns...)
	against(timer{b: b, sys: mkhost(b, "mi300x:8") + "/sys"}, "`list`, 8 GPUs", "list", "offload-arch", "offload-arch-22")
	against(timer{b: b, sys: mkhost(b, "mi300x:8", "--partition", "cpx") + "/sys"}, "`list`, 64 devices", "list", "offload-arch", "offload-arch-22")
	against(warm, "`scan`, a 115 kB library", "scan "+specimen.Sample("libplain22.so"), "llvm-readobj", readobj+specimen.Sample("libplain22.so"))
	against(warm, "`scan` rocSPARSE, 1.3 GB", "scan "+sparse, "llvm-readobj", readobj+sparse)
	against(warm, "`scan` rocSPARSE", "scan "+sparse, "roc-obj-ls", "perl "+hipcc+"roc-obj-ls "+sparse)
	against(warm, "`check` rocSPARSE", "check --gpu gfx1030 "+sparse, "llvm-readobj", readobj+sparse)
	against(warm, "`check` rocSPARSE, compressed", "check --gpu gfx1030 "+compressed, "llvm-readobj", readobj+compressed)
	against(warm, "`check` the `sid` set, 5 GB", "check --gpu gfx1100 --root "+sid, "llvm-readobj", readobjOver(sid))
	batched := strings.NewReplacer(` -o -name "*.co"`, "", "-n 1 ", "-n 64 ").Replace(readobjOver(sid))
	against(warm, "`check` the `sid` set", "check --gpu gfx1100 --root "+sid, "llvm-readobj in batches, less the `.co` files", batched)
	against(warm, "`check` four other Debian packages", "check --gpu gfx1030 --runtime 5.2 "+untuned, "llvm-readobj", readobjOver(untuned))
	against(cold(b), "`check` rocSPARSE, cold", "check --gpu gfx1030 "+sparse, "llvm-readobj", readobj+sparse)
	against(cold(b), "`check` the `sid` set, cold", "check --gpu gfx1100 --root "+sid, "llvm-readobj", readobjOver(sid))

	trace := filepath.Join(b.TempDir(), "trace")
	out := testenv.Run(b, "strace", "-ff", "-e", "trace=pread64", "-o", trace, testenv.Program(b), "scan", sparse)
	total := 0
	for _, m := range regexp.MustCompile(`(?m)= (\d+)$`).FindAllStringSubmatch(testenv.Run(b, "sh", "-c", `cat "$0".*`, trace), -1) {
		total += testenv.Must(strconv.Atoi(m[1]))
	}
	if strings.Count(out, "  111 ") != 7 {
		b.Fatalf("not 7 targets in each of 111 bundles:\n%s", out)
	}
	fmt.Printf("\n`scan` finds rocSPARSE's 777 objects in 111 bundles by reading %.2f%% of the file. The stripped binary has %.1f MB.\n",
		100*float64(total)/float64(testenv.Must(os.Stat(sparse)).Size()), float64(testenv.Must(os.Stat(testenv.Program(b))).Size())/1e6)
}

// recompress returns a library with the same bundles, each compressed by LLVM's own bundler.
func recompress(b *testing.B, path string) string {
	f := testenv.Must(elf.Open(path))
	defer f.Close()
	dir, le := b.TempDir(), binary.LittleEndian
	var bundles []string
	for data := testenv.Must(f.Section(".hip_fatbin").Data()); len(data) > 4096; {
		args, at, end := []string{"--type=o", "--bundle-align=4096", "--compress", "--output=" + dir + "/out"}, uint64(32), uint64(0)
		var ids []string
		for i := range le.Uint64(data[24:]) {
			off, size, n := le.Uint64(data[at:]), le.Uint64(data[at+8:]), le.Uint64(data[at+16:])
			ids = append(ids, regexp.MustCompile(`^host.*`).ReplaceAllString(string(data[at+24:][:n]), "host-x86_64-unknown-linux-gnu-"))
			args = append(args, "--input="+specimen.Write(b, fmt.Sprint(dir, "/", i), data[off:][:size]))
			at, end = at+24+n, max(end, off+size)
		}
		testenv.Run(b, "clang-offload-bundler-22", append(args, "--targets="+strings.Join(ids, ","))...)
		bundles, data = append(bundles, specimen.Read(b, dir+"/out")), data[min(uint64(len(data)), (end+4096)&^4095):]
	}
	testenv.Equal(b, "bundles", len(bundles), 111)
	return specimen.Write(b, dir+"/librocsparse.so", specimen.Library{Bundles: bundles}.String())
}

func BenchmarkArchives(b *testing.B) {
	sid, dir := testenv.Corpus(b, "sid"), b.TempDir()
	testenv.Run(b, "sh", "-ec", `umoci init --layout $1/oci; umoci new --image $1/oci:x; umoci insert --image $1/oci:x $0 /
		cd $2; zip -q -y -r $1/x.whl usr`, sid, dir, testenv.Corpus(b, "debian13"))
	layer := strings.TrimSpace(testenv.Run(b, "sh", "-c", "ls -S $0/oci/blobs/sha256/* | head -n 1", dir))
	deb := testenv.Must(filepath.Glob(debian(b, "librocsparse0") + "/*.deb"))[0]
	t := timer{b: b, prepare: fmt.Sprintf("sh -c 'rm -rf %s/out; mkdir %[1]s/out'", dir)}
	then := func(unpack string) string {
		return strings.Replace(readobjOver(dir+"/out"), "'find", "'"+unpack+"; find", 1)
	}
	header("Archives, beside unpacking them and running llvm-readobj", peerColumns...)
	against(t, "`check` an image of the `sid` set", "check --gpu gfx1100 "+dir+"/oci", "tar", then("tar -C "+dir+"/out -xzf "+layer))
	against(t, "`check` a wheel of the `debian13` set", "check --gpu gfx1100 --runtime 5.7 "+dir+"/x.whl", "unzip", then("unzip -q -d "+dir+"/out "+dir+"/x.whl"))
	against(t, "`check` rocSPARSE's .deb (xz)", "check --gpu gfx1030 "+deb, "dpkg-deb", then("dpkg-deb -x "+deb+" "+dir+"/out"))
}

// ordinary returns a folder with n files that hold no GPU code, and one library that does.
func ordinary(b *testing.B, n int) string {
	dir := specimen.Tree{"libk.so": specimen.Lib("", "gfx942")}.Dir(b)
	for i := range n {
		sub := fmt.Sprintf("%s/%d/%d", dir, i/5000, i/50%100)
		if err := os.MkdirAll(sub, 0o755); err != nil || os.WriteFile(fmt.Sprint(sub, "/module", i, ".py"), []byte("import os\n"), 0o600) != nil {
			b.Fatal("cannot write files", err)
		}
	}
	return dir
}

func BenchmarkGrowth(b *testing.B) {
	sid := testenv.Corpus(b, "sid")
	machine := func(n int) string { return specimen.Folder(b, specimen.Machine(specimen.MI210.Times(n)...)) }
	libraries := func(n int, target string) string {
		files := specimen.Tree{}
		for i := range n {
			files[fmt.Sprint("lib", i, ".so")] = specimen.Lib("", "gfx90a", target)
		}
		return files.Dir(b)
	}
	snapshots := func(n int) (flags string) {
		names := []string{"mi300x-x8", "mi210", "rx6700xt", "raphael-rx7900xtx", "mi300x-x8-hidden"}
		for i := range n {
			flags += " --host " + specimen.Fixture(names[i%len(names)])[len(testenv.Repo())+1:]
		}
		return flags
	}
	b.Chdir(testenv.Repo())
	header("Small, usual and ten times that", "Task", "Sizes", "Small", "Usual", "Ten times", "Ten times, cold", "Time grows", "Memory grows")
	for _, c := range []struct {
		what string
		size int
		args func(n int) string
	}{
		{"`list`, GPUs", 8, func(n int) string { return "list --host " + machine(n) }},
		{"`labels`, GPUs", 8, func(n int) string { return "labels --amd-labels --host " + machine(n) }},
		{"`snapshot`, GPUs", 8, func(n int) string { return "snapshot --host " + machine(n) }},
		{"`scan`, bundles", 1000, func(n int) string {
			return "scan " + specimen.Write(b, b.TempDir()+"/lib.so", specimen.Library{Bundles: strings.Split(strings.Repeat(specimen.Bundle("gfx90a", "gfx942")+"\xfe\xfe", n), "\xfe\xfe")[:n]}.String())
		}},
		{"`check`, ordinary files", 50000, func(n int) string { return "check --gpu gfx942 " + ordinary(b, n) }},
		{"`check`, libraries", 500, func(n int) string { return "check --gpu gfx1031 " + libraries(n, "gfx1030") }},
		{"`placement`, libraries", 500, func(n int) string { return "placement " + libraries(n, "gfx1030") }},
		{"`diff`, libraries", 500, func(n int) string { return "diff " + libraries(n, "gfx1030") + " " + libraries(n, "gfx1100") }},
		{"`check` the `sid` set, snapshots", 200, func(n int) string { return "check --root " + sid + snapshots(n) }},
	} {
		commands := []string{testenv.Program(b) + " " + c.args(1), testenv.Program(b) + " " + c.args(c.size), testenv.Program(b) + " " + c.args(10*c.size)}
		m := timer{b: b}.medians(commands...)
		row(c.what, fmt.Sprintf("1, %d, %d", c.size, 10*c.size), m[0], m[1], m[2], cold(b).medians(commands[2])[0], ratio(m[2], m[1]), times(peak(b, commands[2]), peak(b, commands[1])))
	}
}

func BenchmarkFleet(b *testing.B) {
	sid, c := testenv.Corpus(b, "sid"), testenv.StartCluster(b)
	var kinds []map[string]string
	for _, name := range []string{"mi300x-x8", "mi300x-x8-cpx", "mi210", "rx6700xt", "raphael-rx7900xtx", "mi300x-x8-hidden", "renoir"} {
		out, _ := exec.CommandContext(b.Context(), testenv.Program(b), "labels", "--host", specimen.Fixture(name)).Output()
		kinds = append(kinds, map[string]string{})
		for line := range strings.FieldsSeq(string(out)) {
			key, value, _ := strings.Cut(line, "=")
			kinds[len(kinds)-1][key] = value
		}
	}
	header("A cluster against the `sid` set", "Nodes", "`check`", "Peak memory", "`check -o json`", "Peak memory", "`placement`", "`kubectl get nodes -o name`")
	added := 0
	for _, nodes := range []int{500, 5000} {
		for ; added < nodes; added++ {
			c.AddNode(fmt.Sprint("node-", added), 8, kinds[added%len(kinds)])
		}
		flags := " --cluster --kubeconfig " + c.Kubeconfig + " " + sid
		check, asJSON := testenv.Program(b)+" check"+flags, testenv.Program(b)+" check -o json"+flags
		m := timer{b: b}.medians(check, asJSON, testenv.Program(b)+" placement"+flags, "kubectl get nodes -o name --cache-dir "+testenv.Scratch+" --kubeconfig "+c.Kubeconfig)
		row(nodes, m[0], mib(peak(b, check)), m[1], mib(peak(b, asJSON)), m[2], m[3])
	}
}
