name: epcv check
description: Finds work whose tests are green but prove nothing. It needs no model or key.

inputs:
  base:
    description: What to compare with, and whose epcv.toml counts. By default, the target of the pull request.
    required: false
    default: ""
  strict:
    description: Whether a concern fails the step, as a failure does.
    required: false
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # The project's checks keep the Python that the workflow has set up.
        update-environment: false
    - name: Install epcv
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/epcv"
        "$RUNNER_TEMP/epcv/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Check the branch
      shell: bash
      env:
        EPCV_BASE: ${{ inputs.base }}
        EPCV_STRICT: ${{ inputs.strict }}
      run: |
        options=()
        if [ -n "$EPCV_BASE" ]; then
          options+=("--base=$EPCV_BASE")
        fi
        if [ "$EPCV_STRICT" = true ]; then
          options+=(--strict)
        fi
        "$RUNNER_TEMP/epcv/bin/epcv" check "${options[@]}"
