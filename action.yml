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
      run: DIETRICH_SOURCE="$GITHUB_ACTION_PATH" sh -e "$GITHUB_ACTION_PATH/dietrich/setup/workflows/parts/install.sh"
    - shell: bash
      env:
        DIETRICH_FORGE_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
      run: |
        read -r -a args <<< "$ARGS"
        "$RUNNER_TEMP/dietrich/bin/python" -I -m dietrich ci "${args[@]}"
