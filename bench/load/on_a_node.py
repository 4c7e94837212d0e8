#!/usr/bin/env python3
"""The journey's requests a second on a hub's node, beside the same run made locally on the same core."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from harness import SERVER_CORE, TOOL_CORE, nginx, spawn

HUB = "http://127.0.0.1:18700"


def main() -> None:
    throng = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "target/release/throng")
    journey = [
        throng,
        "load",
        Path(__file__).resolve().parent / "journey.hurl",
        "--variable=base=http://127.0.0.1:18000",
    ]
    with nginx(18000) as server:

        def rate(core: int, *flags: str) -> float:
            pace = ["--users=64", "--duration=3s", "--threads=1", "--json=run.json"]
            spawn([*journey, *pace, *flags], core, server.folder / "run.log", THRONG_TOKEN="bench").wait()
            return float(json.loads((server.folder / "run.json").read_text())["totals"]["rate"])

        serve = [throng, "hub", "--listen=18700", "--store=hub.db"]
        hub = spawn(serve, SERVER_CORE, server.folder / "hub.log", THRONG_TOKEN="bench")
        node = spawn([throng, "node", HUB], TOOL_CORE, server.folder / "node.log", THRONG_TOKEN="bench")
        try:
            time.sleep(1)
            ratios = [rate(SERVER_CORE, "--hub", HUB) / rate(TOOL_CORE) for _ in range(5)]
        finally:
            node.kill()
            hub.kill()
    print(f"a node has {statistics.median(ratios):.2f} of the local rate ({min(ratios):.2f}-{max(ratios):.2f})")


if __name__ == "__main__":
    main()
