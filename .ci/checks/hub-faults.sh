#!/usr/bin/env bash
# Two hubs on a real PostgreSQL and four nodes, against nginx's log, while each of them is killed or cut off.
source .ci/lib.sh
go_offline need nginx-light openssl jq curl postgresql
ROOT=$PWD
cd "$SCRATCH"
export no_proxy='*' THRONG_TOKEN=a-token-for-this-check
TARGET_ADDRESS=0.0.0.0 source "$ROOT/.ci/rows.sh"
start_postgres
postgres=$!

one=http://127.0.0.1:8701 two=http://127.0.0.1:8702
start_hub() { start "$THRONG" hub --listen "0.0.0.0:$1" --private --store "$POSTGRES_URL/postgres" >>hubs.log 2>&1; }
api() { curl -fsS -H "Authorization: Bearer $THRONG_TOKEN" -H 'Content-Type: application/json' "$two/api/$1" "${@:2}"; }
are_free() { [[ $(api nodes | jq 'map(select(.state == "free")) | length') == "$1" ]]; }
latest_is() { api projects/default/runs | jq -e --arg verdict "$1" '.[0] | .verdict == $verdict and (.is_running | not)'; }
# Runs a long load through hub one, does the damage once it has begun, and says how long requests still came.
damaged() {
    : >access.log
    (eventually is_loading && sleep 1 && date +%s.%N >damaged && "${@:3}") &
    expect_exit 3 "$THRONG" load "http://$1:$target/" --rate 40/s --duration "${DURATION:-1m}" --hub $one $2
    wait $!
    sleep 1
    awk -v at="$(<damaged)" 'END { printf "requests ended %.1f s later\n", $1 - at; exit $1 - at > 10 }' access.log ||
        fail "load went on"
}

start_hub 8701
first_hub=$!
start_hub 8702
for hubs in "$one $two" "$one $two" "$two $one" "$two $one"; do
    start "$THRONG" node $hubs --threads 1 2>>nodes.log
done
a_node=$!
eventually are_free 4

echo "Four nodes on two hubs are one machine"
expect_exit 0 "$THRONG" "${load[@]}" --users 12 -n 2000 --hub $one --nodes 4 --json fleet.json
agrees_with_nginx fleet.json
eventually latest_is passed

echo "A schedule fires once each time"
schedule=$(api projects/default/schedules -d '{"name": "often", "cron": "* * * * * *",
    "run": {"command": "run", "url": "http://127.0.0.1:'"$target"'/"}}' | jq -r .id)
has_fired() { (($(wc -l <access.log) >= 5)); }
eventually has_fired
api "projects/default/schedules/$schedule" -X DELETE
[[ -z $(api projects/default/runs | jq -r '.[] | select(.labels.by == "schedule often") | .started_at[:19]' | uniq -d) ]] ||
    fail "a schedule fired twice"
sleep 1

echo "A node is killed"
DURATION=3s damaged 127.0.0.1 '--nodes 4' kill -9 $a_node
says '1 of 4 nodes were lost'

echo "A node's link to the hub is cut, while it can still reach the target"
start unshare --net sleep 600
far=$!
is_apart() { [[ $(readlink /proc/$far/ns/net) != "$(readlink /proc/self/ns/net)" ]]; }
eventually is_apart
for net in 1 2; do
    ip link add near$net type veth peer name far$net netns $far
    ip address add 10.0.$net.1/24 dev near$net && ip link set near$net up
    nsenter -t $far -n sh -c "ip address add 10.0.$net.2/24 dev far$net && ip link set far$net up"
done
start nsenter -t $far -n "$THRONG" node http://10.0.1.1:8701 http://10.0.1.1:8702 --label place=far 2>>nodes.log
eventually are_free 4
damaged 10.0.2.1 '--node-label place=far' ip link set near1 down
ip link set near1 up
eventually are_free 4

echo "PostgreSQL is killed"
kill_postgres() { kill -9 $postgres $(pgrep -P $postgres); }
DURATION=5s damaged 10.0.2.1 '--nodes 4' kill_postgres
start "${POSTGRES[@]}" 2>postgres.log
eventually are_free 4
eventually latest_is incomplete

echo "The hub that conducts is killed"
damaged 10.0.2.1 '--nodes 4' kill -9 $first_hub
eventually latest_is incomplete
eventually are_free 4
expect_exit 0 "$THRONG" load "http://10.0.2.1:$target/" --users 8 -n 80 --hub $two --nodes 4
