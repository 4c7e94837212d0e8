#!/usr/bin/env python3
"""Times the workbench's pages with 200,000 cases and 30 smoke tests: bench/workbench.py [THRONG [STORE]]

The cases go to the hub's own health check. All 30 tests send only one interface's, to keep this short, and one more sends all.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time

from fleet import HUB, TOKEN, api, fetch

PROJECT = "projects/default"
PAGES = [
    "overview",
    "interfaces",
    "cases",
    "cases?words=%E5%B7%A5%E8%B5%84",
    "cases?words=eur+77",
    "cases?state=failing",
]
PAGES += ["case?path=7.hurl&id=7-4999", "interface?path=7.hurl", "file?path=7.hurl", "flows", "files", "runs", "trends"]


def fill() -> None:
    registry = ""
    for file in range(40):
        registry += f'[[interface]]\nname = "Interface {file}"\napplication = "bank"\nfile = "{file}.hurl"\n'
        text = f"# throng: interface Interface {file}\n"
        for case in range(5000):
            body = {
                "iban": secrets.token_hex(11),
                "amount": case,
                "currency": "EUR",
                "remark": "工资" * (case % 9 == 0),
            }
            text += f"\n# throng: case {file}-{case}\n# throng: id {file}-{case}\nGET {{{{base}}}}/healthz\n"
            text += json.dumps(body, ensure_ascii=False) + "\n"
        fetch(f"/api/{PROJECT}/file", {"path": f"{file}.hurl", "version": 0, "text": text}, "PUT")
    fetch(f"/api/{PROJECT}/file", {"path": "interfaces.toml", "version": 0, "text": registry}, "PUT")
    for paths in [["0.hurl"]] * 30 + [[]]:
        run = api(f"{PROJECT}/runs", {"command": "smoke", "url": HUB, "paths": paths, "name": "all cases"})["id"]
        while api(f"{PROJECT}/runs/{run}")["is_running"]:
            time.sleep(0.05)


def main() -> None:
    throng = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "target/release/throng")
    os.environ.update(THRONG_TOKEN=TOKEN, no_proxy="127.0.0.1")
    with tempfile.TemporaryDirectory() as folder:
        store = sys.argv[2] if len(sys.argv) > 2 else f"{folder}/hub.db"
        hub = subprocess.Popen([throng, "hub", "--listen", "18700", "--store", store], stdout=subprocess.DEVNULL)
        try:
            time.sleep(1)
            fill()
            for page in PAGES:
                began = time.perf_counter()
                fetch(f"/p/default/{page}")
                print(f"{(time.perf_counter() - began) * 1e3:6.0f} ms  {page}")
        finally:
            hub.kill()
            hub.wait()


if __name__ == "__main__":
    main()
