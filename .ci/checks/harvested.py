"""Holds `throng harvest` and `throng smoke` against the known answers in shared/logs."""

import contextlib
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

THRONG = os.environ["THRONG"]
LOGS, SCRATCH = Path(sys.argv[1]), Path(sys.argv[2])
CASES, HEALTHY_RUNS = int(sys.argv[3]), int(sys.argv[4])
BANK = [sys.executable, str(LOGS / "bank.py")]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def comparable(exchange: dict[str, Any], sample: str) -> str:
    row = [exchange[name] for name in ("method", "path", "body", "status", "response")]
    if sample == "logbook-json":
        row = [json.loads(part) if str(part).startswith(("{", "[")) else part for part in row]
    return json.dumps([*row, bool(exchange.get("incomplete"))], sort_keys=True, ensure_ascii=False)


def check_samples() -> None:
    wrong = []
    logs = sorted((LOGS / "samples").glob("*.log"))
    for log in logs:
        command = [THRONG, "harvest", str(log), "--print", "--keep-personal-data"]
        lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
        found = Counter(comparable(json.loads(line), log.stem) for line in lines)
        truth = Counter(comparable(row, log.stem) for row in json.loads(log.with_suffix(".truth.json").read_text()))
        if found != truth:
            wrong.append(log.stem)
            for title, rows in ("lacks", truth - found), ("invents", found - truth):
                print(log.stem, title, rows.total(), *(row[:300] for row in sorted(rows)[:1]))
    assert logs and not wrong, wrong
    print(f"every exchange of {len(logs)} samples")


@contextlib.contextmanager
def bank(*flags: str) -> Iterator[list[str]]:
    with subprocess.Popen([*BANK, "serve", *flags], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        http, socket = (word.split("=")[1] for word in server.stdout.readline().split()[1:])
        try:
            yield [f"--variable=base=http://127.0.0.1:{http}", f"--variable=socket=127.0.0.1:{socket}"]
        finally:
            server.terminate()


def smoke(target: list[str], *flags: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The report and its errors."""
    path = SCRATCH / "out" / "report.json"
    command = [THRONG, "smoke", str(SCRATCH / "out" / "library"), *target, "--secret=token=test-token", *flags]
    done = subprocess.run([*command, f"--json={path}"], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 4), done.stdout + done.stderr
    report = json.loads(path.read_text())
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert bool(errors) == (done.returncode == 4)
    return report, errors


def is_named(subject: str, name: str, interface: dict[str, str]) -> bool:
    if interface["kind"] == "soap":
        return name in subject
    start, _, rest = interface["path"].partition("{")
    return start in subject and subject.endswith(rest.partition("}")[2])


def check_bank() -> None:
    log, truth_file, out = SCRATCH / "app.log", SCRATCH / "truth.json", SCRATCH / "out"
    os.environ["THRONG_STORE"] = str(out / "store.sqlite")
    output(*BANK, "logs", f"--cases={CASES}", f"--lines={CASES * 50}", f"--truth={truth_file}", f"--out={log}")
    truth = json.loads(truth_file.read_text())
    output(THRONG, "harvest", log, "-o", out / "library")
    files = list((out / "library").glob("*.hurl"))
    assert len(files) == len(truth["interfaces"]), len(files)
    assert sum(file.read_text().count("# throng: case ") for file in files) == CASES

    with bank() as target:
        report, errors = smoke(target, f"--html={out / 'report.html'}")
        assert not errors, errors
        assert report["totals"]["requests"] - report["totals"]["failed"] == truth["ok"], report["smoke"]["errors"]
    with bank("--flaky=0.002") as target:
        for _ in range(HEALTHY_RUNS):
            assert not (errors := smoke(target)[1]), errors
    print(f"{CASES} cases, {truth['ok']} succeed, and {HEALTHY_RUNS} healthy runs raise no alarm", flush=True)
    for fault, name, _text in (line.split("\t") for line in output(*BANK, "--list-faults").splitlines()):
        with bank(f"--fault={fault}", "--flaky=0.002") as target:
            errors = smoke(target)[1]
        assert errors and all(is_named(e["subject"], name, truth["interfaces"][name]) for e in errors), (fault, errors)
        print(f"{fault}: {errors[0]['subject']}: {errors[0]['message']}", flush=True)
    print("leaks:", output(*BANK, "leaks", truth_file, out), end="")


check_samples()
check_bank()
