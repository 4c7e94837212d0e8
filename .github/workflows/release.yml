name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo test --locked --workspace
      - run: cargo build --locked --release
      - run: mkdir dist && tar -czf "dist/throng-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C target/release throng
      - if: runner.os == 'Linux'
        run: python3 -m pip install wheel && packaging/build.sh target/release/throng dist
      # The action, with the binary that was just built.
      - uses: ./
        with:
          arguments: demo
          binary: target/release/throng
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes throng*
        env:
          GH_TOKEN: ${{ github.token }}
