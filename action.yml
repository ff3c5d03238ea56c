name: Set up anygpu
description: Install anygpu, keep its translated kernels, and give the job's later steps virtual AMD GPUs
branding:
  icon: cpu
  color: red

inputs:
  gpu:
    description: The machine for later steps, such as mi300x:2 or a machine file. Without it, only the command is installed.
    default: ""
  options:
    description: More options of `anygpu env`, such as --memory 8GiB --guard
    default: ""
  from:
    description: The path or URL of anygpu's wheel or archive. Without it, anygpu is built from this action's own source, with rustup.
    default: ""
  sha256:
    description: The checksum that the file of `from` must have
    default: ""
  cache:
    description: Whether to keep the translated kernels, and a build from source, between runs
    default: "true"

# Inputs reach the script only as variables, so that no shell reads them as code.
runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" prepare'
      env:
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_FROM: ${{ inputs.from }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_CACHE: ${{ inputs.cache }}
    - id: restore
      if: inputs.cache == 'true' && inputs.from == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.prefix }}
        key: ${{ steps.prepare.outputs.build-key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
      env:
        PREFIX: ${{ steps.prepare.outputs.prefix }}
        PACKAGE: ${{ steps.prepare.outputs.package }}
    # Now, and not when the job ends, so that a failing test does not cost the next run a build.
    - if: inputs.cache == 'true' && inputs.from == '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.prefix }}
        key: ${{ steps.prepare.outputs.build-key }}
    - if: inputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ steps.prepare.outputs.kernels }}
        key: ${{ steps.prepare.outputs.kernels-key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.kernels-key }}-
    - if: inputs.gpu != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" set-up-machine'
      env:
        PREFIX: ${{ steps.prepare.outputs.prefix }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_OPTIONS: ${{ inputs.options }}
