#!/usr/bin/env python3
"""throng beside other load generators, against one nginx. docs/performance.md gives the method."""

import argparse
import json
import os
import re
import statistics
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from harness import HERE, TOOL_CORE, Nginx, memory_mb, nginx, spawn


@dataclass
class Workload:
    url: str
    port_offset: int
    peers: str
    journey: bool = False
    users: int = 64
    think: int = 0
    seconds: int = 5
    http2: bool = False


WORKLOADS = {
    "w1": Workload("http://127.0.0.1:{}/fixed", 0, "wrk"),
    "w2": Workload("http://127.0.0.1:{}", 0, "wrk", journey=True),
    "w3": Workload("http://127.0.0.1:{}", 0, "wrk", journey=True, users=10000, think=5, seconds=20),
    "w4-tls": Workload("https://127.0.0.1:{}/fixed", 1, "wrk,h2load"),
    "w4-h2": Workload("https://127.0.0.1:{}/fixed", 2, "h2load", http2=True),
}
COUNTS = {"wrk": r"(\d+) requests in", "h2load": r"(\d+) succeeded", "k6": r"(?m)^requests (\d+)"}


@dataclass
class Result:
    rate: float
    per_cpu_second: float
    user_us: float
    kernel_us: float
    memory_mb: float


def command(tool: str, job: Workload) -> list[object]:
    if tool == "wrk":
        script = ["-s", HERE / "journey.lua"] if job.journey else []
        return ["wrk", "-t1", f"-c{job.users}", f"-d{job.seconds}s", "--timeout", "10s", *script, job.url]
    if tool == "h2load":
        return ["h2load", "-t1", f"-c{job.users}", "-m1", f"-D{job.seconds}", *([] if job.http2 else ["--h1"]), job.url]
    if tool == "k6":
        return ["k6", "run", "--no-usage-report", "--quiet", "--address", "", HERE / "k6.js"]
    target = [HERE / "journey.hurl", "--variable", f"base={job.url}"] if job.journey else [job.url]
    flags = f"--users {job.users} --duration {job.seconds}s --think {job.think}s --threads 1 --insecure --json run.json"
    return [tool, "load", *target, *flags.split(), *(["--http2"] if job.http2 else [])]


def measure(tool: str, job: Workload, server: Nginx) -> Result:
    log = server.folder / "tool.out"
    before, connections, memory = server.counters()[1], 0, 0.0
    settings = {
        "URL": job.url,
        "USERS": job.users,
        "SECONDS": job.seconds,
        "THINK": job.think,
        "JOURNEY": int(job.journey),
    }
    child = spawn(command(tool, job), TOOL_CORE, log, **{name: str(value) for name, value in settings.items()})
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        memory, connections = max(memory, memory_mb(child.pid, "VmHWM")), max(connections, server.counters()[0])
        time.sleep(0.2)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    tally, requests, usage = server.take_tally(), server.counters()[1] - before, ended[2]
    if child.returncode or not requests:
        sys.exit(f"{tool} ended with status {child.returncode}:\n{log.read_text()}")

    if tool in COUNTS:
        claimed, tolerance = sum(map(int, re.findall(COUNTS[tool], log.read_text()))), 2 * job.users + requests // 1000
    else:
        claimed, tolerance = json.loads((server.folder / "run.json").read_text())["totals"]["requests"], 0
    steps = [tally[f"200. /journey/{step}"] for step in ("form", "login", "account")]
    for invalid, why in [
        (abs(claimed - requests) > tolerance, f"counted {claimed} requests, nginx {requests}"),
        (connections < 0.95 * job.users, f"held {connections} connections for {job.users} users"),
        (any(not line.startswith("200. ") for line in tally), f"failed or pipelined: {tally}"),
        (job.journey and (not min(steps) or max(steps) - min(steps) > job.users), f"skipped steps: {steps}"),
    ]:
        if invalid:
            sys.exit(f"{tool} {why}")
    user, kernel = usage.ru_utime / requests, usage.ru_stime / requests
    return Result(requests / job.seconds, 1 / (user + kernel), user * 1e6, kernel * 1e6, memory)


def report(results: dict[str, list[Result]], throng: str, by_memory: bool) -> None:
    def score(result: Result) -> float:
        return 1 / result.memory_mb if by_memory else result.per_cpu_second

    print(f"{'tool':10}{'req/s':>9}{'req/CPU-s':>11}{'user µs':>9}{'kernel µs':>11}{'MB':>8}  throng's ratio (range)")
    for tool, rounds in results.items():
        median = Result(
            *(statistics.median(column) for column in zip(*(vars(r).values() for r in rounds), strict=True))
        )
        ratios = [score(ours) / score(theirs) for ours, theirs in zip(results[throng], rounds, strict=True)]
        print(
            f"{Path(tool).name:10}{median.rate:9.0f}{median.per_cpu_second:11.0f}{median.user_us:9.2f}"
            f"{median.kernel_us:11.2f}{median.memory_mb:8.1f}"
            f"  {statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--throng", default="target/release/throng")
    parser.add_argument("--peers", help="any of wrk, h2load and k6, or other builds of throng, with commas between")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--port", type=int, default=18000, help="the first of three loopback ports")
    args = parser.parse_args()
    job, throng = WORKLOADS[args.workload], os.path.abspath(args.throng)
    job = replace(job, url=job.url.format(args.port + job.port_offset), seconds=args.seconds or job.seconds)
    tools = [*filter(None, (job.peers if args.peers is None else args.peers).split(",")), throng]
    results: dict[str, list[Result]] = {tool: [] for tool in tools}
    with nginx(args.port) as server:
        for turn in range(args.rounds):
            for tool in reversed(tools) if turn % 2 else tools:
                results[tool].append(measure(tool, job, server))
    report(results, throng, by_memory=job.think > 0)


if __name__ == "__main__":
    main()
