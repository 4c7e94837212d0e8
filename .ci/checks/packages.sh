#!/usr/bin/env bash
# The .deb and the wheel work outside the checkout; the workflow, the action and the dependencies pass their linters.
source .ci/lib.sh
need binutils curl
need_python packaging wheel pipx
need_conda actionlint actionlint
need_conda deny cargo-deny

actionlint
cargo deny --log-level error check licenses bans sources
packaging/build.sh "$THRONG" "$SCRATCH"
cd "$SCRATCH"
dpkg-deb -x throng_*.deb deb
PIPX_HOME=$PWD/pipx PIPX_BIN_DIR=$PWD/bin expect_exit 0 pipx install throng-*.whl
[[ -s deb/usr/share/man/man1/throng-load.1.gz ]] || fail "there is no man page"
grep -q -- --find-capacity deb/usr/share/bash-completion/completions/throng || fail "the completions lack the flags"
for installed in deb/usr/bin/throng bin/throng; do
    expect_exit 0 $installed demo --duration 1s
    port=$(free_port)
    start $installed hub --listen "$port" --store "$port.db" >/dev/null
    eventually curl -fs --noproxy '*' "http://127.0.0.1:$port/assets/hub.css"
done
