"""A pinned nginx, and pinned tools whose CPU time and memory are measured."""

import collections
import contextlib
import http.client
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SERVER_CORE, TOOL_CORE = sorted(os.sched_getaffinity(0))[:2]


def spawn(command: Sequence[object], core: int, log: Path, **env: str) -> subprocess.Popen[bytes]:
    with log.open("w") as out:
        return subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            cwd=log.parent,
            env={**os.environ, "NO_PROXY": "127.0.0.1", "THRONG_STORE": str(log.parent / "store.sqlite"), **env},
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )


def memory_mb(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


@dataclass
class Nginx:
    """Plain HTTP on `port`, TLS on the next, and HTTP/2 on the one after."""

    folder: Path
    port: int
    polls: int = 0

    def counters(self) -> tuple[int, int]:
        """Open connections and requests so far, without this script's own."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", "/status")
            active, _, _, requests = map(int, re.findall(rb"\d+", connection.getresponse().read())[:4])
        self.polls += 1
        return active - 1, requests - self.polls

    def take_tally(self) -> collections.Counter[str]:
        """Every journey step, and any other request that failed or was pipelined."""
        time.sleep(0.3)  # nginx flushes its log every 0.1 s
        with (self.folder / "tally.log").open("r+") as log:
            tally = collections.Counter(log.read().splitlines())
            log.truncate(0)
        return tally


@contextlib.contextmanager
def nginx(port: int) -> Iterator[Nginx]:
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    os.sched_setaffinity(0, {SERVER_CORE})
    row = '<li class="item"><a href="/catalog/{0}">Catalog item number {0}</a></li>'
    orders = [{"id": n, "item": f"item {n}", "price": n + 0.5, "paid": True} for n in range(10)]
    values = {
        "PLAIN": port,
        "TLS": port + 1,
        "H2": port + 2,
        "FIXED": "0123456789" * 60,
        "FILLER": "<ul>" + "".join(map(row.format, range(100, 133))) + "</ul>",
        "ORDERS": json.dumps(orders, separators=(",", ":")),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        template = (HERE / "nginx.conf.in").read_text()
        (folder / "nginx.conf").write_text(re.sub(r"@(\w+)@", lambda m: str(values.get(m[1], m[0])), template))
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
        subprocess.run(f"{certify} -keyout key.pem -out cert.pem".split(), cwd=folder, check=True, capture_output=True)
        server = spawn(
            ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"], SERVER_CORE, folder / "nginx.out"
        )
        try:
            while not (folder / "nginx.pid").exists():  # written once the ports are bound
                if server.poll() is not None:
                    sys.exit("nginx did not start:\n" + (folder / "nginx.out").read_text())
                time.sleep(0.05)
            yield Nginx(folder, port)
        finally:
            server.terminate()
            server.wait()
