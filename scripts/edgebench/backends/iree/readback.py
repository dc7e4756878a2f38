"""Which precision the compiled module multiplies in, as its build read it from the dispatches."""

from collections import Counter
from pathlib import Path

from edgebench.backends.iree.record import read_record


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    macs: Counter[str] = Counter()
    for dispatch in read_record(artifact):
        if dispatch["precision"]:
            macs[dispatch["precision"]] += dispatch["macs"] * dispatch["repeats"]
    return dict(+macs)


def placement(traces: Path, artifact: Path) -> None:
    return None
