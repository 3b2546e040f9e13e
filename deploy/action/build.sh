#!/bin/bash
# A step of action.yml: builds gpu-agent from the Action's own files, and names it in the output "program".
set -euo pipefail

# The job may have set these to build its own software for another system.
unset GOOS GOARCH GOFLAGS

program=$(mktemp -d "$RUNNER_TEMP/gpu-agent.XXXXXX")/gpu-agent
CGO_ENABLED=0 GOWORK=off go build -C "$GITHUB_ACTION_PATH" -trimpath -o "$program" ./cmd/gpu-agent
echo "program=$program" >>"$GITHUB_OUTPUT"
