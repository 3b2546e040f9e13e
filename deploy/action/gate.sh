#!/bin/bash
# A step of action.yml: turns the inputs into one call of "gpu-agent check", and ends with its exit status.
set -euo pipefail
shopt -s globstar nullglob

readonly wrong_call=2
flags=()
artifacts=()

# The runner takes some lines of a step's output for commands, and a file's name could be such a line.
# So commands are off until the step ends. Only who knows the token can turn them on again.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
exec 2>&1
annotation="it could not run: see the log"

# shellcheck disable=SC2317,SC2329 # the trap calls it
finish() {
	local status=$?
	echo "::$token::"
	if ((status != 0)); then
		echo "::error title=gpu-agent::$annotation"
	fi
}
trap finish EXIT

# refuse INPUT REASON ends the step. The reason may quote the input, so it stays out of the annotation.
refuse() {
	echo "$1: $2"
	annotation="the input '$1' was refused: see the log"
	exit "$wrong_call"
}

# is_on INPUT VALUE succeeds if a switch is on.
is_on() {
	case ${2,,} in
	true | yes | 1) return 0 ;;
	false | no | 0 | "") return 1 ;;
	esac
	refuse "$1" "'$2' is neither true nor false"
}

# add_targets makes each target a machine of its own, since a build need not serve them all at once.
add_targets() {
	local targets target
	read -ra targets <<<"${GATE_TARGETS//[,;[:space:]]/ }"
	if ((${#targets[@]} == 0)); then
		refuse targets "name at least one GPU, such as gfx942"
	fi
	for target in "${targets[@]}"; do
		flags+=("--gpu=$target")
	done
}

# add_artifact PATTERN adds what one line of the input stands for.
add_artifact() {
	local pattern=$1
	local IFS= # so that a pattern is not split at its spaces
	local found=0 path
	case $pattern in
	*://* | oci:* | oci-archive:* | docker-archive:*)
		artifacts+=("$pattern")
		return
		;;
	esac
	# A file that has this very name comes first, even if the name has brackets.
	if [[ -e $pattern ]]; then
		artifacts+=("$pattern")
		return
	fi
	for path in $pattern; do
		# A link that leads nowhere is passed on too, so that it is reported.
		if [[ -e $path || -L $path ]]; then
			artifacts+=("$path")
			found=1
		fi
	done
	if ((found == 0)); then
		refuse artifacts "nothing matches '$pattern' in $PWD; give each path or glob a line of its own"
	fi
}

add_artifacts() {
	local line
	# This drops the blanks around each line.
	while read -r line; do
		if [[ -n $line ]]; then
			add_artifact "$line"
		fi
	done <<<"${GATE_ARTIFACTS//$'\r'/}"
	# With no artifact, gpu-agent would judge what is installed on the runner.
	if ((${#artifacts[@]} == 0)); then
		refuse artifacts "name at least one file, folder or image"
	fi
}

add_switches() {
	if is_on strict "$GATE_STRICT"; then
		flags+=(--strict)
	fi
	if is_on deep "$GATE_DEEP"; then
		flags+=(--deep)
	fi
	if ! is_on dependencies "$GATE_DEPENDENCIES"; then
		flags+=(--no-deps)
	fi
}

# write_outputs REPORT takes the verdict from the report's first line, so that the runner needs no jq.
write_outputs() {
	local first_verdict='"verdict":"([a-z-]+)"'
	if [[ $(head -n 1 "$1") =~ $first_verdict ]]; then
		echo "verdict=${BASH_REMATCH[1]}" >>"$GITHUB_OUTPUT"
		echo "json=$1" >>"$GITHUB_OUTPUT"
		annotation="the verdict is '${BASH_REMATCH[1]}': see the job's summary"
	fi
}

add_targets
add_artifacts
add_switches

report=$(mktemp -d "$RUNNER_TEMP/gpu-agent.XXXXXX")/check.json
status=0
"$GATE_PROGRAM" check "${flags[@]}" --runtime="${GATE_RUNTIME:-auto}" \
	-o json --log-report --summary="$GITHUB_STEP_SUMMARY" -- "${artifacts[@]}" >"$report" || status=$?
write_outputs "$report"
exit "$status"
