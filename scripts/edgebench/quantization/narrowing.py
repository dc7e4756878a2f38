"""What stays in FP32 under FP16: the arithmetic around a constant that FP16 cannot hold.

An epsilon of 1e-10 would become 6e-8. The square that it is added to underflows as well, and the
sum must reach its logarithm or its division before it is rounded.
"""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from edgebench.api.tensors import Array
from edgebench.graph import storage
from edgebench.graph.macs import multiplies
from edgebench.graph.structure import opset_of, reads, scopes

SMALLEST = 4e-6  # below it, FP16's steps are over 1.5 % of a value
LARGEST = float(np.finfo(np.float16).max)
FRONT_END_PRODUCTS = 2  # in a row: a Fourier transform and a bank of filters
# For these a huge number means "no limit", as a hugely negative one does in any mask.
LIMITING = {"Clip", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Where"}


def beyond_float16(graph: onnx.GraphProto, weights_in: Path) -> list[str]:
    """The names of those nodes."""
    nodes, constants = list(graph.node), {tensor.name for tensor in graph.initializer}
    writers = {name: n for n, node in enumerate(nodes) for name in node.output}
    readers = defaultdict(list)
    for n, node in enumerate(nodes):
        for name in node.input:
            readers[name].append(n)
    causes = {
        n
        for tensor in graph.initializer
        if _is_lost(tensor, weights_in, {nodes[n].op_type for n in readers[tensor.name]})
        for n in readers[tensor.name]
    }

    def operands(n: int) -> set[str]:
        return {*filter(None, nodes[n].input)} - constants

    def before(n: int) -> list[int]:
        is_square = nodes[n].op_type == "Pow" or [*nodes[n].input] == nodes[n].input[:1] * 2
        return [] if is_square else [writers[name] for name in operands(n) if name in writers]

    def after(n: int) -> list[int]:
        is_used_up = nodes[n].op_type in ("Log", "Softmax") or len(operands(n)) > 1
        return [] if is_used_up else [each for name in nodes[n].output for each in readers[name]]

    kept = set(causes)
    for neighbours in (before, after):
        waiting, seen = list(causes), set(causes)
        while waiting:
            found = {n for n in neighbours(waiting.pop()) if _is_arithmetic(nodes[n])} - seen
            seen |= found
            waiting += found
        kept |= seen
    kept |= _front_end(nodes, {n for n in kept if nodes[n].op_type == "Log"})
    return [nodes[n].name for n in sorted(kept)]


def _front_end(nodes: list[onnx.NodeProto], logarithms: set[int]) -> set[int]:
    """All that leads to a log-spectrum, whose faint bins the logarithm magnifies with their errors.

    It is told from a network's last step by the few products before it, and by one after it.
    """
    depths: dict[str, int] = {}
    for node in nodes:
        deepest = max((depths.get(name, 0) for name in reads(node)), default=0)
        depths |= dict.fromkeys(filter(None, node.output), deepest + multiplies(node))
    found: set[int] = set()
    multiplied: set[str] = set()
    wanted: set[str] = set()
    for n, node in reversed(list(enumerate(nodes))):
        feeds_product = not multiplied.isdisjoint(node.output)
        if feeds_product or multiplies(node):
            multiplied.update(filter(None, node.input))
        is_end = n in logarithms and feeds_product and depths[node.output[0]] <= FRONT_END_PRODUCTS
        if (is_end or not wanted.isdisjoint(node.output)) and not _nests(node):
            found.add(n)
            wanted.update(filter(None, node.input))
    return found


def without_float16(model: onnx.ModelProto) -> list[str]:
    """The nodes whose operators ONNX defines for FP32 alone, such as Celu."""
    opset = opset_of(model) or 0

    def is_wide(op_type: str) -> bool:
        constraints = onnx.defs.get_schema(op_type, opset).type_constraints
        types = {name for each in constraints for name in each.allowed_type_strs}
        return "tensor(float)" in types and "tensor(float16)" not in types

    standard = (node for node in model.graph.node if onnx.defs.has(node.op_type, opset))
    return [node.name for node in standard if is_wide(node.op_type)]


def _is_arithmetic(node: onnx.NodeProto) -> bool:
    return not multiplies(node) and not _nests(node)


def _nests(node: onnx.NodeProto) -> bool:
    return any(each.HasField("g") for each in node.attribute)


def _is_lost(tensor: onnx.TensorProto, weights_in: Path, read_by: set[str]) -> bool:
    if tensor.data_type != TensorProto.FLOAT:
        return False
    return is_beyond_float16(storage.values(tensor, weights_in), is_limit=read_by <= LIMITING)


def is_beyond_float16(values: Array, is_limit: bool = False) -> bool:
    """Tiny values among larger ones do not matter."""
    least, most = values.min(initial=0), values.max(initial=0)
    is_tiny = 0 < max(most, -least) < SMALLEST
    return bool(is_tiny or (LARGEST < most < np.inf and not is_limit))


def skip_round_trips(graph: onnx.GraphProto, own_nodes: Collection[str]) -> None:
    """ONNX Runtime's converter rounds to FP16 even between two nodes that it leaves in FP32.

    `own_nodes` are those from before the conversion.
    """
    narrowed: dict[str, str] = {}
    exact: dict[str, str] = {}
    outputs = {value.name for value in graph.output}
    for node in graph.node:
        if node.op_type != "Cast" or node.name in own_nodes:
            node.input[:] = [exact.get(name, name) for name in node.input]
        elif node.attribute[0].i == TensorProto.FLOAT16:
            narrowed[node.output[0]] = node.input[0]
        elif node.input[0] in narrowed:
            node.input[0] = exact[node.output[0]] = narrowed[node.input[0]]
            node.op_type = "Identity"
            del node.attribute[:]
    needed = outputs | {value.name for scope in scopes(graph) for value in scope.output}
    for position, node in reversed(list(enumerate(graph.node))):
        if node.name in own_nodes or not needed.isdisjoint(node.output):
            needed.update(reads(node))
        else:
            del graph.node[position]
