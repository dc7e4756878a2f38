"""Which precision the compiled module computes in, as counted from its TIR at build time."""

import json
from collections import Counter
from pathlib import Path


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for function in json.loads((traces / "model.json").read_text())["functions"]:
        totals[function["precision"]] += function["calls"] * function["macs"]
    return dict(totals)


def placement(traces: Path, artifact: Path) -> None:
    return None
