"""Names the node at which a toolchain gives up, for the toolchains that do not tell."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import onnx
from onnx import helper

from edgebench.graph.structure import drop_unread_weights, reads
from edgebench.graph.tensors import activations_of


def named(nodes: Iterable[onnx.NodeProto]) -> str:
    """To end a sentence with: the first of them, and how many follow."""
    first, *others = nodes
    more = f" and {len(others)} more" if others else ""
    return f"at the node {first.name or first.output[0]}{more}"


def first_at_fault(
    model: onnx.ModelProto, fails: Callable[[onnx.ModelProto], object]
) -> onnx.NodeProto:
    """Of a graph that fails, by bisection over its beginnings."""
    tensors, nodes = activations_of(model), model.graph.node
    cuts = [
        (count, ends)
        for count, ends in _cuts(model.graph)
        if ends and all(name in tensors and tensors[name].is_static for name in ends)
    ]

    def beginning_fails(cut: tuple[int, list[str]]) -> bool:
        part = onnx.ModelProto()
        part.CopyFrom(model)
        del part.graph.node[cut[0] :], part.graph.output[:], part.graph.value_info[:]
        for name in cut[1]:
            dtype = helper.np_dtype_to_tensor_dtype(np.dtype(tensors[name].dtype))
            part.graph.output.append(
                helper.make_tensor_value_info(name, dtype, tensors[name].shape)
            )
        drop_unread_weights(part.graph)
        return bool(fails(part))

    position = bisect_left(cuts, True, key=beginning_fails)
    start = cuts[position - 1][0] if position else 0
    return next((each for each in nodes[start:] if each.op_type != "DequantizeLinear"), nodes[-1])


def _cuts(graph: onnx.GraphProto) -> Iterator[tuple[int, list[str]]]:
    """After how many nodes, and the tensors that then depend on an input and are still needed."""
    last_read = {name: n for n, node in enumerate(graph.node) for name in reads(node)}
    last_read |= {value.name: len(graph.node) for value in graph.output}
    varying, live = {value.name for value in graph.input}, list[str]()
    for n, node in enumerate(graph.node[:-1]):
        if not varying.isdisjoint(reads(node)):
            varying.update(filter(None, node.output))
            live = [name for name in [*live, *node.output] if name and last_read.get(name, 0) > n]
            yield n + 1, live
