#!/usr/bin/env bash
# A tester's day in the workbench, in Chromium, against the bank.
source .ci/lib.sh
need chromium
need_node
ROOT=$PWD
cd "$SCRATCH"
bank=(python3 "$SHARED/logs/bank.py")
"${bank[@]}" logs --cases 640 --lines 100 --out bank.log
healthy=$(free_port) faulty=$(free_port) socket=$(free_port)
start "${bank[@]}" serve --port "$healthy" --socket-port "$socket" --latency 0 &>/dev/null
start "${bank[@]}" serve --port "$faulty" --latency 0 --fault wrong-code &>/dev/null
start "$THRONG" hub --listen "$(free_port)" >hub.log
eventually grep welcome hub.log
wait_for_port "$faulty"
node "$ROOT/.ci/checks/workbench.mjs" "$(grep -o 'http.*/welcome.*' hub.log)" "$healthy" "$faulty" "$socket"
