#!/usr/bin/env bash
# A spec's tests, with boundaries and robustness, leave other people's records in Prefect and WordPress as they were.
source .ci/lib.sh
need curl jq
APPS=$SHARED/apps CHECKS=$PWD/.ci/checks
export THRONG_CACHE=$SCRATCH/cache

# The applications install what they need at their first start, which takes the network.
install() {
    need nginx php-fpm php-cli php-mysql php-xml php-mbstring mariadb-server wordpress wordpress-theme-twentytwentyone
    [[ -e ${APPS_CACHE:-$HOME/.cache/throng-apps}/prefect/.done ]] || bash "$APPS/with.sh" "$APPS/prefect" "$(free_port)" true
}
go_offline install
chmod o+x "$SCRATCH"
cd "$SCRATCH"

# leaves_data_alone APP SPEC LEAST_SUCCESSES FLAG...
leaves_data_alone() {
    local app=$1 before began=$SECONDS status=0 successes
    before=$(sh "$APPS/$app/existing.sh" "$SCRATCH/$app")
    "$THRONG" import "$2" -o "$app-tests" --base "$base" --boundaries --robustness >/dev/null
    # Both applications depart from their specs, so cases fail.
    "$THRONG" run "$app-tests" --jobs 2 --json "$app.json" "${@:4}" >"$app.out" 2>&1 || status=$?
    [[ $status == [04] ]] || fail "$app: exit status $status: $(tail -n 30 "$app.out")"
    [[ $(sh "$APPS/$app/existing.sh" "$SCRATCH/$app") == "$before" ]] || fail "$app's existing data has changed"
    successes=$(jq '.covered[] | select(.measure == "successes") | .covered' "$app.json")
    echo "$app: unchanged after $(jq .totals.requests "$app.json") requests in $((SECONDS - began)) s; $successes operations succeeded"
    ((successes >= $3)) || fail "$app: fewer than $3 operations succeeded"
}

start bash "$APPS/prefect/up.sh" 18310 "$SCRATCH/prefect" &>prefect.log
start bash "$APPS/wordpress/up.sh" 18300 "$SCRATCH/wordpress" &>wordpress.log

wordpress() {
    local base=http://127.0.0.1:18300 nonce cookie
    wait_for_port 18300 300
    curl -sfo /dev/null -c cookies -b wordpress_test_cookie=1 -d log=alice -d pwd=throwaway-Pw-4821 $base/wp-login.php
    nonce=$(curl -sf -b cookies "$base/wp-admin/admin-ajax.php?action=rest-nonce")
    cookie=$(awk '$6 ~ /^wordpress_logged_in/ { print $6 "=" $7 }' cookies)
    curl -sf "$base/wp-json/?context=help" | python3 "$CHECKS/wordpress_openapi.py" >wordpress-spec.json
    leaves_data_alone wordpress wordpress-spec.json 80 -H "Cookie: $cookie" -H "X-WP-Nonce: $nonce"
}

prefect() {
    local base=http://127.0.0.1:18310/api before
    wait_for_port 18310 300
    leaves_data_alone prefect $base/openapi.json 140

    # The check can fail: with --destructive, the same tests do change the data.
    before=$(sh "$APPS/prefect/existing.sh" "$SCRATCH/prefect")
    "$THRONG" run prefect-tests/flows.hurl --name bulk_delete --destructive >/dev/null || true
    [[ $(sh "$APPS/prefect/existing.sh" "$SCRATCH/prefect") != "$before" ]] || fail "--destructive deleted nothing"
}

# Side by side, since Prefect can use only one core.
wordpress &
wordpress_check=$!
prefect
wait "$wordpress_check"
