#!/usr/bin/env python3
"""throng's memory, minute by minute, during a long run of the journey."""

import argparse
import os
import time

from harness import HERE, TOOL_CORE, memory_mb, nginx, spawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throng", default="target/release/throng")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--pace", default="--users 64")
    parser.add_argument("--port", type=int, default=18000)
    args = parser.parse_args()
    with nginx(args.port) as server:
        flags = f"--variable base=http://127.0.0.1:{args.port} {args.pace} --duration {args.minutes * 60 + 2}s".split()
        child = spawn(
            [os.path.abspath(args.throng), "load", HERE / "journey.hurl", *flags], TOOL_CORE, server.folder / "log"
        )
        for minute in range(1, args.minutes + 1):
            time.sleep(60)
            (server.folder / "tally.log").write_text("")
            print(
                f"{minute:3} min {memory_mb(child.pid, 'VmRSS'):7.1f} MB {server.counters()[1]:12,} requests",
                flush=True,
            )
        child.wait()


if __name__ == "__main__":
    main()
