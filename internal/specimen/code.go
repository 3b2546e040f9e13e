package specimen

import (
	"bytes"
	"compress/zlib"
	"crypto/md5" //nolint:gosec // the format's own checksum
	"debug/elf"
	"encoding/binary"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/gpu-agent/gpu-agent/isa"
)

var le = binary.LittleEndian

var template = sync.OnceValue(func() []byte {
	data, err := os.ReadFile(Sample("v4_gfx1100.hsaco"))
	must(err)
	return data
})

// Object returns a real code object with its header changed to a target: version 4, or 6 for a
// generic target.
func Object(target string) string {
	t, err := isa.ParseTarget(target)
	must(err)
	p, _ := isa.Lookup(t.Processor)
	data, flags := bytes.Clone(template()), uint32(p.Mach)
	if p.HasXNACK() {
		flags |= uint32(t.XNACK+1) << 8
	}
	if p.HasSRAMECC() {
		flags |= uint32(t.SRAMECC+1) << 10
	}
	if isa.IsGeneric(p.Name) {
		data[8], flags = 4, flags|1<<24
	}
	le.PutUint32(data[48:], flags)
	return string(data)
}

// Entry is an entry of a bundle.
type Entry struct{ ID, Payload string }

// Bundle returns a plain bundle with an object for each target.
func Bundle(targets ...string) string {
	entries := make([]Entry, len(targets))
	for i, target := range targets {
		entries[i] = Entry{"hipv4-amdgcn-amd-amdhsa--" + target, Object(target)}
	}
	return BundleOf(entries...)
}

func pad(data []byte, to int) []byte { return append(data, make([]byte, (to-len(data)%to)%to)...) }

// BundleOf returns a plain bundle with a host entry and the given ones.
func BundleOf(entries ...Entry) string {
	entries = append([]Entry{{ID: "host-x86_64-unknown-linux-gnu-"}}, entries...)
	table := le.AppendUint64([]byte("__CLANG_OFFLOAD_BUNDLE__"), uint64(len(entries)))
	start := len(table)
	for _, e := range entries {
		start += 24 + len(e.ID)
	}
	start = (start + 4095) &^ 4095
	var payloads []byte
	for _, e := range entries {
		payloads = pad(payloads, 4096)
		for _, n := range []int{start + len(payloads), len(e.Payload), len(e.ID)} {
			table = le.AppendUint64(table, uint64(n))
		}
		table, payloads = append(table, e.ID...), append(payloads, e.Payload...)
	}
	return string(append(pad(table, 4096), payloads...))
}

// Compress returns a compressed bundle of header version 2 or 3.
func Compress(bundle string, version int, useZstd bool) string {
	var stream bytes.Buffer
	method := 0
	if useZstd {
		encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(128<<20), zstd.WithEncoderConcurrency(1))
		must(err)
		method = 1
		stream.Write(encoder.EncodeAll([]byte(bundle), nil))
	} else {
		w := zlib.NewWriter(&stream)
		_, err := w.Write([]byte(bundle))
		must(err)
		must(w.Close())
	}
	head := le.AppendUint16(le.AppendUint16([]byte("CCOB"), uint16(version)), uint16(method))
	if version == 2 {
		head = le.AppendUint32(le.AppendUint32(head, uint32(24+stream.Len())), uint32(len(bundle)))
	} else {
		head = le.AppendUint64(le.AppendUint64(head, uint64(32+stream.Len())), uint64(len(bundle)))
	}
	sum := md5.Sum([]byte(bundle)) //nolint:gosec // as above
	return string(head) + string(sum[:8]) + stream.String()
}

// Library is a shared library with no host code.
type Library struct {
	Soname, RPath, RunPath string
	Needed                 string // separated by spaces
	Bundles                []string
	Machine                elf.Machine // by default x86-64
}

// Lib returns a library with one bundle for the targets, or none if there are none.
func Lib(needed string, targets ...string) string {
	l := Library{Needed: needed}
	if len(targets) > 0 {
		l.Bundles = []string{Bundle(targets...)}
	}
	return l.String()
}

func encode(values ...any) []byte {
	var data []byte
	for _, v := range values {
		var err error
		data, err = binary.Append(data, le, v)
		must(err)
	}
	return data
}

// String returns the file.
func (l Library) String() string {
	const stringsAt = 256
	text, dynamic := []byte{0}, []elf.Dyn64{{Tag: int64(elf.DT_STRTAB), Val: stringsAt}}
	add := func(tag elf.DynTag, values ...string) {
		for _, value := range values {
			if value != "" {
				dynamic, text = append(dynamic, elf.Dyn64{Tag: int64(tag), Val: uint64(len(text))}), append(text, value+"\x00"...)
			}
		}
	}
	add(elf.DT_NEEDED, strings.Fields(l.Needed)...)
	add(elf.DT_SONAME, l.Soname)
	add(elf.DT_RPATH, l.RPath)
	add(elf.DT_RUNPATH, l.RunPath)
	data := pad(append(make([]byte, stringsAt), text...), 8)
	dynamicAt, table := uint64(len(data)), encode(append(dynamic, elf.Dyn64{}))
	data = append(data, table...)
	const names = "\x00.shstrtab\x00.hip_fatbin\x00"
	sections := []elf.Section64{{}, {Name: 1, Type: uint32(elf.SHT_STRTAB), Off: uint64(len(data)), Size: uint64(len(names))}}
	data = append(data, names...)
	if l.Bundles != nil {
		start := len(pad(data, 4096))
		for _, b := range l.Bundles {
			data = append(pad(data, 4096), b...)
		}
		sections = append(sections, elf.Section64{Name: 11, Type: uint32(elf.SHT_PROGBITS), Off: uint64(start), Size: uint64(len(data) - start)})
	}
	data = pad(data, 8)
	if l.Machine == 0 {
		l.Machine = elf.EM_X86_64
	}
	copy(data, encode(elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_DYN), Machine: uint16(l.Machine), Version: 1,
		Phoff: 64, Shoff: uint64(len(data)), Ehsize: 64, Phentsize: 56, Phnum: 2, Shentsize: 64, Shnum: uint16(len(sections)), Shstrndx: 1,
	}, []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R), Filesz: uint64(len(data)), Memsz: uint64(len(data))},
		{Type: uint32(elf.PT_DYNAMIC), Off: dynamicAt, Vaddr: dynamicAt, Filesz: uint64(len(table))},
	}))
	return string(append(data, encode(sections)...))
}

// ROCm returns an installation in a library folder: a runtime of HIP 5.7, 6.3, 6.4 or 7.2, and a
// rocBLAS with code and Tensile data for the targets.
func ROCm(lib, release string, targets ...string) Tree {
	hip := "libamdhip64.so." + release[:1]
	rocr := map[string]string{"5.7": "11", "6.3": "14", "6.4": "15", "7.2": "18"}[release]
	comgr := map[string]string{"5.7": "2.5", "6.3": "2.8", "6.4": "3.0", "7.2": "3.0"}[release]
	tree := Tree{}
	for _, l := range []struct{ soname, file, needed string }{
		{hip, "libamdhip64.so." + release + ".1", "libhsa-runtime64.so.1"},
		{"libhsa-runtime64.so.1", "libhsa-runtime64.so.1." + rocr + ".0", ""},
		{"libamd_comgr.so." + comgr[:1], "libamd_comgr.so." + comgr + ".0", ""},
	} {
		tree[lib+"/"+l.file] = Library{Soname: l.soname, Needed: l.needed, RunPath: "$ORIGIN"}.String()
		tree[lib+"/"+l.soname] = "-> " + l.file
	}
	if len(targets) > 0 {
		tree[lib+"/librocblas.so.4.4"] = Library{Soname: "librocblas.so.4", Needed: hip, RunPath: "$ORIGIN", Bundles: []string{Bundle(targets...)}}.String()
		tree[lib+"/librocblas.so.4"] = "-> librocblas.so.4.4"
	}
	return tree.With(Tensile(lib+"/rocblas/library", targets...))
}

// Tensile returns the data files of a lazily loading library for the processors.
func Tensile(dir string, processors ...string) Tree {
	tree := Tree{}
	for _, p := range processors {
		tree[dir+"/TensileLibrary_lazy_"+p+".dat"] = "\x80"
		tree[dir+"/TensileLibrary_Type_SS_"+p+".dat"] = "\x80"
		tree[dir+"/TensileLibrary_Type_SS_"+p+".co"] = Object(p)
		tree[dir+"/Kernels.so-000-"+p+".hsaco"] = Object(p)
	}
	return tree
}

// With returns the files of both trees. An empty value in the other removes a file.
func (tree Tree) With(other Tree) Tree {
	all := Tree{}
	for _, t := range []Tree{tree, other} {
		for name, data := range t {
			if all[name] = data; data == "" {
				delete(all, name)
			}
		}
	}
	return all
}
