#!/usr/bin/env python3
"""Times `throng harvest` on the bank's 82 MB log, and `throng smoke` on its 20,000 cases."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BANK = [sys.executable, str(ROOT.parent / "shared/logs/bank.py")]


def measure(*command: str | Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"exit status {os.waitstatus_to_exitcode(status)}: {command}")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_size(throng: str, cases: int, folder: Path) -> None:
    log, library = folder / f"{cases}.log", folder / str(cases)
    subprocess.run([*BANK, "logs", f"--cases={cases}", f"--lines={cases * 50}", f"--out={log}"], check=True)
    seconds, cpu, memory = measure(throng, "harvest", log, "-o", library)
    size = log.stat().st_size / 1e6
    print(f"harvest {size:.0f} MB: {seconds:.2f} s, {size / cpu:.0f} MB per CPU-second, {memory:.0f} MB of memory")
    with subprocess.Popen([*BANK, "serve"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        http, socket = (word.split("=")[1] for word in server.stdout.readline().split()[1:])
        flags = [f"--variable=base=http://127.0.0.1:{http}", f"--variable=socket=127.0.0.1:{socket}"]
        flags += ["--secret=token=test-token", f"--store={folder / 'store.sqlite'}"]
        try:
            for run in "first run", "with history":
                seconds, cpu, memory = measure(throng, "smoke", library, *flags)
                print(f"smoke {cases} cases, {run}: {seconds:.2f} s, {cpu:.2f} s of CPU, {memory:.0f} MB of memory")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throng", default=str(ROOT / "target/release/throng"))
    parser.add_argument("--cases", type=int, nargs="+", default=[2000, 20000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for cases in arguments.cases:
            measure_size(arguments.throng, cases, Path(folder))


if __name__ == "__main__":
    main()
