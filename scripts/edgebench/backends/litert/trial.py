"""Runs a converted model once. onnx2tf reports success for files that do not load, or are wrong."""

import multiprocessing
import signal
from pathlib import Path

import numpy as np
import onnx

from edgebench.api.tensors import Array, Tensors
from edgebench.backends.litert.runtime import Session
from edgebench.errors import Unsupported
from edgebench.graph.interface import is_quantized
from edgebench.graph.session import open_plain
from edgebench.graph.structure import Step, downstream, reads
from edgebench.graph.tensors import describe, random_tensor
from edgebench.threads import job_threads

# A rounding error before one of these may change its result altogether.
ABRUPT = {
    *("ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "NonZero", "Compress", "Unique", "Hardmax"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "If", "Loop"),
    *("Ceil", "Floor", "Round", "Sign", "Mod", "QuantizeLinear", "DynamicQuantizeLinear"),
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
}
# Only what is plainly wrong is refused here. The `evaluate` stage judges the rest, on real inputs.
MOST_ERROR = 0.01  # of an output's length
NEGLIGIBLE = 1e-3


def require_same_outputs(model: onnx.ModelProto, folder: Path) -> None:
    """`folder` has the converted model.tflite."""
    generator = np.random.default_rng(0)
    tensors = {value.name: describe(value)._asdict() for value in model.graph.input}
    inputs = {name: random_tensor(generator, **each) for name, each in tensors.items()}
    found = _run_apart(folder, inputs)
    if is_quantized(model.graph):  # whose roundings differ from one runtime to the next
        return
    abrupt = _after_abrupt_steps(model.graph)
    for name, expected in open_plain(model)(inputs).items():
        is_compared = name not in abrupt and expected.dtype.kind == "f"
        if is_compared and _is_wrong(found[name], expected):
            raise Unsupported("what onnx2tf writes gives other results than the reference")


def _run_apart(folder: Path, inputs: Tensors) -> Tensors:
    """In a process of its own, which it may crash."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run() -> None:
        try:
            sender.send(Session(folder, job_threads()).run(inputs))
        except (RuntimeError, ValueError) as error:
            sender.send(str(error))

    (child := context.Process(target=run)).start()
    sender.close()
    try:
        outcome = receiver.recv()
    except EOFError:
        outcome = "it crashes"
    child.join()
    if child.exitcode == -signal.SIGKILL:
        raise MemoryError
    if isinstance(outcome, str):
        raise Unsupported(f"what onnx2tf writes does not run: {outcome}")
    return outcome


def _after_abrupt_steps(graph: onnx.GraphProto) -> set[str]:
    def is_abrupt(node: onnx.NodeProto) -> bool:
        is_cut = node.op_type == "Cast" and any(
            each.name == "to" and each.i != onnx.TensorProto.FLOAT for each in node.attribute
        )
        return is_cut or node.op_type in ABRUPT

    steps = [Step(reads(node), [*filter(None, node.output)], {}) for node in graph.node]
    starts = {n for n, node in enumerate(graph.node) if is_abrupt(node)}
    return {name for n in downstream(steps, starts) for name in graph.node[n].output}


def _is_wrong(found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return True
    finite = np.isfinite(expected)
    wanted = expected[finite].astype(np.float64)
    errors = np.abs(found[finite] - wanted)
    is_close = np.linalg.norm(errors) <= MOST_ERROR * np.linalg.norm(wanted)
    return not (is_close or (errors <= NEGLIGIBLE).all())
