name: gpu-agent
description: Fail the job unless a build loads on each AMD GPU that it is meant for. It needs no GPU and no ROCm.
branding:
  icon: cpu
  color: red

inputs:
  artifacts:
    description: >-
      What to judge, one to a line: a path, a glob, a URL or docker://REFERENCE. All are judged together, as if
      installed side by side.
    required: true
  targets:
    description: >-
      The GPUs that it must load on, such as gfx90a:xnack- or mi300x, separated by commas, semicolons, spaces or lines.
    required: true
  runtime:
    description: The oldest ROCm release that you support, such as 6.4. With auto, the one that the artifacts would load.
    default: auto
  strict:
    description: Also fail if it loads with a hazard.
    default: "false"
  deep:
    description: Expand and verify compressed bundles.
    default: "false"
  dependencies:
    description: Also judge the libraries that the artifacts need, which must then be among them.
    default: "false"

outputs:
  verdict:
    description: loads, at-risk, fails, unknown or no-gpu-code. It is empty if the inputs were refused.
    value: ${{ steps.gate.outputs.verdict }}
  json:
    description: The path of the report, which schemas/check.schema.json describes.
    value: ${{ steps.gate.outputs.json }}

runs:
  using: composite
  steps:
    - id: installed
      name: Look for gpu-agent on PATH
      shell: bash
      run: echo "program=$(command -v gpu-agent)" >> "$GITHUB_OUTPUT"

    - name: Set up Go
      if: steps.installed.outputs.program == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - id: built
      name: Build gpu-agent
      if: steps.installed.outputs.program == ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/deploy/action/build.sh"

    - id: gate
      name: Judge the artifacts
      shell: bash
      # An input that stood in the script itself would be run as code.
      env:
        GATE_PROGRAM: ${{ steps.installed.outputs.program || steps.built.outputs.program }}
        GATE_ARTIFACTS: ${{ inputs.artifacts }}
        GATE_TARGETS: ${{ inputs.targets }}
        GATE_RUNTIME: ${{ inputs.runtime }}
        GATE_STRICT: ${{ inputs.strict }}
        GATE_DEEP: ${{ inputs.deep }}
        GATE_DEPENDENCIES: ${{ inputs.dependencies }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action/gate.sh"
