"""The default study under a load that comes and goes: is each speedup the ratio of two rows, and
how long does the timing take beside that of another checkout?

python benchmarks/one_basis.py FOLDER [OTHER_CHECKOUT]
"""

import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

from common import PROJECT, Targets, load_on_and_off, read_rows

TARGET = "results/summary.csv"


def run(checkout: Path, folder: Path, *arguments: str) -> None:
    command = [checkout / "run", TARGET, "--directory", folder, *arguments]
    subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=checkout)


def timing_s(folder: Path) -> float:
    logs = folder / "results/_logs"
    records = [file for stage in ("race", "time") for file in (logs / stage).rglob("*.json")]
    return sum(json.loads(file.read_text())["seconds"] for file in records)


def worst_gap(folder: Path) -> float:
    rows = read_rows(folder)
    assert all(row["status"] == "ok" for row in rows)
    baselines = {row["model"]: row for row in rows if row["speedup_low"] == row["speedup_high"]}

    def gap(row: dict[str, str]) -> float:
        ratio = float(baselines[row["model"]]["latency_ms"]) / float(row["latency_ms"])
        return abs(ratio / float(row["speedup"]) - 1)

    return max(map(gap, rows))


def main(folder: Path, other: Path | None = None) -> None:
    targets, own, others = Targets(), folder / "own", folder / "other"
    studies = {own: PROJECT} | ({others: other} if other else {})
    for place, checkout in studies.items():
        run(checkout, place)
    multiprocessing.Process(target=load_on_and_off, daemon=True).start()
    for place, checkout in studies.items():
        run(checkout, place, "--forcerun", "time")
        print(
            f"{place.name}: {timing_s(place):.0f} s, worst gap {worst_gap(place):.1%}", flush=True
        )
    gap = worst_gap(own)
    targets.check("latencies' ratio against speedup", f"{gap:.1%}", "within 3%", gap <= 0.03)
    if other:
        share = timing_s(own) / timing_s(others)
        targets.check("the timing's time over the other's", f"{share:.2f}", "≤ 0.5", share <= 0.5)
    targets.exit()


if __name__ == "__main__":
    main(*(Path(each).absolute() for each in sys.argv[1:]))
