"""The dispatches that an artifact makes, as its build recorded them."""

from pathlib import Path
from typing import TypedDict

from edgebench.files import read_json

DISPATCHES = "dispatches.json"


class Dispatch(TypedDict):
    function: str  # as the profiler names it; layers of one shape share it
    origins: list[str]  # nodes and weights of the ONNX graph that was compiled
    precision: str | None  # in which it multiplies, or else that of the tensor that it writes
    macs: int
    repeats: int  # in one run
    computes: bool  # unlike one that only pads, gathers patches or packs
    bytes: int | None  # read and written


def read_record(artifact: Path) -> list[Dispatch]:
    """In the order in which they are made."""
    dispatches: list[Dispatch] = read_json(artifact / DISPATCHES)
    return dispatches
