"""The first runs of a graph, which show its outputs and against which its rewrites are checked."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edgebench.errors import Failed, Unsupported
from edgebench.graph.rewrites import Trials
from edgebench.graph.session import open_plain
from edgebench.graph.shapes import DynamicShape, as_key, setting
from edgebench.graph.structure import opset_of
from edgebench.graph.tensors import describe, random_tensor
from edgebench.runner.feeds import Tensors

CHECKED_BATCHES = 2
OLDEST_OPSET = 7  # ONNX Runtime's

# Given the inputs' types and shapes and the batch, it returns values from the data set.
Example = Callable[[dict[str, Any], int], Tensors]


def run_trials(
    file: Path, graph: onnx.GraphProto, example: Example | None = None, batch: int = 1
) -> Trials:
    """On random inputs, or on the example where the graph takes only certain values."""
    generator, run = np.random.default_rng(0), open_plain(file)
    tensors = {value.name: describe(value)._asdict() for value in graph.input}
    batches = [
        {name: random_tensor(generator, **tensor) for name, tensor in tensors.items()}
        for _ in range(CHECKED_BATCHES)
    ]
    try:
        return [(inputs, run(inputs)) for inputs in batches]
    except MemoryError:
        raise
    except Exception as error:
        if example is None:
            raise Failed(f"{_not_with(tensors)}{_advice(tensors)}: {error}") from error
    real = example(tensors, batch)
    try:
        return [(real, run(real))]
    except MemoryError:
        raise
    except Exception as error:
        raise Failed(f"{_not_with(tensors)}, from the data set: {error}") from error


def require_known_opset(model: onnx.ModelProto) -> None:
    """For a graph that does not run. Some operators have never changed, so one may."""
    opset, newest = opset_of(model), onnx.defs.onnx_opset_version()
    if opset and not OLDEST_OPSET <= opset <= newest:
        raise Unsupported(
            f"the graph has opset {opset}, and {OLDEST_OPSET} to {newest} are supported; export it "
            "again with one of those"
        )


def require_free_batch(
    batch: int,
    outputs: Tensors | None,
    declared: dict[str, DynamicShape],
    run_one: Callable[[], Trials],
) -> None:
    """Exporters leave a Reshape to [1, -1] behind a dynamic batch. No `outputs`: it did not run."""
    suspects = {
        name: each.shape for name, each in (outputs or {}).items() if each.shape[:1] == (1,)
    }
    if batch == 1 or (outputs is not None and not suspects):
        return
    alone = None
    with suppress(Failed):
        (_, alone), *_ = run_one()
    if alone is None:
        return
    signs = [
        f"its output {name!r} becomes {list(shape)}"
        for name, shape in suspects.items()
        if _is_folded(shape, alone[name].shape, declared[name], batch)
    ]
    if signs or outputs is None:
        raise Failed(
            f"the graph has a batch of 1 built in: at a batch of {batch} "
            f"{signs[0] if signs else 'it does not run'}; set `batch: 1`, or export it again "
            "without the fixed length, which is often in a Reshape"
        )


def _is_folded(
    shape: tuple[int, ...], alone: tuple[int, ...], declared: DynamicShape, batch: int
) -> bool:
    """The samples share an axis with their values. A recurrent state's [1, batch, n] does not."""
    if len(shape) != len(alone):
        return False
    is_batch_first = len(declared) == len(shape) and declared[0] is None
    return any(
        length == batch * one and (one > 1 or (is_batch_first and declared[axis] == 1))
        for axis, (length, one) in enumerate(zip(shape, alone, strict=True))
    )


def _not_with(tensors: dict[str, Any]) -> str:
    shapes = ", ".join(f"{name!r} as {tensor['shape']}" for name, tensor in tensors.items())
    return f"the graph does not run with {shapes}"


def _advice(tensors: dict[str, Any]) -> str:
    """A few numbers beside the data are settings, such as a sample rate or an image's size."""
    few = [name for name, each in tensors.items() if np.prod(each["shape"]) <= 4]
    if not few or len(tensors) == 1:
        return ""
    values = ", ".join(f"{as_key(name)}: VALUE" for name in few)
    return (
        f" on random values; use a data set of `arrays`, or {setting('constants', f'{{{values}}}')}"
    )
