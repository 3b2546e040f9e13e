# shellcheck shell=bash disable=SC2034,SC2154 # The cases use some variables, and case.bash sets others.
# Compiles tiny programs, libraries and GPU code.

# Compiled parts are kept between runs. Delete this folder after changing one of the sources below.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-agent/cases
mkdir -p "$cache"

# These linker flags make a library look beside itself for what it needs.
rpath="-Wl,--disable-new-dtags,-rpath,\$ORIGIN"
runpath="-Wl,--enable-new-dtags,-rpath,\$ORIGIN"

# This object defines the functions of HIP that compiled kernels call.
hip_functions=$cache/hip.o
if [[ ! -f $hip_functions ]]; then
	printf 'void %s(void) {}\n' __hipRegisterFatBinary __hipRegisterFunction __hipUnregisterFatBinary \
		__hipPopCallConfiguration hipLaunchKernel | gcc -fPIC -x c -c - -o "$hip_functions"
fi

# link_file FILE [needs:SONAME | gcc argument]... links a file, which asks ld.so for each SONAME.
link_file() {
	local file=$1 arguments=() argument soname
	for argument in "${@:2}"; do
		if [[ $argument == needs:* ]]; then
			soname=${argument#needs:}
			argument=$cache/need-$soname
			[[ -f $argument ]] || gcc -shared -nostdlib -x c /dev/null -Wl,-soname,"$soname" -o "$argument"
		fi
		arguments+=("$argument")
	done
	mkdir -p "$(dirname "$file")"
	gcc -Wl,--no-as-needed "${arguments[@]}" -o "$file"
}

# library FILE [needs:SONAME | object | linker flag]... writes a shared library, whose soname is its file's name.
library() {
	library_as "${1##*/}" "$@"
}

# library_as SONAME FILE [needs:SONAME | object | linker flag]... writes one with another soname.
library_as() {
	link_file "$2" -shared -Wl,-soname,"$1" -x c /dev/null -x none "${@:3}"
}

# program FILE [needs:SONAME | linker flag]...
program() {
	link_file "$1" -x c - -x none -Wl,--allow-shlib-undefined "${@:2}" <<<'int main(void) { return 0; }'
}

# host_object FILE SOURCE compiles a line of C.
host_object() {
	gcc -fPIC -x c -c - -o "$1" <<<"$2"
}

# kernel NAME [TARGET | clang flag]... prints the path of a host object, which has one bundle with that kernel.
kernel() {
	local name=$1 flags=() argument object
	for argument in "${@:2}"; do
		if [[ $argument == gfx* ]]; then
			argument=--offload-arch=$argument
		fi
		flags+=("$argument")
	done
	object=$cache/$name-$(md5sum <<<"${flags[*]}" | cut -c1-8).o
	if [[ ! -f $object ]]; then
		cat >"$cache/$name.hip" <<-END
			struct dim3 { unsigned x, y, z; };
			extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
			extern "C" __attribute__((global)) void $name(int *p) { *p = 1; }
		END
		clang++-22 -x hip -nogpulib -nogpuinc -O1 -fPIC --no-offload-new-driver -cuid="$name" "${flags[@]}" \
			-c "$cache/$name.hip" -o "$object"
	fi
	echo "$object"
}

# ROCm before 6.3 does not read clang's default version of code objects, so its kernels need this flag.
for_old_rocm=-mcode-object-version=5

# code_object FILE TARGET writes GPU code that is in no library and no bundle.
code_object() {
	local built=$cache/$2.hsaco
	if [[ ! -f $built ]]; then
		clang-22 -x cl -target amdgcn-amd-amdhsa -mcpu="$2" "$for_old_rocm" -nogpulib - -o "$built" \
			<<<'__kernel void k(__global int *p) { *p = 1; }'
	fi
	mkdir -p "$(dirname "$1")"
	cp "$built" "$1"
}

# split_library FILE PATTERN [needs:SONAME | linker flag]... writes a library whose GPU code was moved out to the
# kpack archives that the pattern names. Its key there is its file's name.
split_library() {
	host_object "$work/reference.o" "$(python3 "$lib/kpack.py" reference "${1##*/}" "$2")"
	library "$1" "$(kernel stale gfx942)" "$work/reference.o" "${@:3}"
}

# kpack_archive FILE TARGET KEY...
kpack_archive() {
	code_object "$work/packed.hsaco" "$2"
	mkdir -p "$(dirname "$1")"
	python3 "$lib/kpack.py" archive "$2" "$work/packed.hsaco" "${@:3}" >"$1"
}
