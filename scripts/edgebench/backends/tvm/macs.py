"""Counts the multiply-accumulates in a module's TIR, by the type that they compute in."""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import Any, NotRequired, TypedDict

import tvm
import tvm_ffi
from tvm import relax, s_tir, tirx

from edgebench.api.precision import kernel_precision
from edgebench.backends.tvm.kernels.function import MACS_ATTRIBUTE
from edgebench.backends.tvm.kernels.tir import element_type, find


class MacCount(TypedDict):
    function: str
    calls: int
    precision: str
    macs: int  # in one call
    library: NotRequired[str]  # to which it is offloaded


def count_macs(module: tvm.IRModule) -> list[MacCount]:
    """For each function that multiplies and accumulates: how often, in what, and its calls."""
    calls: Counter[str] = Counter()

    def note_call(node: Any) -> None:
        if isinstance(node, relax.Call) and node.op == tvm.ir.Op.get("relax.call_tir"):
            calls[node.args[0].name_hint] += 1

    relax.analysis.post_order_visit(module["main"], note_call)
    return [
        {"function": name, "calls": count, "precision": precision, "macs": macs}
        for name, count in calls.items()
        for precision, macs in _macs_of(module[name])
    ]


def _macs_of(function: tirx.PrimFunc) -> Iterator[tuple[str, int]]:
    if MACS_ATTRIBUTE in function.attrs:
        # Its loops also count the lanes that fill up a vector, so only the type is read from them.
        if macs := int(function.attrs[MACS_ATTRIBUTE]):
            accumulators = {element_type(store.value) for store in _accumulations(function.body)}
            found = {_precision(function, accumulator) for accumulator in accumulators}
            # Short sums of FP16 products are added up in FP32.
            (precision,) = found - {"fp32"} if "fp16" in found else found
            yield precision, macs
        return
    for block in find(function.body, s_tir.SBlock):
        extents = [axis.dom.extent for axis in block.iter_vars]
        if block.init is not None and all(isinstance(e, tirx.IntImm) for e in extents):
            for store in filter(_multiplies_two_tensors, _accumulations(block.body)):
                yield _precision(function, element_type(store.value)), prod(map(int, extents))


def _accumulations(body: tirx.Stmt) -> list[tirx.BufferStore]:
    """The stores whose value depends on what their buffer held."""
    return [
        store
        for store in find(body, tirx.BufferStore)
        if any(buffer.same_as(store.buffer) for buffer in _buffers_read(store.value))
        and not isinstance(store.value, tvm.ir.TensorLoad)
    ]


def _multiplies_two_tensors(store: tirx.BufferStore) -> bool:
    """Tells a product from a plain sum, and from the sum of squares in a normalization."""
    if not (isinstance(store.value, tirx.Add) and isinstance(store.value.b, tirx.Mul)):
        return False
    left, right = store.value.b.a, store.value.b.b
    is_square = tvm_ffi.structural_equal(left, right)
    return bool(_buffers_read(left) and _buffers_read(right)) and not is_square


def _precision(function: tirx.PrimFunc, accumulator: str) -> str:
    if "float" in accumulator:
        return kernel_precision(accumulator) or accumulator
    operands = [element_type(buffer) for buffer in set(_buffers_read(function.body))]
    return "int8" if {"int8", "uint8"}.intersection(operands) else accumulator


def _buffers_read(root: Any) -> list[Any]:
    return [load.source for load in find(root, tvm.ir.TensorLoad)]
