"""interface.json: what goes into a graph and comes out of it, for the stages that never load it."""

from pathlib import Path
from typing import NotRequired, TypedDict

from edgebench.files import read_json


class Quantization(TypedDict):
    scale: float
    zero_point: int


class InputSpec(TypedDict):
    dtype: str
    shape: list[int]
    quantization: NotRequired[Quantization]  # of integers that stand for real numbers


class OutputSpec(TypedDict):
    dtype: str
    shape: list[int | None]  # None is a length that depends on the data
    quantization: NotRequired[Quantization]
    sigmoid: bool  # it holds probabilities
    picks_from: NotRequired[int]  # after an ArgMax or a TopK: so many candidates, or 0 if unknown


class Signature(TypedDict):
    inputs: dict[str, InputSpec]
    outputs: dict[str, OutputSpec]


class GraphSignature(Signature):
    quantized: bool


class Interface(GraphSignature):
    batch: int
    macs: int | None  # of one sample
    notes: list[str]
    sha256: str
    keypoint_values: int  # for each box of a pose model; else 0


def read_interface(file: Path) -> Interface:
    return read_json(file)
