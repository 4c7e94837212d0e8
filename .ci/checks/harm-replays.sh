#!/usr/bin/env bash
# Three replays of a recording do its job, and leave other people's records in WordPress and Prefect as they were.
source .ci/lib.sh
need chromium curl
APPS=$SHARED/apps
export no_proxy=127.0.0.1

# Every write that names the journey's record must be guarded by the ledger.
replays() {
    expect_exit 0 bash "$APPS/replayed.sh" "$APPS/$1" "$2" "$THRONG" "grep -q '^# throng: changes $3 ' \"\$SCENARIO\""
    echo "$1: $(tail -n 1 output)"
}

cd "$SCRATCH"
replays wordpress 18300 post
replays prefect 18310 variable
