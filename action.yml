name: crdgate
description: Judge Kubernetes CRDs and manifests, and what a pull request changes in them.
inputs:
  path:
    description: The file or folder to judge, from the top of the repository.
    default: .
  base:
    description: The commit or branch to compare with, or @release for the latest release tag. With none, the path is only checked.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  crds:
    description: Schemas for custom objects, one path a line. Each holds CRDs, or a catalogue of JSON Schemas.
    default: ""
  args:
    description: More flags, parted by spaces or lines, such as --render.
    default: ""
  sarif:
    description: A file to write SARIF to, for code scanning.
    default: ""
  binary:
    description: A crdgate that is already installed. With none, the action builds its own with cargo.
    default: ""
runs:
  using: composite
  steps:
    # Inputs reach the script as variables, so that no branch name can become a command.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CRDS: ${{ inputs.crds }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_BINARY: ${{ inputs.binary }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
