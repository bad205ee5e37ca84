name: Dietrich
description: Put a pull request through Dietrich's gate, have it reviewed if an agent is logged in, and comment on it.
inputs:
  token:
    description: The token with which to comment.
    default: ${{ github.token }}
  args:
    description: Further options for `dietrich ci`, separated by spaces.
    default: ""
runs:
  using: composite
  steps:
    # In an environment of its own, so that the project's Python and PATH stay as the workflow set them up.
    - shell: bash
      run: |
        python=$(command -v python3.13 python3.12 python3.11 python3 | head -n 1)
        "$python" -I -m venv "$RUNNER_TEMP/dietrich"
        "$RUNNER_TEMP/dietrich/bin/pip" install -q "$GITHUB_ACTION_PATH"
    - shell: bash
      env:
        DIETRICH_FORGE_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
      run: |
        read -r -a args <<< "$ARGS"
        "$RUNNER_TEMP/dietrich/bin/dietrich" ci "${args[@]}"
