#!/usr/bin/env bash
# `crawl` and `browse` on sites with known answers, on real documentation, and in Chromium.
source .ci/lib.sh
SITES=$SHARED/sites

prepare() {
    need nginx-light chromium python3.11-doc postgresql-doc-15 git-doc sqlite3-doc
    cargo test -q --locked --workspace --lib --test main -- --ignored a_tab_runs_scripts rendering_finds
}
# Real sites link to the internet, so the rest runs with no network but loopback.
go_offline prepare

# score PORT [FLAG...]: crawls, and holds the server's log and the report against $SCRATCH/truth.json.
score() {
    wait_for_port "$1"
    : >"$SCRATCH/log"
    "$THRONG" crawl "http://127.0.0.1:$1/" --json "$SCRATCH/report.json" "${@:2}" >"$SCRATCH/output" 2>&1 ||
        [[ $? == 4 ]] || fail "$(cat "$SCRATCH/output")"
    python3 - "http://127.0.0.1:$1" "$SCRATCH/report.json" "${CHECKED_APART:-}" >"$SCRATCH/result.json" <<'PYTHON'
import json, sys
origin, report, apart = sys.argv[1:]
errors = [f for f in json.load(open(report))["findings"] if f["severity"] == "error" and f["rule"] not in apart.split()]
print(json.dumps({"broken": [finding["subject"].removeprefix(origin) for finding in errors]}))
PYTHON
    python3 "$SITES/score.py" "$SCRATCH/truth.json" "$SCRATCH/log" "$SCRATCH/result.json" || fail "the crawl of port $1"
}

for seed in 1 2 3; do
    python3 "$SITES/museum.py" --seed $seed --port 810$seed --truth >"$SCRATCH/truth.json"
    start python3 "$SITES/museum.py" --seed $seed --port 810$seed --log "$SCRATCH/log"
    score 810$seed
    [[ -z $(sort "$SCRATCH/log" | uniq -d) ]] || fail "a resource of the museum was requested twice"
done

# Visitors meet the museum's broken links, and nothing else fails.
"$THRONG" browse http://127.0.0.1:8103/ --users 20 --think 0 --seed 1 --json "$SCRATCH/report.json" >/dev/null || [[ $? == 4 ]]
python3 - "$SCRATCH/report.json" "$SCRATCH/truth.json" <<'PYTHON' || fail "visitors to the museum"
import json, sys
report, truth = (json.load(open(path)) for path in sys.argv[1:])
failed = {r["url"].removeprefix("http://127.0.0.1:8103") for r in report["resources"] if r["outcome"] in ("error", "exception")}
assert failed <= set(truth["broken"]) and report["coverage"]["reached"] > 100, (failed, report["coverage"])
assert sum(step["requests"] for step in report["steps"] if step["name"].startswith("page ")) == 20 * 19
PYTHON

python3 "$SITES/quirks.py" --truth >"$SCRATCH/truth.json"
start python3 "$SITES/quirks.py" --port 8110 --log "$SCRATCH/log"
score 8110

# truth.py knows neither fragments nor links that cannot be requested, so anchors.py checks those two rules.
port=8120
for folder in python3.11/html postgresql-doc-15/html git-doc sqlite3; do
    port=$((port + 1))
    start env DOCSITE_CACHE="$SCRATCH" sh "$SITES/docsite.sh" - "/usr/share/doc/$folder" $port "$SCRATCH/log"
    wait_for_port $port
    python3 "$SITES/truth.py" "http://127.0.0.1:$port" >"$SCRATCH/truth.json"
    CHECKED_APART="broken-fragment malformed-link" score $port --no-external
    python3 .ci/checks/anchors.py "/usr/share/doc/$folder" "http://127.0.0.1:$port" "$SCRATCH/log" "$SCRATCH/report.json"
done

# A site at a public address, which here is one more address of this namespace, links to a private one.
ip address add 192.88.99.1/32 dev lo
mkdir "$SCRATCH/public"
echo '<a href="http://127.0.0.1:8110/a"></a><img src="http://localhost:8110/b"><script>fetch("http://127.0.0.1:8110/c")</script>' \
    >"$SCRATCH/public/index.html"
start python3 -m http.server 8130 --directory "$SCRATCH/public" 2>/dev/null
wait_for_port 8130
: >"$SCRATCH/log"
expect_exit 0 "$THRONG" crawl http://192.88.99.1:8130/ --render
grep -q "a private address" "$SCRATCH/output" && [[ ! -s $SCRATCH/log ]] || fail "a public site reached a private address"
expect_exit 4 "$THRONG" crawl http://192.88.99.1:8130/ --render --allow-private
[[ $(sort -u "$SCRATCH/log" | xargs) == "/a /b /c" ]] || fail "--allow-private did not lift the guard"
