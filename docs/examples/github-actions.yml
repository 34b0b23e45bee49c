# For a repository that holds boxbuild with your team's pins.
name: box

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 5 * * 1" # a pin can be yanked while nobody commits

permissions:
  contents: read

jobs:
  box:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ~/.cache/boxbuild
          key: boxbuild-${{ hashFiles('pins/*_lock.go') }}
          restore-keys: boxbuild-

      - run: make build
      - name: Build the box
        run: bin/boxbuild image
      - name: Verify the image and the sources against the pins
        run: bin/boxbuild verify-pins --upstream
      - name: Check that the box works
        run: bin/boxbuild check

      - name: Push
        if: github.event_name == 'push'
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}/box"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          bin/boxbuild image --push --tag "$image:$GITHUB_SHA" --tag "$image:latest" --sbom box.spdx.json
      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: sbom
          path: box.spdx.json
