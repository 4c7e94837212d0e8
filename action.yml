name: throng
description: Runs a throng command, and puts its verdict in the job's summary
inputs:
  arguments:
    description: The command and its flags, as a shell would split them. Nothing in them is expanded
    required: true
  binary:
    description: A throng that is there already. Without it, this revision is built
    default: ""
runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/crates/throng"
    - shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        BINARY: ${{ inputs.binary || 'throng' }}
      run: |
        words=()
        while IFS= read -r -d '' word; do words+=("$word"); done < <(xargs printf '%s\0' <<<"$ARGUMENTS")
        "$BINARY" "${words[@]}" --markdown "$GITHUB_STEP_SUMMARY"
