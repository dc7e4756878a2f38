"""A backend against itself under another name: how often does the speedup interval contain 1?

python benchmarks/twins.py MODEL.onnx [quiet] [loaded]
"""

import json
import multiprocessing
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import Targets, load_on_and_off, run_study

RUNS = 20
SUMMARY = "results/summary.csv"
METRICS = "results/model/twin/fp32/local/metrics.json"


def measure(folder: Path, condition: str, targets: Targets) -> None:
    rows = []
    for _ in range(RUNS):
        run_study(folder, folder / "twins.json", SUMMARY, "--forcerun", "time", quiet=True)
        row = json.loads((folder / METRICS).read_text())
        print(
            f"{row['speedup_low']:.3f} to {row['speedup_high']:.3f}  {row['findings']}", flush=True
        )
        rows.append(row)
    covered = sum(row["speedup_low"] <= 1 <= row["speedup_high"] for row in rows)
    half_width = median((row["speedup_high"] - row["speedup_low"]) / 2 for row in rows)
    targets.check(f"{condition}, intervals with 1", f"{covered} of {RUNS}", ">= 17", covered >= 17)
    targets.check(f"{condition}, median half-width", f"{half_width:.1%}", "< 5%", half_width < 0.05)


def main(model: Path, conditions: list[str]) -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = {
            "models": {"model": {"source": str(model)}},
            "backends": {"onnxruntime": None, "twin": {"use": "onnxruntime"}},
            "precisions": ["fp32"],
            "explain": [],
        }
        (folder / "twins.json").write_text(json.dumps(study))
        if "quiet" in conditions:
            measure(folder, "quiet", targets)
        if "loaded" in conditions:
            multiprocessing.Process(target=load_on_and_off, daemon=True).start()
            measure(folder, "loaded", targets)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or ["quiet", "loaded"])
