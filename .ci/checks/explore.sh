#!/usr/bin/env bash
# `diff` on labelled pairs; `explore` through the real adb on simulated phones, and in Chromium on real web apps.
source .ci/lib.sh
PACKAGES=$CACHE/npm-apps
APK=$SCRATCH/package/apks/ApiDemos-debug.apk

need adb chromium
need_node
need_python django 'django~=5.2.0'
mkdir -p "$PACKAGES"
for package in todomvc@0.1.1 android-apidemos@5.0.0; do
    [[ -f $PACKAGES/${package/@/-}.tgz ]] || (cd "$PACKAGES" && npm pack --silent "$package")
done
tar -xzf "$PACKAGES/todomvc-0.1.1.tgz" -C "$SCRATCH" package/examples/{react,vanillajs}
tar -xzf "$PACKAGES/android-apidemos-5.0.0.tgz" -C "$SCRATCH" package/apks

# reports FINDING...: the last report has each `rule subject`.
reports() {
    python3 -c '
import json, sys
found = {" ".join((f["rule"], f["subject"])) for f in json.load(open(sys.argv[1]))["findings"] if f["evidence"]["confirmed"]}
assert found >= set(sys.argv[2:]), found' "$SCRATCH/report.json" "$@"
}

python3 .ci/checks/pairs.py "$THRONG" "$SHARED/gui"
DEVICE_OUTPUT=$SHARED/gui/device cargo test -q --locked --workspace --lib -- --ignored the_output_of_real_devices
cargo build -q --locked --workspace --examples
python3 bench/explore.py --throng "$THRONG" --apk "$APK" adb

port=$(free_port)
start python3 -m http.server "$port" --bind 127.0.0.1 -d "$SCRATCH/package/examples" 2>/dev/null >&2
wait_for_port "$port"
explore=("$THRONG" explore --seed 1 --replays 4 --json "$SCRATCH/report.json")
expect_exit 4 "${explore[@]}" "http://127.0.0.1:$port/react/" --events 8
reports "lost-text new-todo"
expect_exit 0 "${explore[@]}" "http://127.0.0.1:$port/vanillajs/" --events 40
grep -q '"findings": *\[\]' "$SCRATCH/report.json" || fail "a finding in the vanilla TodoMVC: $(cat "$SCRATCH/output")"

port=$(free_port)
django-admin startproject site_under_test "$SCRATCH"
manage=(python "$SCRATCH/manage.py")
"${manage[@]}" migrate -v 0
DJANGO_SUPERUSER_PASSWORD=open-sesame "${manage[@]}" createsuperuser -v 0 --noinput --username ada --email ada@example.com
start "${manage[@]}" runserver --noreload "127.0.0.1:$port" 2>/dev/null >&2
wait_for_port "$port"
printf '%s\n' 'type "ada" into "Username"' 'type "{{password}}" into "Password"' 'tap "Log in"' >"$SCRATCH/login.steps"
expect_exit 4 "${explore[@]}" "http://127.0.0.1:$port/admin/auth/group/add/" --events 8 \
    --login "$SCRATCH/login.steps" --secret password=open-sesame
reports "lost-choice id_permissions_to"
