"""Scores `throng diff` on folders of labelled screen pairs. Usage: pairs.py THRONG GUI_FOLDER"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

THRESHOLDS = (100, 99.9, 99, 95, 90)


@dataclass
class Judged:
    name: str
    is_bug: bool
    similarity: float
    # None where the label names no widget.
    is_right_widget: bool | None


def overlap(first: list[int], second: list[int]) -> float:
    """Intersection over union."""

    def area(box: list[int]) -> int:
        return max(0, box[2] - box[0]) * max(0, box[3] - box[1])

    common = area([*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])])
    return common / (area(first) + area(second) - common)


def judge(throng: str, pair: Path) -> Judged:
    label = json.loads((pair / "label.json").read_text())
    control = ["--control", "control.png"] if (pair / "control.png").exists() else []
    command = [throng, "diff", "before.png", "after.png", *control, "--json", "-"]
    ran = subprocess.run(command, cwd=pair, capture_output=True, check=False)
    report = json.loads(ran.stdout)
    assert ran.returncode == (4 if report["findings"] else 0), ran.stderr
    is_right = None
    if label["bug"] and "bounds" in label:
        is_right = any(overlap(first["evidence"]["bounds"], label["bounds"]) > 0.5 for first in report["findings"][:1])
    if bool(report["findings"]) != label["bug"] or is_right is False:
        print("wrong:", pair.name, label, [(f["rule"], f["subject"], f["evidence"]) for f in report["findings"][:3]])
    return Judged(pair.name, label["bug"], report["similarity"], is_right)


def score(throng: str, folder: Path) -> tuple[float, int, int, float]:
    """Prints the table, and gives the share missed, the false alarms, the good pairs and the share of right widgets."""
    pairs = [judge(throng, label.parent) for label in sorted(folder.glob("*/label.json"))]
    bugs = sum(pair.is_bug for pair in pairs)
    rows = []
    for threshold in THRESHOLDS:
        found = sum(pair.is_bug for pair in pairs if pair.similarity < threshold)
        alarms = sum(not pair.is_bug for pair in pairs if pair.similarity < threshold)
        counts = [folder.name, threshold, found, bugs - found, alarms, len(pairs) - bugs - alarms]
        rates = [found / max(1, found + alarms), found / bugs, 2 * found / (found + alarms + bugs)]
        print("|", " | ".join([*map(str, counts), *(f"{rate:.2f}" for rate in rates)]), "|")
        rows.append((1 - found / bugs, alarms))
    widgets = [pair.is_right_widget for pair in pairs if pair.is_right_widget is not None]
    print(f"the first finding outlines the labelled widget in {sum(widgets)} of {len(widgets)}")
    return *rows[0], len(pairs) - bugs, sum(widgets) / max(1, len(widgets))


def main() -> None:
    throng, gui = sys.argv[1], Path(sys.argv[2])
    missed, alarms, good, right = score(throng, gui / "pairs")
    real_missed, real_alarms, _, _ = score(throng, gui / "real-pairs")
    assert missed < 0.02 and alarms / good < 0.05 and right >= 0.95
    assert real_missed == 0 and real_alarms <= 1


if __name__ == "__main__":
    main()
