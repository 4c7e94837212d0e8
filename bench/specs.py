#!/usr/bin/env python3
"""Times `throng import` beside zeep on the public WSDLs, and `throng mock` beside nginx. Needs zeep, nginx and wrk."""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

BODY = '{"name":"Lamp","price":12.5,"tags":["home","light"]}'
NGINX = """
daemon off; worker_processes auto; pid nginx.pid; error_log error.log;
events {}
http {
    access_log off; keepalive_requests 100000000; default_type application/json;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen 127.0.0.1:PORT reuseport; location / { return 200 'BODY'; } }
}
"""
# The WSDLs name real hosts, so only files are read.
ZEEP = """
import json, pathlib, sys, time, zeep
wsdls, transport = pathlib.Path(sys.argv[1]), zeep.Transport()
catalog = json.loads((wsdls / "catalog.json").read_text())
transport.load = lambda url: (wsdls / catalog.get(url, url)).read_bytes()
started = time.perf_counter()
zeep.Client(str(wsdls / sys.argv[2]), transport=transport, settings=zeep.Settings(forbid_entities=False))
print(time.perf_counter() - started)
"""


def imports(throng: str, wsdls: Path, folder: Path) -> None:
    names = list(json.loads((wsdls / "operations.json").read_text()))
    ours = []
    for turn in range(3):
        started = time.perf_counter()
        for number, name in enumerate(names):
            flags = ["-o", str(folder / f"{turn}-{number}"), "--offline", "--catalog", str(wsdls / "catalog.json")]
            subprocess.run([throng, "import", str(wsdls / name), *flags], check=True, capture_output=True)
        ours.append(time.perf_counter() - started)
    own, started = statistics.median(ours), time.perf_counter()
    commands = ([sys.executable, "-c", ZEEP, str(wsdls), name] for name in names)
    loading = sum(float(subprocess.run(command, check=True, capture_output=True).stdout) for command in commands)
    whole = time.perf_counter() - started
    print(f"{len(names)} WSDLs, a process for each: throng imports in {own:.2f} s")
    print(f"  zeep loads in {whole:.2f} s: {whole / own:.1f} times")
    print(f"  zeep without starting Python and importing zeep, {loading:.2f} s: {loading / own:.1f} times")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def rate(port: int) -> float:
    command = ["wrk", "-t1", "-c64", "-d2s", f"http://127.0.0.1:{port}/items/1"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in output or "Socket errors" in output:
        raise SystemExit(output)
    return float(re.findall(r"Requests/sec:\s+(\S+)", output)[0])


def mock(throng: str, folder: Path) -> None:
    ports = free_port(), free_port()
    entry: dict[str, Any] = {
        "startedDateTime": "2024-03-11T10:00:00Z",
        "request": {"method": "GET", "url": "http://shop.invalid/items/1", "headers": []},
        "response": {"status": 200, "headers": [], "content": {"mimeType": "application/json", "text": BODY}},
    }
    (folder / "shop.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(ports[1])).replace("BODY", BODY))
    commands = [
        [throng, "mock", "shop.har", "--listen", f"127.0.0.1:{ports[0]}"],
        ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"],
    ]
    servers = [subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) for command in commands]
    try:
        time.sleep(1)
        rounds = [[rate(port) for port in ports] for _ in range(5)]
    finally:
        for server in servers:
            server.terminate()
            server.wait()
    own, peer = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    print(f"A recorded reply: the mock serves {own:,.0f} a second, nginx {peer:,.0f}: {own / peer:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throng", type=Path, default=Path("target/release/throng"))
    parser.add_argument("--wsdls", type=Path, default=Path("../shared/specs/wsdl"))
    options = parser.parse_args()
    os.environ["PATH"] += ":/usr/sbin"
    with tempfile.TemporaryDirectory() as folder:
        imports(str(options.throng.resolve()), options.wsdls.resolve(), Path(folder))
        mock(str(options.throng.resolve()), Path(folder))


if __name__ == "__main__":
    main()
