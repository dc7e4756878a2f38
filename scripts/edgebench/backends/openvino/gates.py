"""Takes the roundings out of SiLU and its kin, so that a convolution's kernel can apply them.

The shared graph rounds a product's result and then its gate, which costs a pass over the tensor.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.graph import storage
from edgebench.graph.macs import multiplies
from edgebench.graph.structure import initializers_of, opset_of, readers_of, sort_nodes

CLIP_OPSET = 11  # the first whose Clip takes its limits as inputs

Node = onnx.NodeProto
Pair = tuple[Node, Node]


def unround_gates(model: onnx.ModelProto, weights_in: Path) -> None:
    if (opset_of(model) or 0) < CLIP_OPSET:
        return
    graph, links = model.graph, _Links(model.graph)
    gone = set()
    for product in filter(multiplies, list(graph.node)):
        if pairs := links.pairs_within_activation(product):
            first, *others = pairs
            graph.node.append(_clamp(graph, *first, weights_in))
            graph.node.extend(
                helper.make_node("Identity", q.input[:1], d.output) for q, d in others
            )
            gone |= {node.name for pair in pairs for node in pair}
    kept = [node for node in graph.node if node.name not in gone]
    del graph.node[:]
    graph.node.extend(kept)
    sort_nodes(graph)


def _clamp(graph: onnx.GraphProto, quantize: Node, dequantize: Node, weights_in: Path) -> Node:
    """The pair's range stays: it may stand for a Relu or a Clip that the quantizer removed."""
    weights = initializers_of(graph)
    scale, zero_point = (storage.values(weights[name], weights_in) for name in quantize.input[1:])
    limits = np.iinfo(zero_point.dtype)
    names = [f"{quantize.name}_{end}" for end in ("lowest", "highest")]
    for name, step in zip(names, (limits.min, limits.max), strict=True):
        value = np.asarray(scale * (step - int(zero_point)), scale.dtype)
        graph.initializer.append(numpy_helper.from_array(value, name))
    return helper.make_node("Clip", [quantize.input[0], *names], dequantize.output)


class _Links:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._readers = readers_of(graph)
        for value in graph.output:
            self._readers[value.name].append(Node())

    def pairs_within_activation(self, product: Node) -> list[Pair]:
        """Where only a HardSwish, or a gate and its Mul, read the product's result."""
        before = self._pair_after(product)
        if not before:
            return []
        readers = sorted(self._readers[before[1].output[0]], key=lambda node: node.op_type == "Mul")
        match [node.op_type for node in readers]:
            case ["HardSwish"]:
                return [before]
            case ["Sigmoid" | "HardSigmoid", "Mul"]:
                after = self._pair_after(readers[0])
                if after and self._readers[after[1].output[0]] == readers[1:]:
                    return [before, after]
        return []

    def _pair_after(self, node: Node) -> Pair | None:
        """The Quantize and Dequantize through which alone its result is read."""
        quantize = self._only_reader(node, "QuantizeLinear")
        dequantize = quantize and self._only_reader(quantize, "DequantizeLinear")
        return (quantize, dequantize) if quantize and dequantize else None

    def _only_reader(self, node: Node, op_type: str) -> Node | None:
        readers = self._readers[node.output[0]]
        return readers[0] if [each.op_type for each in readers] == [op_type] else None
