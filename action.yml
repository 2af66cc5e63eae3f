name: testset gate
description: Runs Bazel tests, and blocks only on what the change did.
branding:
  icon: check-circle
  color: green

inputs:
  patterns:
    description: Target patterns, separated by spaces or lines.
    default: //...
  bazel-flags:
    description: Flags for bazel test. Quotes group words, and nothing is expanded.
    default: ""
  base:
    description: A branch, tag or commit to compare with, in place of what the event names.
    default: ""
  affected:
    description: true runs only the tests that the change can break.
    default: "false"
  shard:
    description: I/N runs the I-th of N shares of the tests, from 1.
    default: ""
  variant:
    description: Keeps separate states and history under this name.
    default: ""
  time-budget:
    description: Stops rerunning after this long, such as 30m.
    default: ""
  working-directory:
    description: A folder in the Bazel workspace.
    default: .
  cache-key:
    description: How the keys of the cached history begin, for jobs that are to share one.
    default: ""

outputs:
  exit-code:
    description: That of testset gate. 1 is the change's fault, and 3 is no verdict.
    value: ${{ steps.gate.outputs.exit-code || steps.prepare.outputs.exit-code || '3' }}
  markdown:
    description: The path of the summary, if tests were judged.
    value: ${{ steps.gate.outputs.markdown }}
  junit:
    description: The path of the JUnit XML, if tests were judged.
    value: ${{ steps.gate.outputs.junit }}
  testset:
    description: The path of the testset command, for later steps.
    value: ${{ steps.install.outputs.testset }}

runs:
  using: composite
  steps:
    - name: Install testset
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Fetch the base
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_PYTHON: ${{ steps.install.outputs.python }}
        GATE_INPUTS: ${{ toJSON(inputs) }}
        GATE_MATRIX: ${{ toJSON(matrix) }}
      run: exec "$GATE_PYTHON" -I -m orchestrator.cli.github_action prepare

    - name: Restore the history
      if: steps.prepare.outputs.history
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.history }}
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: ${{ steps.prepare.outputs.prefix }}

    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_PYTHON: ${{ steps.install.outputs.python }}
        GATE_INPUTS: ${{ toJSON(inputs) }}
      run: exec "$GATE_PYTHON" -I -m orchestrator.cli.github_action gate

    - name: Save the history
      if: always() && steps.gate.outputs.save == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.history }}
        key: ${{ steps.prepare.outputs.key }}
