#!/usr/bin/env python3
"""Crawls side by side with wget2, and on generated sites of up to a million pages. Needs nginx and wget2.

usage: crawl.py docs FOLDER... | crawl.py scale
Debian's python3.11-doc and postgresql-doc-15 give /usr/share/doc/python3.11/html and postgresql-doc-15/html.
"""

import argparse
import contextlib
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

NGINX = """daemon off; master_process off; pid {scratch}/nginx.pid; error_log /dev/null;
events {{}}
http {{
  include /etc/nginx/mime.types; access_log off; sendfile on; keepalive_requests 10000000;
  server {{ listen 127.0.0.1:{port}; {site} }}
}}"""


@contextlib.contextmanager
def serve(site: str, scratch: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (scratch / "nginx.conf").write_text(NGINX.format(scratch=scratch, port=port, site=site))
    with subprocess.Popen(["nginx", "-e", "/dev/null", "-c", scratch / "nginx.conf"]) as server:
        try:
            time.sleep(0.3)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def measure(command: list[str], scratch: Path) -> tuple[float, float, float, str]:
    """Wall seconds, CPU seconds, peak megabytes and output."""
    with open(scratch / "output", "w+", errors="replace") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=scratch, stdout=output, stderr=output, env=environment(scratch))
        _, _, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        output.seek(0)
        return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()


def environment(scratch: Path) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": str(scratch)}


def reached(output: str) -> str:
    found = re.search(r"([\d,]+) of \1 known", output)
    if not found:
        raise SystemExit(f"the crawl did not reach the whole site:\n{output}")
    return found[1]


def docs(throng: str, folder: Path, rounds: int, scratch: Path) -> None:
    with serve(f"root {folder.resolve()};", scratch) as url:
        ours = [throng, "crawl", url, "--no-external"]
        theirs = ["wget2", "--spider", "-r", "-l", "0", "--max-threads=8", "--accept-regex", f"^{url}", url]
        # In turns, so that both meet the same machine. The first round fills the caches.
        runs = [(measure(ours, scratch), measure(theirs, scratch)) for _ in range(rounds + 1)][1:]
    walls = []
    for name, results in zip(["throng", "wget2"], zip(*runs, strict=True), strict=True):
        wall, cpu, memory = (statistics.median(result[column] for result in results) for column in range(3))
        walls.append(wall)
        print(f"{folder}  {name:7} {wall * 1000:6.0f} ms  {cpu * 1000:6.0f} ms of CPU  {memory:4.0f} MB")
    print(f"{folder}  {reached(runs[0][0][3])} resources in {walls[0] / walls[1]:.2f} of wget2's time")


def generated(digits: int) -> str:
    """Each page links to ten below it, to one far away, to the top ones and to a fragment."""

    def page(number: str, below: bool) -> str:
        menu = [f"/article/{top}#text" for top in range(1, 10)]
        more = [f"/article/{number}{digit}" for digit in range(10) if below] + ["/article/$far"] * bool(number)
        links = "".join(f'<li><a href="{target}">Read on</a>' for target in ["/", *menu, *more])
        text = "Nothing but the number tells this page from the others. " * 20
        return f"return 200 '<!doctype html><title>Page {number}</title><ul>{links}</ul><p id=text>{text}';"

    def location(more_digits: str, below: bool) -> str:
        pattern = rf'"^/article/(?<number>(?<first>[1-9])(?<rest>\d{{{more_digits}}}))$"'
        return f"location ~ {pattern} {{ set $far 7$rest; {page('${number}', below)} }}"

    return (
        f"default_type text/html; location = / {{ {page('', False)} }} location / {{ return 404; }}"
        + location(f"0,{digits - 2}", True)
        + location(str(digits - 1), False)
    )


def scale(throng: str, most_digits: int, scratch: Path) -> None:
    for digits in range(4, most_digits + 1):
        with serve(generated(digits), scratch) as url:
            reports = ["--json", "report.json", "--html", "report.html"]
            wall, cpu, memory, output = measure([throng, "crawl", url, *reports], scratch)
        each = wall / 10**digits * 1e6
        print(f"{reached(output):>9} pages  {wall:6.2f} s  {cpu:6.2f} s of CPU  {each:3.0f} µs each  {memory:4.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["docs", "scale"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--throng", default="target/release/throng", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--digits", type=int, default=6, help="the largest generated site has 10^DIGITS pages")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "scale":
            scale(arguments.throng, arguments.digits, Path(scratch))
        for folder in arguments.folders:
            docs(arguments.throng, folder, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
