#!/usr/bin/env python3
"""Times `throng import` of generated HAR files, up to 200 MB in 5,000 entries: bench/recording.py [THRONG]"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def entry(number: int, token: str) -> dict[str, object]:
    """A page, a call, and three scripts in turn, of 40 KB each. A call sends the token of the page before it."""
    row = f'<tr><td class="name"><a href="/item/{number}">A lamp of brass</a><td>{random.getrandbits(64):x}'
    rows = [{"id": row, "name": "A lamp of brass", "price": 12.5} for row in range(750)]
    path, kind, text = [
        ("page", "text/html", f'<meta name="csrf" content="{token}"><table>' + row * 450),
        ("call", "application/json", json.dumps(rows)),
        *[("app.js", "text/javascript", 'function render(item){return "<td>"+item.name}\n' * 830)] * 3,
    ][number % 5]
    headers = [{"name": "X-CSRF", "value": token}] if path == "call" else []
    request = {"method": "GET", "url": f"http://localhost/{number}/{path}", "headers": headers}
    return {"request": request, "response": {"status": 200, "content": {"mimeType": kind, "text": text}}}


def main() -> None:
    throng = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "target/release/throng")
    tokens = [f"{random.getrandbits(128):x}" for _ in range(1000)]
    for count in (500, 5000):
        with tempfile.TemporaryDirectory() as folder:
            har = Path(folder, "large.har")
            entries = [entry(number, tokens[number // 5]) for number in range(count)]
            har.write_text(json.dumps({"log": {"entries": entries}}))
            began = time.perf_counter()
            command = [throng, "import", str(har), "-o", "large.hurl"]
            done = subprocess.run(command, cwd=folder, env={"HOME": folder}, capture_output=True, text=True, check=True)
            print(
                f"{har.stat().st_size / 1e6:.0f} MB in {time.perf_counter() - began:.2f} s: {done.stdout.splitlines()[0]}"
            )


if __name__ == "__main__":
    main()
