#!/bin/bash
# A new user's first steps: the demo's volunteer in Chromium, and the steps of the generated CI jobs.
source .ci/lib.sh
need chromium git python3-yaml

/usr/bin/python3 .ci/checks/ci_jobs.py "$SCRATCH"

expect_exit 0 offline "$THRONG" demo hub
grep -Eq '^unknown +1 +20 ' "$SCRATCH/output" || fail "no volunteer sent the demo's requests"
