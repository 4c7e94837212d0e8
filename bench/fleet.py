#!/usr/bin/env python3
"""One hub on one core with many simulated nodes: its CPU, its memory, and how far its live page is behind.

Build the nodes first: cargo build --release -p throng-hub --example simulated_nodes
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from datetime import datetime
from pathlib import Path
from typing import Any

HUB, TOKEN = "http://127.0.0.1:18700", "a-token-for-this-benchmark"
REQUESTS_A_SECOND = 900


def fetch(path: str, body: object = None, method: str | None = None) -> bytes:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = urllib.request.Request(
        HUB + path, None if body is None else json.dumps(body).encode(), headers, method=method
    )
    with urllib.request.urlopen(request) as response:
        return bytes(response.read())


def api(path: str, body: object = None) -> Any:
    return json.loads(fetch(f"/api/{path}", body) or "null")


def measure(hub: int, nodes: int, seconds: int) -> None:
    def used() -> float:
        return sum(map(int, Path(f"/proc/{hub}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    recipe = {"command": "load", "url": HUB, "users": nodes, "duration": "1h", "nodes": nodes, "wait": "2m"}
    run = api("projects/default/runs", recipe)["id"]
    while not api(f"projects/default/runs/{run}/progress")["requests"]:
        time.sleep(0.1)
    began, before, ages = time.time(), used(), []
    while time.time() < began + seconds:
        shown = api(f"projects/default/runs/{run}/progress")["requests"] / nodes / REQUESTS_A_SECOND
        fetch(f"/p/default/runs/{run}/live")
        ages.append(time.time() - shown)
        time.sleep(0.1)
    busy = (used() - before) / (time.time() - began)
    memory = next(line for line in Path(f"/proc/{hub}/status").read_text().splitlines() if "VmHWM" in line).split()[1]
    api(f"projects/default/runs/{run}/stop", {})
    while api(f"projects/default/runs/{run}")["is_running"]:
        time.sleep(0.1)
    start = api(f"projects/default/runs/{run}/report/json")["run"]["started_at"]
    behind = max(ages) - datetime.fromisoformat(start).timestamp()
    print(f"{nodes} nodes: {busy:.0%} of a core, {int(memory) / 1024:.0f} MB, the page at most {behind:.2f} s behind")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="target/release")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seconds", type=int, default=20)
    args = parser.parse_args()
    os.environ.update(THRONG_TOKEN=TOKEN, no_proxy="127.0.0.1")
    with tempfile.TemporaryDirectory() as folder:
        serve = [f"{args.build}/throng", "hub", "--listen", "18700", "--store", f"{folder}/hub.db"]
        hub = subprocess.Popen(["taskset", "-c", "0", *serve], stdout=subprocess.DEVNULL)
        time.sleep(1)
        nodes = subprocess.Popen(["taskset", "-c", "1", f"{args.build}/examples/simulated_nodes", HUB, str(args.nodes)])
        try:
            measure(hub.pid, args.nodes, args.seconds)
        finally:
            for process in (nodes, hub):
                process.kill()
                process.wait()


if __name__ == "__main__":
    main()
