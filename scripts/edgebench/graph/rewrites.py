"""onnxsim and the version converter, neither of which is trusted to end well or to be right."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import onnx
import onnxsim

from edgebench.errors import Failed
from edgebench.evaluate.comparison import Comparison, matches
from edgebench.graph import storage
from edgebench.graph.session import open_plain
from edgebench.graph.structure import PER_CHANNEL_OPSET, opset_of
from edgebench.runner.channel import lacks_memory
from edgebench.runner.feeds import Tensors

PER_CHANNEL_IR_VERSION = 7
ROUNDING_FUSIONS = [
    *("fuse_add_bias_into_conv", "fuse_bn_into_conv", "fuse_consecutive_log_softmax"),
    *("fuse_matmul_add_bias_into_gemm", "fuse_qkv"),
]

Trials = list[tuple[Tensors, Tensors]]  # inputs, and the outputs that they must give
Rewrite = Callable[[Path, Path], None]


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
        raise  # the machine's fault, which must not become a lasting note
    except Exception as error:
        if lacks_memory(error):
            raise MemoryError from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise Failed(cause or type(error).__name__) from error
    if comparison.misshapen or not matches(comparison.sqnr_db()):
        raise Failed("it changed the outputs")
