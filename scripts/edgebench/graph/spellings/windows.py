"""Convolutions and poolings with their padding written out."""

import math
from functools import reduce
from pathlib import Path

import numpy as np
import onnx

from edgebench.graph.spellings.writer import Spelling, Writer, respell
from edgebench.graph.tensors import infer_types


class _Windows:
    """Each field has a number for every spatial axis."""

    def __init__(self, node: Writer) -> None:
        given, rank = node.settings.get, len(node.before) - 2
        self.sides = np.array(given("kernel_shape") or node.shape(node.input(1))[2:])
        self.strides = np.array(given("strides", [1] * rank))
        self.dilations = np.array(given("dilations", [1] * rank))
        self.lengths, self.counts = np.array(node.before[2:]), np.array(node.after[2:])
        self.first, self.last = np.reshape(given("pads", [0] * 2 * rank), (2, rank))
        if given("ceil_mode"):  # a window that would begin in the last padding is left out
            self.counts -= (self.counts - 1) * self.strides >= self.lengths + self.first
        span = (self.counts - 1) * self.strides + (self.sides - 1) * self.dilations + 1
        if given("auto_pad", b"").startswith(b"SAME"):
            total = np.maximum(span - self.lengths, 0)
            self.first = (total + (given("auto_pad") == b"SAME_LOWER")) // 2
            self.last = total - self.first
        # Under `ceil_mode` the last window may hang over the padding.
        self.reached = np.maximum(span - self.lengths - self.first, 0)

    def settings(self) -> dict[str, object]:
        pads = [*self.first.tolist(), *self.reached.tolist()]
        return {"pads": pads, "auto_pad": None, "ceil_mode": None}


def without_same_lower(node: Writer) -> None:
    if node.settings.get("auto_pad") == b"SAME_LOWER":
        node.again(*node.inputs, **_Windows(node).settings())


def _max_pool_without_ceiling(pool: Writer) -> None:
    if pool.settings.get("ceil_mode") or pool.settings.get("auto_pad") == b"SAME_LOWER":
        pool.again(*pool.inputs, **_Windows(pool).settings())


def _average_pool_without_ceiling(pool: Writer) -> None:
    """Toolchains disagree on whether the part of a window that hangs over the padding counts. In
    PyTorch and ONNX Runtime it does not."""
    if not pool.settings.get("ceil_mode") and pool.settings.get("auto_pad") != b"SAME_LOWER":
        return
    windows = _Windows(pool)
    means = pool.again(*pool.inputs, **windows.settings())
    if pool.settings.get("count_include_pad") and (windows.reached > windows.last).any():
        counted = []
        for axis, padded in enumerate(windows.first + windows.lengths + windows.last):
            starts = np.arange(windows.counts[axis]) * windows.strides[axis]
            places = starts[:, None] + np.arange(windows.sides[axis]) * windows.dilations[axis]
            counted.append((places < padded).sum(axis=1))
        factors = math.prod(windows.sides) / reduce(np.multiply.outer, counted)
        pool.add("Mul", means, factors[None, None].astype(pool.dtype))


WITHOUT_CEILING: dict[str, Spelling] = {
    "AveragePool": _average_pool_without_ceiling,
    "MaxPool": _max_pool_without_ceiling,
}


def settle_pool_lengths(model: onnx.ModelProto, weights_in: Path) -> None:
    """Before opset 22, shape inference counts a last window that ONNX Runtime and PyTorch leave
    out, and compilers go by the shapes."""
    settled: list[Writer] = []

    def settle_first(pool: Writer) -> None:
        """The shapes after it are wrong until they are inferred again."""
        if not settled and _Windows(pool).counts.tolist() != pool.after[2:]:
            settled.append(pool)
            WITHOUT_CEILING[pool.op_type](pool)

    while respell(model, weights_in, dict.fromkeys(WITHOUT_CEILING, settle_first)):
        settled.clear()
        del model.graph.value_info[:]
        for value in model.graph.output:
            value.type.tensor_type.ClearField("shape")
        infer_types(model)
