"""Conversions of single operators that tf2onnx 1.17 lacks, or gets wrong."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tf2onnx import utils
from tf2onnx.handler import tf_op, tfl_op
from tf2onnx.tflite_handlers.tfl_math import separate_fused_activation_function
from tf2onnx.tflite_handlers.tfl_nn import TflTransposeConv

from edgebench.sources.tensorflow import lstm


class Builder:
    """Adds ONNX nodes in the place of one node."""

    def __init__(self, graph: Any, node: Any) -> None:
        self.graph, self.node = graph, node

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a tensor's name, a float, or a list of integers."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        return self.graph.make_node(op, names, attributes, op_name_scope=self.node.name).output[0]

    def split(self, tensor: str, parts: int, axis: int) -> list[str]:
        scope = {"op_name_scope": self.node.name, "output_count": parts}
        return list(self.graph.make_node("Split", [tensor], {"axis": axis}, **scope).output)

    def finish(self, result: str) -> None:
        self.node.type, self.node.skip_conversion = "Identity", True
        self.node.attr.clear()
        self.graph.replace_inputs(self.node, [result])

    def _constant(self, value: float | list[int]) -> str:
        array = np.array(value, "int64" if isinstance(value, list) else "float32")
        return self.graph.make_const(utils.make_name("constant"), array).output[0]


def _erfc(add: Builder) -> str:
    """Keras 3 computes GELU with it."""
    return add("Sub", 1.0, add("Erf", add.node.input[0]))


def _gelu(add: Builder) -> str:
    x = add.node.input[0]
    if add.node.get_attr_value("approximate"):
        cubic = add("Mul", x, add("Add", add("Mul", add("Mul", x, x), 0.044715), 1.0))
        gate = add("Tanh", add("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        gate = add("Erf", add("Div", x, math.sqrt(2)))
    return add("Mul", add("Mul", x, add("Add", gate, 1.0)), 0.5)


def _softmax(add: Builder) -> str:
    """tf2onnx multiplies by beta afterwards."""
    logits, beta = add.node.input[0], add.node.get_attr_value("beta")
    return add("Softmax", logits if beta == 1 else add("Mul", logits, beta), axis=-1)


def _fully_connected(add: Builder) -> str:
    """tf2onnx drops the bias where the input needs flattening. Elsewhere it adds it in a node of
    its own, which keeps ONNX Runtime from multiplying in integers."""
    graph, node = add.graph, add.node
    utils.make_sure(node.get_attr_value("weights_format") == b"DEFAULT", "shuffled weights")
    separate_fused_activation_function(graph, node)
    x, weights, *bias = node.input
    width, depth = graph.get_shape(weights)
    if graph.get_rank(x) == 2 and graph.get_shape(x)[1] == depth:
        return add("Gemm", x, weights, *bias, transB=1)
    rows = add("Gemm", add("Reshape", x, [-1, depth]), weights, *bias, transB=1)
    if not node.get_attr_value("keep_num_dims"):
        return rows
    return add("Reshape", rows, add("Concat", add("Shape", x, end=-1), [width], axis=0))


def _transposed_convolution(graph: Any, node: Any, **_: Any) -> None:
    """tf2onnx drops the bias."""
    operands, bias = node.input[:3], node.input[3:]
    graph.replace_inputs(node, operands)
    TflTransposeConv.to_tf(graph, node)
    if bias:
        added = graph.insert_new_node_on_output("Add", node.output[0], inputs=[*node.output, *bias])
        added.skip_conversion = True


def _replace(express: Callable[[Builder], str], graph: Any, node: Any, **_: Any) -> None:
    builder = Builder(graph, node)
    builder.finish(express(builder))


def register_operators() -> None:
    tf_op.register_handler(partial(_replace, _erfc), 9, ["Erfc"], "", {})
    tfl_op.create_tfl_to_tf_mapping().update(
        TFL_GELU=(partial(_replace, _gelu), {}),
        TFL_SOFTMAX=(partial(_replace, _softmax), {}),
        TFL_FULLY_CONNECTED=(partial(_replace, _fully_connected), {}),
        TFL_UNIDIRECTIONAL_SEQUENCE_LSTM=(partial(_replace, lstm.unroll), {}),
        TFL_TRANSPOSE_CONV=(_transposed_convolution, {"tf_op": "Conv2DBackpropInput"}),
    )
