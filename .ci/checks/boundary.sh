#!/usr/bin/env bash
# throng-system's code for Windows and macOS compiles.
source .ci/lib.sh

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
packages=(rust "${targets[@]/#/rust-std-}" rust-std-x86_64-unknown-linux-gnu)
need_conda cross --no-deps "${packages[@]/%/=1.96.0}"
PATH=$CACHE/conda-cross/bin:$PATH cargo clippy -q --locked -p throng-system --target-dir "$CACHE/cross" \
    "${targets[@]/#/--target=}" -- -D warnings
