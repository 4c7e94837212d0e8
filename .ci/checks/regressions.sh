#!/usr/bin/env bash
# The regression judge on 2,000 simulated runs for each kind of noise. It prints the figures in docs/performance.md.
source .ci/lib.sh

cargo test -q --locked --workspace --lib -- --ignored --nocapture rates_of_false_alarms | tee "$SCRATCH/output"
grep -q '1 passed' "$SCRATCH/output" || fail "the simulation did not run"
