"""Constants that are stored narrow, behind a Cast or a DequantizeLinear."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from edgebench.backends.tvm.graph import Array, Graph, Node


@dataclass(frozen=True)
class Stored:
    """A constant as the file holds it. Its scale and zero point broadcast against its values."""

    values: Array
    scale: Array
    zero_point: Array

    @classmethod
    def plain(cls, values: Array) -> "Stored":
        ones = np.ones((1,) * values.ndim, "float32")
        return cls(values, ones, np.zeros_like(ones))

    def widened(self) -> Array:
        return np.asarray((self.values.astype("float32") - self.zero_point) * self.scale, "float32")

    def transposed(self) -> "Stored":
        return Stored(self.values.T, self.scale.T, self.zero_point.T)


def stored_constant(graph: Graph, name: str) -> Stored | None:
    if name in graph.constants:
        return Stored.plain(graph.constants[name])
    node = graph.producer(name, "Cast") or graph.producer(name, "DequantizeLinear")
    return _behind(graph, node) if node else None


def widen_small_constants(graph: Graph) -> None:
    """Widens biases and scalars now. Weights stay narrow, or the artifact would grow."""
    weights = {node.input(1) for node in graph.nodes if node.op in ("Conv", "Gemm", "MatMul")}
    kept = weights.union(graph.outputs)
    for node in graph.take_nodes():
        stored = None if node.output in kept else _behind(graph, node)
        if stored and stored.values.size == max(stored.values.shape, default=1):
            graph.set_constant(node.output, stored.widened())
        else:
            graph.nodes.append(node)


def _behind(graph: Graph, node: Node) -> Stored | None:
    if not all(name in graph.constants for name in node.inputs if name):
        return None
    if node.op == "Cast" and node.attributes["to"] == TensorProto.FLOAT:
        return Stored.plain(graph.constants[node.inputs[0]])
    if node.op != "DequantizeLinear" or node.attributes.get("block_size"):
        return None
    values, scale = (graph.constants[name] for name in node.inputs[:2])
    zero_point = graph.constants.get(node.input(2), np.zeros_like(scale))
    shape = [1] * values.ndim
    if scale.size > 1:
        shape[node.attributes.get("axis", 1)] = scale.size
    return Stored(values, scale.reshape(shape), zero_point.reshape(shape))
