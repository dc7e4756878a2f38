"""The `simplify` stage. A data set's arrays help where random values will not do."""

from functools import partial
from pathlib import Path
from typing import Any

from edgebench.datasets.arrays import first_batch
from edgebench.datasets.npz import StoredArray, arrays_of
from edgebench.engine.stamps import note_read
from edgebench.errors import Failed, Transient, Unsupported
from edgebench.graph import storage
from edgebench.graph.simplify import simplify
from edgebench.stages.requests import SimplifyRequest


def run(request: SimplifyRequest) -> None:
    exported, constants = request.exported, request.constants
    attempt = partial(
        simplify, exported, request.simplified, request.ops, request.interface, request.shape
    )
    try:
        return attempt(constants)
    except Failed as fault:
        if request.arrays is None or isinstance(fault, Transient | Unsupported):
            raise
        print(f"Without the data set, {fault}")
    note_read(arrays := Path(request.arrays))
    settled = _settings(exported, arrays, constants) if request.is_onnx else {}
    remarks = [
        f"The input {name!r} is built in as {value}, which it is in every sample, because the "
        "graph does not run on random values."
        for name, value in settled.items()
    ]
    return attempt(constants | settled, partial(first_batch, arrays), remarks)


def _settings(exported: Path, file: Path, constants: dict[str, Any]) -> dict[str, Any]:
    """The inputs that are one whole number throughout, such as a sample rate."""
    inputs = {value.name for value in storage.load_structure(exported).graph.input}
    arrays = {
        name: each for name, each in arrays_of(file).items() if name in inputs - constants.keys()
    }
    values = {name: _only_value(each) for name, each in arrays.items()}
    settled = {name: value for name, value in values.items() if value is not None}
    return settled if len(settled) < len(arrays) else {}


def _only_value(array: StoredArray) -> Any:
    if array.dtype.kind not in "biu" or set(array.shape[1:]) - {1}:
        return None
    values = {
        sample.item() for sample in array.samples(range(array.shape[0] if array.shape else 1))
    }
    return values.pop() if len(values) == 1 else None
