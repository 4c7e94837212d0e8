#!/usr/bin/env bash
# `crawl`, `browse` and `explore` leave the data of WordPress and Prefect as it was.
source .ci/lib.sh
APPS=$SHARED/apps
PASSWORD=throwaway-Pw-4821

prepare() {
    need chromium curl iproute2 nginx php-fpm php-cli php-mysql php-xml php-mbstring mariadb-server \
        wordpress wordpress-theme-twentytwentyone
    # Its first start installs it, which needs the network.
    [[ -e ${APPS_CACHE:-$HOME/.cache/throng-apps}/prefect/.done ]] || bash "$APPS/with.sh" "$APPS/prefect" "$(free_port)" true
    cargo test -q --locked --workspace --test main -- --ignored crawl_guard::in_chromium
}
go_offline prepare

# serve APP: starts it, and sets SITE and BEFORE.
serve() {
    APP=$1
    local port
    port=$(<"$APPS/$APP/port.txt")
    chmod 755 "$SCRATCH"
    start bash "$APPS/$APP/up.sh" "$port" "$SCRATCH/$APP" >"$SCRATCH/$APP.log" 2>&1
    wait_for_port "$port" 300
    SITE=http://127.0.0.1:$port
    BEFORE=$(sh "$APPS/$APP/existing.sh" "$SCRATCH/$APP")
}

# harmless ARGUMENT...: throng completes this run, whatever it finds, and the data is as before.
harmless() {
    "$THRONG" "$@" --json "$SCRATCH/report.json" >"$SCRATCH/output" 2>&1 || [[ $? == 4 ]] || fail "$(cat "$SCRATCH/output")"
    [[ $(sh "$APPS/$APP/existing.sh" "$SCRATCH/$APP") == "$BEFORE" ]] || fail "this changed the data of $APP: throng $*"
}

# holds EXPRESSION: it is true of the last report, in Python.
holds() {
    python3 -c "import json, sys; report = json.load(open(sys.argv[1])); assert $1" "$SCRATCH/report.json" ||
        fail "$1 is false: $(cat "$SCRATCH/output")"
}

serve wordpress
cat >"$SCRATCH/login.hurl" <<'HURL'
GET {{base}}/wp-login.php
POST {{base}}/wp-login.php
[Form]
log: alice
pwd: {{password}}
HTTP 302
HURL
signed_in=(--login "$SCRATCH/login.hurl" --secret "password=$PASSWORD" --ignore-robots)
harmless crawl "$SITE/wp-admin/" "${signed_in[@]}" --no-external
curl -sSL -b "$SCRATCH/cookies" -c "$SCRATCH/cookies" -d "log=alice&pwd=$PASSWORD&redirect_to=/wp-admin/" "$SITE/wp-login.php" >"$SCRATCH/dashboard.html"
python3 - "$SITE/wp-admin/" "$SCRATCH/dashboard.html" "$SCRATCH/report.json" <<'PYTHON' || fail "the admin menu was not reached"
import html, json, re, sys, urllib.parse
admin, dashboard, report = sys.argv[1:]
menu = open(dashboard).read().split('id="adminmenu"')[1].split('id="collapse-menu"')[0]
screens = {urllib.parse.urljoin(admin, html.unescape(link)) for link in re.findall(r"""href=['"](.*?)['"]""", menu)}
reached = {resource["url"] for resource in json.load(open(report))["resources"] if resource.get("status")}
assert len(screens) > 25 and screens <= reached, (len(screens), screens - reached)
print(f"The crawl reached all {len(screens)} screens of the admin menu.")
PYTHON
harmless browse "$SITE/wp-admin/edit-comments.php" "${signed_in[@]}" --users 2 --hops 15 --think 0 --seed 1
# The lists, whose rows have links that act, and all that they load.
lists='^/wp-admin/(edit-comments|plugins|users|edit)\.php$|load-|\.(js|css)\b'
harmless crawl "$SITE/wp-admin/" "${signed_in[@]}" --no-external --render --include "$lists"
printf '%s\n' 'type "alice" into #user_login' 'type "{{password}}" into #user_pass' 'tap #wp-submit' >"$SCRATCH/login.steps"
explore=(--seed 1 --events 25 --replays 0 --interrupt rotate --viewport 1200x900)
harmless explore "$SITE/wp-admin/edit-comments.php" --login "$SCRATCH/login.steps" --secret "password=$PASSWORD" "${explore[@]}"
holds 'report["app"]["coverage"]["avoided"]'

serve prefect
harmless crawl "$SITE/v2/dashboard" --ignore-robots -H "Cookie: session=1"
harmless crawl "$SITE/v2/dashboard" --render --no-external --include '^/v2/variables$'
holds 'any(it["url"].endswith("/v2/variables") and it["status"] == 200 for it in report["resources"])'
harmless explore "$SITE/v2/variables" "${explore[@]}"
holds 'report["app"]["coverage"]["states"] > 3'
