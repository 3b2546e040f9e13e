# shellcheck shell=bash
# What the cases share. Each runs in an empty folder. The libraries made here are tiny stand-ins with a real one's name and links.
set -eu
CASE=${1##*/} S=$SHARED/testdata/code CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-agent/cases
mkdir -p "$CACHE"
W=$(realpath "$(mktemp -d)"); chmod 755 "$W"; trap 'rm -rf "$W"' EXIT; cd "$W"
GOOD=$S/libplain22.so BAD=$S/libplain15_v4.so MI300=(--runtime 7.2 --gpu gfx942) # GOOD loads there, and BAD does not

# holds WHAT COMMAND... counts as right if the command succeeds.
holds() { if "${@:2}"; then echo ok; else echo "WRONG $CASE: $1"; fi; }
# want 'VERDICT|VERDICT' ARGS... runs check. A wrong call is "refused". AS prefixes the command. The report stays in $REPORT.
want() {
	local got status=0
	REPORT=$(${AS:-} "$GA" check -o json "${@:2}" 2>&1) || status=$?
	got=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["verdict"])' <<<"$REPORT" 2>/dev/null) || got="exit $status"
	[[ $got != 'exit 2' || $REPORT == *goroutine* ]] || got=refused
	holds "got $got, want $1: check ${*:2}" grep -qxE "$1" <<<"$got"
	[ -z "${V:-}" ] || ${AS:-} "$GA" check "${@:2}" 2>&1 | sed 's/^/    | /'
}
# names TEXT: the last report mentions it.
names() { holds "the report does not name $1" grep -qi -- "$1" <<<"$REPORT"; }
# whole ROOT makes a folder a complete system, by giving it the C library.
whole() {
	mkdir -p "$1"/{etc,lib64,usr/lib/x86_64-linux-gnu}; echo ID=debian > "$1/etc/os-release"
	cp -L /lib64/ld-linux-x86-64.so.2 "$1/lib64/"
	cp -L /lib/x86_64-linux-gnu/{libc.so.6,ld-linux-x86-64.so.2} "$1/usr/lib/x86_64-linux-gnu/"
}
# program FILE [+NEEDED | linker flag]... writes a program.
program() {
	local out=$1 args=() a; shift
	for a; do if [[ $a == +* ]]; then so "$W/.need" x "$a"; args+=("$CACHE/need-${a#+}"); else args+=("$a"); fi; done
	mkdir -p "$(dirname "$out")"
	echo 'int main(void) { return 0; }' | gcc -x c - -x none -Wl,--no-as-needed,--allow-shlib-undefined "${args[@]}" -o "$out" 2>/dev/null
}
# obj KERNEL TARGET... prints the path of a host object with one bundle. HIPFLAGS adds flags.
obj() {
	local k=$1 out; shift
	out=$CACHE/$k-$(echo "$* ${HIPFLAGS:-}" | md5sum | cut -c1-8).o
	[ -f "$out" ] || { printf '%s\n' 'struct dim3 { unsigned x, y, z; };' \
		'extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);' \
		"extern \"C\" __attribute__((global)) void $k(int *p) { *p = 1; }" > "$CACHE/$k.hip"
		clang++-22 -x hip -nogpulib -nogpuinc -O1 -fPIC --no-offload-new-driver -cuid="$k" ${HIPFLAGS:-} "${@/#/--offload-arch=}" -c "$CACHE/$k.hip" -o "$out"; }
	echo "$out"
}
# co FILE TARGET writes a bare code object.
co() {
	[ -f "$CACHE/$2.hsaco" ] || echo '__kernel void k(__global int *p) { *p = 1; }' |
		clang-22 -x cl -target amdgcn-amd-amdhsa -mcpu="$2" -mcode-object-version=5 -nogpulib - -o "$CACHE/$2.hsaco"
	mkdir -p "$(dirname "$1")"; cp "$CACHE/$2.hsaco" "$1"
}
# so FILE SONAME [object | +NEEDED | linker flag]... writes a shared library.
so() {
	local out=$1 soname=$2 args=() a; shift 2
	for a; do
		if [[ $a == +* ]]; then
			[ -f "$CACHE/need-${a#+}" ] || gcc -shared -nostdlib -x c /dev/null -Wl,-soname,"${a#+}" -o "$CACHE/need-${a#+}"
			args+=("$CACHE/need-${a#+}")
		else args+=("$a"); fi
	done
	mkdir -p "$(dirname "$out")"
	gcc -shared -Wl,--no-as-needed -Wl,-soname,"$soname" -x c /dev/null -x none "${args[@]}" -o "$out"
}
[ -f "$CACHE/hip.o" ] || printf 'void %s(void) {}\n' __hipRegisterFatBinary __hipRegisterFunction __hipUnregisterFatBinary __hipPopCallConfiguration hipLaunchKernel |
	gcc -fPIC -x c -c - -o "$CACHE/hip.o"
RPATH='-Wl,--disable-new-dtags,-rpath,$ORIGIN'
RUNPATH='-Wl,--enable-new-dtags,-rpath,$ORIGIN'
# tensile DIR TARGET... writes lazy Tensile data.
tensile() {
	local d=$1 t; shift
	for t; do co "$d/Kernels.so-000-${t/:/-}.hsaco" "$t"; echo data > "$d/TensileLibrary_lazy_${t%%:*}.dat"; done
}
# rocm LIBDIR HIP ROCR COMGR writes a runtime with full version names and soname links.
rocm() {
	so "$1/libamdhip64.so.$2" "libamdhip64.so.${2%%.*}" "$CACHE/hip.o" +libhsa-runtime64.so.1 "$RUNPATH"
	so "$1/libhsa-runtime64.so.$3" libhsa-runtime64.so.1
	so "$1/libamd_comgr.so.$4" "libamd_comgr.so.${4%%.*}"
	ln -s "libamdhip64.so.$2" "$1/libamdhip64.so.${2%%.*}"; ln -s "libhsa-runtime64.so.$3" "$1/libhsa-runtime64.so.1"
	ln -s "libamd_comgr.so.$4" "$1/libamd_comgr.so.${4%%.*}"
}
# torchwheel SITE TORCH ROCM HIP 'TARGETS' [more for libtorch_hip.so]... lays out a pytorch.org wheel.
torchwheel() {
	local l=$1/torch/lib site=$1 torch=$2 rel=$3 hip=$4 targets=$5; shift 5
	so "$l/libhsa-runtime64.so" libhsa-runtime64.so.1 "$RPATH"; so "$l/libamd_comgr.so" libamd_comgr.so.3 "$RPATH"
	so "$l/libamdhip64.so" "libamdhip64.so.${hip%%.*}" "$CACHE/hip.o" +libhsa-runtime64.so +libamd_comgr.so "$RPATH"
	so "$l/librocblas.so" librocblas.so.4 "$(obj blas $targets)" +libamdhip64.so "$RPATH"; tensile "$l/rocblas/library" $targets
	so "$l/libtorch_hip.so" libtorch_hip.so "$(obj aten $targets)" +libamdhip64.so +librocblas.so "$RPATH" "$@"
	printf "__version__ = '%s+rocm%s'\nhip: Optional[str] = '%s'\n" "$torch" "$rel" "$hip" > "$site/torch/version.py"
	mkdir -p "$site/torch-$torch+rocm$rel.dist-info"; echo "Name: torch" > "$site/torch-$torch+rocm$rel.dist-info/METADATA"
}
# split FILE PATTERN [more]... writes a library whose code was moved to kpack archives, under the key of its name.
split() {
	local out=$1 name=${1##*/}; python3 "$CASES/kpack.py" ref "$W/ref.c" "$name" "$2"; shift 2
	gcc -fPIC -c "$W/ref.c" -o "$W/ref.o"; so "$out" "$name" "$(obj stale gfx942)" "$W/ref.o" "$@"
}
# archive FILE TARGET KEY...
archive() { co "$W/one.hsaco" "$2"; python3 "$CASES/kpack.py" archive "$1" "$2" "$W/one.hsaco" "${@:3}"; }
# sdkcore SITE ROCM HIP lays out the rocm-sdk-core wheel.
sdkcore() {
	local c=$1/_rocm_sdk_core IFS=.; set -- "$1" "$2" $3; unset IFS
	so "$c/lib/libhsa-runtime64.so.1" libhsa-runtime64.so.1; so "$c/lib/libamd_comgr.so.3" libamd_comgr.so.3
	so "$c/lib/libamdhip64.so.7" libamdhip64.so.7 +libhsa-runtime64.so.1 +libamd_comgr.so.3 "$RPATH"
	mkdir -p "$c/share/hip" "$c/.info" "$1/rocm_sdk_core-$2.dist-info"; echo "$2" > "$c/.info/version"
	printf 'HIP_VERSION_MAJOR=%s\nHIP_VERSION_MINOR=%s\nHIP_VERSION_PATCH=%s\n' "$3" "$4" "$5" > "$c/share/hip/version"
	echo "Name: rocm-sdk-core" > "$1/rocm_sdk_core-$2.dist-info/METADATA"
}
# wheel NAME... prints the paths of real wheels, and corpus SET that of a real system.
wheel() { "$SHARED/tools/wheels" "$@"; }
corpus() { "$SHARED/tools/corpus" "$1"; }
# omits TEXT: the last report does not mention it.
omits() { holds "the report names $1" test -z "$(grep -i -- "$1" <<<"$REPORT")"; }
# opens LINES PATTERN ARGS...: the report for people has at most that many lines, and the pattern in its first five.
opens() {
	local text; text=$("$GA" check "${@:3}" 2>&1) || true
	holds "more than $1 lines: check ${*:3}" test "$(wc -l <<<"$text")" -le "$1"
	holds "does not open with $2: check ${*:3}" grep -qiE -- "$2" <<<"$(head -5 <<<"$text")"
}
