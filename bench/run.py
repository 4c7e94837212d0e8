#!/usr/bin/env python3
"""Times `throng run` beside `hurl --test` and curl, against nginx on loopback."""

import argparse
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    access_log access.log combined buffer=1m flush=50ms;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    keepalive_requests 1000000;
    server {
        listen 127.0.0.1:PORT;
        default_type application/json;
        location / { return 200 '{"path":"$uri","name":"Lamp","price":12.5,"tags":["home","light"]}'; }
    }
}
"""

STEP = """GET http://127.0.0.1:{port}/items/{number}
HTTP 200
[Captures]
name: jsonpath "$.name"
[Asserts]
header "Content-Type" == "application/json"
jsonpath "$.path" == "/items/{number}"
jsonpath "$.tags" count == 2

"""


@contextmanager
def nginx(folder: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    server = subprocess.Popen(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"])
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        yield port
    finally:
        server.terminate()
        server.wait()


def medians(commands: list[list[str]], folder: Path, rounds: int, requests: int) -> list[float]:
    """Seconds for each command. They take turns, so that a change in the machine's load falls on all alike."""
    # The default store is on, in a data folder of its own.
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    log = folder / "access.log"
    log.write_text("")
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(1 + rounds):
        for command, own in zip(commands, times, strict=True):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            own.append(time.perf_counter() - started)
    time.sleep(0.2)
    served, expected = log.read_text().count("\n"), (1 + rounds) * len(commands) * requests
    if served != expected:
        raise SystemExit(f"nginx served {served} requests, not {expected}")
    return [statistics.median(own[1:]) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throng", default="target/release/throng")
    parser.add_argument("--hurl", default="hurl")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    run, hurl = [str(Path(options.throng).resolve()), "run"], [options.hurl, "--test"]
    with tempfile.TemporaryDirectory() as name, nginx(folder := Path(name)) as port:
        (folder / "small").mkdir()
        for number in range(1000):
            (folder / f"small/{number}.hurl").write_text(STEP.format(port=port, number=number))
        (folder / "long.hurl").write_text("".join(STEP.format(port=port, number=number) for number in range(5000)))
        curl = ["curl", "-sf", f"http://127.0.0.1:{port}/items/0"]
        print("| Workload | throng | Peer | Ratio |\n|---|---|---|---|")
        for title, ours, theirs, requests in [
            ("1,000 files, `--test`", [*run, "--test", "small"], [*hurl, "small"], 1000),
            ("1,000 files, throng one at a time", [*run, "small"], [*hurl, "small"], 1000),
            ("One file of 5,000 steps", [*run, "long.hurl"], [*hurl, "long.hurl"], 5000),
            ("One request from a cold start", [*run, "small/0.hurl"], curl, 1),
        ]:
            rounds = options.rounds * (20 if requests == 1 else 1)
            own, peer = medians([ours, theirs], folder, rounds, requests)
            print(f"| {title} | {own * 1e3:.1f} ms | {Path(theirs[0]).name} {peer * 1e3:.1f} ms | {peer / own:.1f}x |")


if __name__ == "__main__":
    main()
