#!/usr/bin/env python3
"""Measures the store and the reports: bench/history.py THRONG [day] [list] [cold URL] [storing URL]

day      renders a simulated run of 24 hours and 50 steps
list     times `throng runs` with 10,000 runs stored
cold     times one stored request against curl
storing  gives the CPU time that the store adds to a five-second load
"""

import json
import math
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


def histogram(median_us: float, count: int, bits: int) -> list[int]:
    """Log-normal times in the stored form, with 2**bits buckets to each doubling."""
    normal = statistics.NormalDist(math.log(median_us), 0.5)
    steps = range(-3 << bits, 4 << bits)
    edges = [median_us * 2 ** (step / 2**bits) for step in steps]
    buckets: Counter[int] = Counter()
    for low, high in zip(edges, edges[1:], strict=False):
        shift = max(int(low).bit_length() - 9, 0)
        share = normal.cdf(math.log(high)) - normal.cdf(math.log(low))
        buckets[(shift << 8) + (int(low) >> shift)] += int(count * share + random.random())
    used = sorted(+buckets)
    pairs = [
        number for last, bucket in zip([0, *used], used, strict=False) for number in (bucket - last, buckets[bucket])
    ]
    return [buckets.total(), int(median_us * 1.13 * count), int(edges[0]), int(edges[-1]), *pairs]


def duration(seconds: int) -> dict[str, int]:
    return {"secs": seconds, "nanos": 0}


def step(order: int, requests: int) -> dict[str, Any]:
    latency = histogram(5000 + 3000 * order, requests, 8)
    spread = dict(zip(["count", "sum_us", "min_us", "max_us"], latency, strict=False))
    counts = {"requests": latency[0], "failed": 0, "statuses": {"200": latency[0]}, "errors": {}}
    phases = dict.fromkeys(["dns", "connect", "tls", "first_byte", "download"], spread)
    sizes = {"bytes_sent": requests * 200, "bytes_received": requests * 4000}
    return {"kind": "request", "order": order, "latency": latency, "phases": phases, **counts, **sizes}


def moment(start: int, length: int, steps: int) -> list[int]:
    busy = 1.5 + math.sin(start / 7000) + random.random() / 5
    each = int(length * 20 * busy)
    by_step = [number for order in range(steps) for number in (each, 0, int(each * (5000 + 3000 * order) * busy))]
    head = [start * 10**6, length * 10**6, 500, each * steps, 0, each * steps * 4000, steps]
    return head + by_step + histogram(40_000 * busy, each * steps, 5)


def simulated(seconds: int, steps: int) -> dict[str, Any]:
    halvings = max(math.ceil(math.log2(seconds / 2000)), 0)
    names = [f"GET /api/resource-{order}" for order in range(steps)]
    pace = {"load": "users", "start": 500, "stages": [{"duration": duration(seconds), "to": 500}]}
    outline = {"command": "load", "labels": {}, "variables": {}, "requirements": [], "seed": 1, "reproduce": ""}
    moments = [moment(start, 1 << halvings, steps) for start in range(0, seconds, 1 << halvings)]
    return {
        "outline": {**outline, "pace": {**pace, "warm_up": duration(0)}, "share": {"index": 0, "of": 1}},
        "elapsed": duration(seconds),
        "tally": {"iterations": 0, "steps": {name: step(order, seconds * 30) for order, name in enumerate(names)}},
        "timeline": {"halvings": halvings, "steps": names, "moments": moments},
        "ending": {"verdict": "passed", "findings": []},
        **dict.fromkeys(["failures", "cases", "strains", "found"], []),
    }


def store(throng: str, run: dict[str, Any], copies: int, tests: int) -> None:
    for number in range(copies):
        started = datetime.fromtimestamp(1_790_000_000 + number * 600, UTC).isoformat()
        run["outline"].update(id=f"{random.getrandbits(64):016x}", test=f"test-{number % tests}", started_at=started)
        Path(f"{number}.json").write_text(json.dumps({"throng_run": 1, "run": run}))
    timed([throng, "runs", "import", *(f"{number}.json" for number in range(copies))])


def timed(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (time.perf_counter() - began) * 1000


def medians(commands: list[list[str]], rounds: int) -> list[float]:
    """In turn, so that a change in the machine's speed touches all alike."""
    times = [[timed(command) for command in commands] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=False)]


def day(throng: str) -> None:
    store(throng, simulated(24 * 3600, 50), 21, 1)
    [took] = medians([[throng, "report", "--html", "day.html"]], 5)
    print(f"24 hours, 50 steps, 20 earlier runs: {took:.0f} ms, {Path('day.html').stat().st_size / 1e6:.2f} MB")


def listing(throng: str) -> None:
    store(throng, simulated(5, 1), 10_000, 20)
    newest, none = medians([[throng, "runs"], [throng, "runs", "--label", "no=match"]], 30)
    print(f"10,000 runs: {newest:.1f} ms for the newest, {none:.1f} ms to search them all")


def cold(throng: str, url: str) -> None:
    Path("one.hurl").write_text(f"GET {url}\nHTTP 200\n")
    run = [throng, "run", "one.hurl"]
    stored, unstored, curl = medians([run, [*run, "--no-store"], ["curl", "-s", url]], 200)
    print(f"one request: {stored:.1f} ms stored, {unstored:.1f} ms not stored, curl {curl:.1f} ms")


def storing(throng: str, url: str) -> None:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # At full speed the engine's own noise would hide it. What is stored does not grow with the rate.
    def cost(*flags: str) -> float:
        before = used()
        timed([throng, "load", url, "--rate", "100/s", "--threads", "1", "--duration", "5s", *flags])
        return used() - before

    stored, unstored = (
        statistics.median(each) for each in zip(*[(cost(), cost("--no-store")) for _ in range(3)], strict=False)
    )
    print(f"The store adds {(stored - unstored) * 1e3:.1f} ms, {(stored - unstored) / 5:.2%} of a busy thread's time")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    throng, words = str(Path(sys.argv[1]).resolve()), iter(sys.argv[2:])
    random.seed(1)
    for word in words:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["THRONG_STORE"] = "runs.db"
            if word in ("day", "list"):
                (day if word == "day" else listing)(throng)
            else:
                {"cold": cold, "storing": storing}[word](throng, next(words))


if __name__ == "__main__":
    main()
