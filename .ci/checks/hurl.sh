#!/bin/bash
# Scenarios mean to throng what they mean to Hurl.
source .ci/lib.sh
need_hurl

"$SHARED/specs/hurl/check.sh" "$(free_port)" "$SHARED/specs/hurl/cases" "$THRONG" run

port=$(free_port)
start python3 "$SHARED/specs/hurl/server.py" "$port" 2>/dev/null
wait_for_port "$port"
python3 crates/throng/tests/hurl/differential.py "$THRONG" "$port"

# The manual's examples, directives and all, are files that Hurl reads. Exit status 2 would be a syntax error.
awk -v out="$SCRATCH/example" '/^```hurl/ { n++; on = 1; next } /^```$/ { on = 0 } on { print > (out n ".hurl") }' docs/scenarios.md
for example in "$SCRATCH"/example*.hurl; do
    status=0
    hurl "$example" >/dev/null 2>&1 || status=$?
    [[ $status == [03] ]] || fail "Hurl cannot read $(cat "$example")"
done
