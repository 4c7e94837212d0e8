#!/usr/bin/env bash
# The largest limits in docs/limits.md, tried on the binary under a cap on time and memory.
source .ci/lib.sh
need brotli zstd
python3 .ci/checks/limits.py "$SCRATCH" "${ONLY:-}"
