"""Agreement, INT8 quality, size and speed of the three backends on the ResNets.

EDGEBENCH_DATA=/data python benchmarks/imagenet.py FOLDER
"""

import sys
from pathlib import Path

from common import PROJECT, Targets, read_rows, run_study


def main(folder: Path) -> None:
    run_study(folder, PROJECT / "studies/imagenet.yaml", "--config", "strict=true")
    rows = {(row["model"], row["backend"], row["precision"]): row for row in read_rows(folder)}
    has_vnni = "vnni" in (folder / "results/devices/local.json").read_text()
    targets = Targets()

    def at_least(variant: tuple[str, ...], what: str, value: float, least: float) -> None:
        targets.check(f"{'/'.join(variant)} {what}", f"{value:.3f}", f">= {least}", value >= least)

    for variant, row in rows.items():
        model, backend, precision = variant
        if precision == "fp32":
            at_least(variant, "agreement", float(row["agreement"]), 0.998)
        else:
            at_least(variant, "change in points", 100 * float(row["quality_delta"]), -1.5)
            shrinkage = int(rows[model, backend, "fp32"]["size_bytes"]) / int(row["size_bytes"])
            at_least(variant, "times smaller", shrinkage, 3.5)
        if (backend, precision) == ("onnxruntime", "int8"):
            at_least(variant, "speedup", float(row["speedup"]), 2.5 if has_vnni else 1.25)
        if (backend, precision) == ("tvm", "fp32"):
            at_least(variant, "speedup", float(row["speedup"]), 0.5)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
