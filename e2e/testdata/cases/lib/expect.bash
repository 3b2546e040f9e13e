# shellcheck shell=bash disable=SC2154 # case.bash sets $agent.
# Runs gpu-agent and compares its answers. A wrong answer is counted, and the case goes on.

right=0
wrong=0
report=''  # The JSON of the last check.
wrapper=() # A command that starts gpu-agent, such as (env TMPDIR=/x).

# assert COMPLAINT COMMAND... wants the command to succeed.
assert() {
	if "${@:2}"; then
		right=$((right + 1))
	else
		wrong=$((wrong + 1))
		echo "line ${BASH_LINENO[-2]}: $1"
	fi
}

# expect 'VERDICT|VERDICT' ARGUMENT... runs check. The verdict "refused" stands for a usage error.
expect() {
	local verdict status=0
	report=$("${wrapper[@]}" "$agent" check -o json "${@:2}" 2>&1) || status=$?
	verdict=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["verdict"])' <<<"$report" 2>/dev/null) ||
		verdict="exit $status"
	# A panic exits with the same status as a usage error.
	if [[ $verdict == 'exit 2' && $report != *goroutine* ]]; then
		verdict=refused
	fi
	assert "got $verdict, want $1: check ${*:2}" grep -qxE "$1" <<<"$verdict"
}

# expect_mention PATTERN wants it in the last report.
expect_mention() {
	assert "the report does not mention $1" grep -qi -- "$1" <<<"$report"
}

# expect_no_mention PATTERN wants it nowhere in the last report.
expect_no_mention() {
	assert "the report mentions $1" test -z "$(grep -i -- "$1" <<<"$report")"
}

# expect_summary PATTERN ARGUMENT... wants the report for people to be short, with the pattern near its top.
expect_summary() {
	local most_lines=15 top_lines=5 text
	text=$("$agent" check "${@:2}" 2>&1) || true
	assert "more than $most_lines lines: check ${*:2}" test "$(wc -l <<<"$text")" -le $most_lines
	assert "does not open with $1: check ${*:2}" grep -qiE -- "$1" <<<"$(head -$top_lines <<<"$text")"
}
