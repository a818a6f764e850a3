name: Release

on:
  push:
    tags: ["v[0-9]*"]
  # A run by hand builds and packages everything, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: github.event_name == 'push'
        run: scripts/release-version "$GITHUB_REF_NAME"
      - run: scripts/install-rust
      - run: scripts/build-release target/binaries
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: target/binaries
          if-no-files-found: error

  release:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          path: target/binaries
          merge-multiple: true
      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: scripts/package-release target/binaries target/dist "$HOMEPAGE" "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist
      - name: Publish
        if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx create --use
          scripts/publish-release target/binaries target/dist "$HOMEPAGE" "$IMAGE"
