# shellcheck shell=bash
# What the scripts in .ci/stages have in common.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=.ci/install.bash
source .ci/install.bash

# A stage ends with this status if it could not do its work, and that is no fault of the change.
# shellcheck disable=SC2034 # .ci/run and the stages read it
status_not_checked=77

# race_test ARGUMENT...: runs the slow tests too, one package at a time. A missing tool fails a test.
race_test() {
	GPU_AGENT_INTEGRATION=1 go test -race -count=1 -p 1 -timeout 45m "$@"
}

# race_test_named WORD [FLAG...]: runs the tests with WORD in their names, and builds no other package's.
race_test_named() {
	local folders packages
	folders=$(grep -rlE --include='*_test.go' --exclude-dir=testdata "^func (Test|Fuzz|Example)\w*$1" . |
		xargs dirname | sort -u)
	mapfile -t packages <<<"$folders"
	race_test -run "$@" "${packages[@]}"
}
