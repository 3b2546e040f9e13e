# shellcheck shell=bash disable=SC2034 # The cases use these variables.
# Every case sources this first. It moves to an empty folder, which is removed at the end.
set -eu

agent=$(realpath "${GPU_AGENT:?must name the program to test}")
lib=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
repository=$(realpath "$lib/../../../..")
samples=$repository/testdata/code

# The good library loads on this GPU and runtime, and the bad one has no code for it.
on_mi300=(--runtime 7.2 --gpu gfx942)
good=$samples/libplain22.so
bad=$samples/libplain15_v4.so

work=$(realpath "$(mktemp -d)")
chmod 755 "$work" # One case runs as another user.
cd "$work"

source "$lib/expect.bash"
source "$lib/build.bash"
source "$lib/layouts.bash"

finish() {
	rm -rf "$work"
	echo "$right right, $wrong wrong"
	((right > 0 && wrong == 0)) || exit 1
}
trap finish EXIT

# wheel NAME prints the path of a real wheel.
wheel() {
	"$repository/tools/wheels" "$1"
}

# corpus SET prints the root of a real system.
corpus() {
	"$repository/tools/corpus" "$1"
}

# overwrite_with_zeros FILE OFFSET LENGTH
overwrite_with_zeros() {
	dd if=/dev/zero of="$1" seek="$2" count="$3" oflag=seek_bytes iflag=count_bytes conv=notrunc status=none
}

# image LAYOUT [FOLDER PATH]... writes the OCI image LAYOUT:1, with a layer for each folder.
image() {
	local layout=$1
	shift
	umoci init --layout "$layout"
	umoci new --image "$layout:1"
	while (($#)); do
		umoci insert --image "$layout:1" "$1" "$2"
		shift 2
	done
}
