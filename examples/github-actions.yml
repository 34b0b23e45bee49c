# For a project with a boxbuild.toml and its lock. Copy this to .github/workflows/,
# and set the variables BOXBUILD_REPOSITORY (OWNER/NAME) and BOXBUILD_REF to your copy of boxbuild.
name: box

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    # A pin can be dropped by its source, or found vulnerable, while nobody commits.
    - cron: "17 5 * * 1"
    - cron: "17 5 * * 0,2-6"

permissions:
  contents: read

env:
  BOXBUILD_TRUST: "1" # a fresh checkout, in which no box has worked

jobs:
  box:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.BOXBUILD_REPOSITORY }}
          ref: ${{ vars.BOXBUILD_REF }} # the commit that your team runs
          path: boxbuild
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: boxbuild/go.mod
          cache-dependency-path: boxbuild/go.sum
      - name: Install boxbuild
        run: |
          make -C boxbuild install PREFIX="$RUNNER_TEMP"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - uses: actions/cache@v6
        with:
          path: ~/.cache/boxbuild
          key: boxbuild-${{ hashFiles('project/boxbuild.lock') }}
          restore-keys: boxbuild-

      - name: Build the box and verify it against the lock
        working-directory: project
        run: |
          boxbuild image
          boxbuild verify-pins --require-image
      - name: Run the project's tests in the box
        working-directory: project
        run: |
          boxbuild run setup.sh project
          boxbuild run pytest -q

      # A new record would fail pull requests that have nothing to do with it.
      - name: Look for known vulnerabilities
        if: github.event_name == 'schedule' && !cancelled()
        working-directory: project
        run: boxbuild audit --platform linux/amd64,linux/arm64

      - name: Push to the [image] registry of boxbuild.toml, with the SBOM
        if: github.event_name == 'push'
        working-directory: project
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          boxbuild image --push

  # A warm cache hides that a pin is gone. This downloads every pin again, so it is for Mondays only.
  pins:
    if: github.event.schedule == '17 5 * * 1'
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        platform: [linux/amd64, linux/arm64]
    steps:
      - uses: actions/checkout@v7
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.BOXBUILD_REPOSITORY }}
          ref: ${{ vars.BOXBUILD_REF }} # the commit that your team runs
          path: boxbuild
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: boxbuild/go.mod
          cache-dependency-path: boxbuild/go.sum
      - name: Install boxbuild
        run: |
          make -C boxbuild install PREFIX="$RUNNER_TEMP" GATEWAYS=
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"

      - name: Ask the sources for each pin in boxbuild.lock
        working-directory: project
        run: boxbuild verify-pins --upstream --platform ${{ matrix.platform }}
      - name: Ask them for boxbuild's own pins, which every new lock starts from
        if: ${{ !cancelled() }}
        run: make -C boxbuild check-pins BOX_PLATFORMS=${{ matrix.platform }}
