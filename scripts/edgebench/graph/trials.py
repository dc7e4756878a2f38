"""The first runs of a graph, which show its outputs and against which its rewrites are checked."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxsim

from edgebench.api.interface import InputSpec
from edgebench.api.tensors import Tensors
from edgebench.errors import Failed, Unsupported
from edgebench.graph import storage
from edgebench.graph.comparison import Comparison, matches
from edgebench.graph.interface import input_specs
from edgebench.graph.session import open_plain
from edgebench.graph.shapes import DynamicShape, as_key, setting
from edgebench.graph.structure import PER_CHANNEL_OPSET, opset_of
from edgebench.graph.tensors import random_tensor
from edgebench.tool_output import lacks_memory

PER_CHANNEL_IR_VERSION = 7
ROUNDING_FUSIONS = [
    *("fuse_add_bias_into_conv", "fuse_bn_into_conv", "fuse_consecutive_log_softmax"),
    *("fuse_matmul_add_bias_into_gemm", "fuse_qkv"),
]

Trials = list[tuple[Tensors, Tensors]]  # inputs, and the outputs that they must give
Rewrite = Callable[[Path, Path], None]

CHECKED_BATCHES = 2
OLDEST_OPSET = 7  # ONNX Runtime's

# Given the inputs' types and shapes and the batch, it returns values from the data set.
Example = Callable[[dict[str, InputSpec], int], Tensors]


def run_trials(
    file: Path, graph: onnx.GraphProto, example: Example | None = None, batch: int = 1
) -> Trials:
    """On random inputs, or on the example where the graph takes only certain values."""
    generator, run = np.random.default_rng(0), open_plain(file)
    tensors = input_specs(graph)
    batches = [
        {
            name: random_tensor(generator, each["dtype"], each["shape"])
            for name, each in tensors.items()
        }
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


def _not_with(tensors: dict[str, InputSpec]) -> str:
    shapes = ", ".join(f"{name!r} as {tensor['shape']}" for name, tensor in tensors.items())
    return f"the graph does not run with {shapes}"


def _advice(tensors: dict[str, InputSpec]) -> str:
    """A few numbers beside the data are settings, such as a sample rate or an image's size."""
    few = [name for name, each in tensors.items() if np.prod(each["shape"]) <= 4]
    if not few or len(tensors) == 1:
        return ""
    values = ", ".join(f"{as_key(name)}: VALUE" for name in few)
    return (
        f" on random values; use a data set of `arrays`, or {setting('constants', f'{{{values}}}')}"
    )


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


def simplest_equivalent(graph: Path, trials: Trials, quantized: bool) -> tuple[Path, list[str]]:
    """The best graph that gives the same outputs, written beside `graph`, and notes on it."""
    notes = []
    opset = opset_of(storage.load_structure(graph))
    if opset and opset < PER_CHANNEL_OPSET:
        raised = graph.with_name("raised.onnx")
        if cause := _fault_of(_raise_opset, graph, raised, trials):
            notes.append(
                f"The graph stays at opset {opset}, which has no INT8 weights per channel, as "
                f"the version converter did not succeed: {cause}."
            )
        else:
            graph = raised
    # Fused layers round differently. That may tip a QuantizeLinear, or a tie between two boxes.
    fused, unfused = graph.with_name("fused.onnx"), graph.with_name("unfused.onnx")
    if not quantized:
        if not (cause := _fault_of(partial(_simplify, fuse=True), graph, fused, trials)):
            return fused, notes
        remark = [f"The graph's layers are not fused, as onnxsim did not succeed in that: {cause}."]
    if cause := _fault_of(partial(_simplify, fuse=False), graph, unfused, trials):
        return graph, [*notes, f"The graph is not simplified, as onnxsim did not succeed: {cause}."]
    return unfused, notes if quantized else notes + remark


def _raise_opset(graph: Path, result: Path) -> None:
    model = storage.load_structure(graph)
    model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    model.ir_version = max(model.ir_version, PER_CHANNEL_IR_VERSION)
    result.write_bytes(model.SerializeToString())  # shares the weights beside it, if any


def _simplify(graph: Path, result: Path, fuse: bool) -> None:
    skipped = [] if fuse else ROUNDING_FUSIONS
    onnxsim.simplify(str(graph), output_path=str(result), skipped_optimizers=skipped, certify=False)


def _fault_of(rewrite: Rewrite, graph: Path, result: Path, trials: Trials) -> str | None:
    """The rewrite gets a process of its own, which it may crash."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            pool.submit(_rewrite_and_check, rewrite, graph, result, trials).result()
        except BrokenProcessPool:
            return "it crashed or ran out of memory"
        except Failed as error:
            return str(error)
    return None


def _rewrite_and_check(rewrite: Rewrite, graph: Path, result: Path, trials: Trials) -> None:
    comparison = Comparison()
    try:
        rewrite(graph, result)
        run = open_plain(result)
        for inputs, expected in trials:
            comparison.add(run(inputs), expected)
    except (OSError, MemoryError):
        raise  # the machine's fault, which must not become a permanent note
    except Exception as error:
        if lacks_memory(error):
            raise MemoryError from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise Failed(cause or type(error).__name__) from error
    if comparison.misshapen or not matches(comparison.sqnr_db()):
        raise Failed("it changed the outputs")
