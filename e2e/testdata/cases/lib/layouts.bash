# shellcheck shell=bash disable=SC2154 # build.bash sets the linker flags and objects.
# Lays out stand-ins for real installations.

# whole_system ROOT gives a folder the C library, so that a library which it lacks is missing for certain.
whole_system() {
	mkdir -p "$1"/{etc,lib64,usr/lib/x86_64-linux-gnu}
	echo ID=debian >"$1/etc/os-release"
	cp -L /lib64/ld-linux-x86-64.so.2 "$1/lib64/"
	cp -L /lib/x86_64-linux-gnu/{libc.so.6,ld-linux-x86-64.so.2} "$1/usr/lib/x86_64-linux-gnu/"
}

# versioned_library FOLDER STEM VERSION [argument of library]... writes STEM.so.VERSION and the link of its soname.
versioned_library() {
	local file=$2.so.$3 soname=$2.so.${3%%.*}
	library_as "$soname" "$1/$file" "${@:4}"
	ln -s "$file" "$1/$soname"
}

# rocm_runtime FOLDER HIP_VERSION ROCR_VERSION COMGR_VERSION
rocm_runtime() {
	versioned_library "$1" libamdhip64 "$2" "$hip_functions" needs:libhsa-runtime64.so.1 "$runpath"
	versioned_library "$1" libhsa-runtime64 "$3"
	versioned_library "$1" libamd_comgr "$4"
}

# tensile_data FOLDER TARGET... writes the files that rocBLAS and hipBLASLt read for each GPU.
tensile_data() {
	local target
	for target in "${@:2}"; do
		code_object "$1/Kernels.so-000-$target.hsaco" "$target"
		echo data >"$1/TensileLibrary_lazy_$target.dat"
	done
}

# installed_package SITE_PACKAGES NAME VERSION writes pip's record of a package.
installed_package() {
	local record=$1/${2//-/_}-$3.dist-info
	mkdir -p "$record"
	echo "Name: $2" >"$record/METADATA"
}

# torch_wheel SITE_PACKAGES VERSION 'TARGET...' [argument of libtorch_hip.so]... installs PyTorch's own build,
# which carries ROCm 6.4.
torch_wheel() {
	local site=$1 version=$2+rocm6.4 folder=$1/torch/lib targets
	read -ra targets <<<"$3"
	library_as libhsa-runtime64.so.1 "$folder/libhsa-runtime64.so" "$rpath"
	library_as libamd_comgr.so.3 "$folder/libamd_comgr.so" "$rpath"
	library_as libamdhip64.so.6 "$folder/libamdhip64.so" "$hip_functions" \
		needs:libhsa-runtime64.so needs:libamd_comgr.so "$rpath"
	library_as librocblas.so.4 "$folder/librocblas.so" "$(kernel blas "${targets[@]}")" needs:libamdhip64.so "$rpath"
	tensile_data "$folder/rocblas/library" "${targets[@]}"
	library "$folder/libtorch_hip.so" "$(kernel aten "${targets[@]}")" \
		needs:libamdhip64.so needs:librocblas.so "$rpath" "${@:4}"
	cat >"$site/torch/version.py" <<-END
		__version__ = '$version'
		hip: Optional[str] = '6.4.43484'
	END
	installed_package "$site" torch "$version"
}

# sdk_core_wheel SITE_PACKAGES ROCM_VERSION HIP_VERSION installs AMD's wheel rocm-sdk-core.
sdk_core_wheel() {
	local core=$1/_rocm_sdk_core major minor patch
	IFS=. read -r major minor patch <<<"$3"
	library "$core/lib/libhsa-runtime64.so.1"
	library "$core/lib/libamd_comgr.so.3"
	library "$core/lib/libamdhip64.so.7" needs:libhsa-runtime64.so.1 needs:libamd_comgr.so.3 "$rpath"
	mkdir -p "$core/share/hip" "$core/.info"
	echo "$2" >"$core/.info/version"
	cat >"$core/share/hip/version" <<-END
		HIP_VERSION_MAJOR=$major
		HIP_VERSION_MINOR=$minor
		HIP_VERSION_PATCH=$patch
	END
	installed_package "$1" rocm-sdk-core "$2"
}
