#!/usr/bin/env python3
"""How far throng's latencies and rate are from the truth, against a server with a known delay.

Build the server first: cargo build --release -p testkit --example delay_server
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import SERVER_CORE, TOOL_CORE, spawn


def load(args: argparse.Namespace, pace: str) -> tuple[float, float, float]:
    """The achieved rate, and the milliseconds that throng's median and p99 are above the server's own."""
    serve = ["taskset", "-c", str(SERVER_CORE), args.server, str(args.delay_us), str(args.seconds + 2)]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server, tempfile.TemporaryDirectory() as folder:
        assert server.stdout
        url = f"http://127.0.0.1:{server.stdout.readline().strip()}/"
        flags = f"{pace} --warm-up 1s --duration {args.seconds}s --threads 1 --json run.json".split()
        spawn([os.path.abspath(args.throng), "load", url, *flags], TOOL_CORE, Path(folder, "log")).wait()
        totals = json.loads(Path(folder, "run.json").read_text())["totals"]
        median, p99 = map(float, server.stdout.readline().split())
    return totals["requests"] / args.seconds, totals["latency_ms"]["p50"] - median, totals["latency_ms"]["p99"] - p99


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throng", default="target/release/throng")
    parser.add_argument("--server", default="target/release/examples/delay_server")
    parser.add_argument("--delay-us", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    users = f"--users {args.delay_us // 4}"
    top = load(args, users)[0]
    print(f"top rate {top:.0f}/s, with {users}\n{'pace':22}{'achieved':>10}{'median, ms':>12}{'p99, ms':>9}")
    for pace in [f"--rate {top * share:.0f}" for share in (0.01, 0.5, 0.9)] + [users]:
        rate, median, p99 = map(statistics.median, zip(*(load(args, pace) for _ in range(args.rounds)), strict=True))
        print(f"{pace:22}{rate:10.0f}{median:+12.3f}{p99:+9.3f}", flush=True)


if __name__ == "__main__":
    main()
