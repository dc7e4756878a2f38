"""A network and its weights as an ONNX graph.

A section's main node and its last tensor have the section's name; other nodes add a suffix.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.sources.darknet import layers
from edgebench.sources.darknet.network import Network
from edgebench.sources.darknet.weights import Weights

# Old enough for the toolchains of boards, which is also why Mish is written out.
OPSET, IR_VERSION = 13, 7
LEAKY_SLOPE = 0.1


def to_onnx(network: Network, weights: Weights, batch: int, size: list[int]) -> onnx.ModelProto:
    sizes = network.sizes(size)

    def described(layer: layers.Layer) -> onnx.ValueInfoProto:
        shape = [batch, layer.channels, *sizes[layer]]
        return helper.make_tensor_value_info(layer.name, onnx.TensorProto.FLOAT, shape)

    outputs = [described(head.inputs[0]) for head in network.heads]
    model = helper.make_model(
        helper.make_graph([], "darknet", [described(network.image)], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    for layer in network.layers[1:]:
        if layer not in network.heads:
            nodes = _Nodes(model.graph, layer.name)
            _activate(
                nodes, _compute(nodes, layer, weights, sizes[layer.inputs[0]]), layer.activation
            )
            model.graph.node[-1].output[0] = layer.name
    return model


class _Nodes:
    """Adds the nodes of one section."""

    def __init__(self, graph: onnx.GraphProto, name: str) -> None:
        self._graph = graph
        self._name = name

    def add(self, op: str, *inputs: Any, suffix: str = "", **attributes: Any) -> str:
        """Inputs are tensors' names or constants. Returns the name of the result."""
        name = f"{self._name}_{suffix}" if suffix else self._name
        names = [
            each if isinstance(each, str) else self._constant(each, f"{name}_input{position}")
            for position, each in enumerate(inputs)
        ]
        self._graph.node.append(helper.make_node(op, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def channels(self, tensor: str, start: int, count: int, suffix: str = "") -> str:
        bounds = (np.array([each], np.int64) for each in (start, start + count, 1))
        return self.add("Slice", tensor, *bounds, suffix=suffix)

    def _constant(self, value: Any, name: str) -> str:
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name


def _compute(nodes: _Nodes, layer: layers.Layer, weights: Weights, input_size: list[int]) -> str:
    given = layer.inputs[0].name
    match layer:
        case layers.Convolutional():
            kernel, bias = weights.parameters[layer].folded()
            return nodes.add(
                "Conv", given, kernel, bias, group=layer.groups, **_window(layer, input_size)
            )
        case layers.Maxpool():
            return nodes.add("MaxPool", given, **_window(layer, input_size))
        case layers.Upsample():
            scales = np.array([1, 1, layer.factor, layer.factor], np.float32)
            repeating = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return nodes.add("Resize", given, "", scales, mode="nearest", **repeating)
        case layers.Route() if layer.groups > 1:
            return nodes.channels(given, layer.group * layer.channels, layer.channels)
        case layers.Route() if len(layer.inputs) > 1:
            return nodes.add("Concat", *(each.name for each in layer.inputs), axis=1)
        case layers.Shortcut():
            return _shortcut(nodes, layer)
    return nodes.add("Identity", given)


def _window(layer: layers.Window, input_size: list[int]) -> dict[str, Any]:
    before, after = [layer.padding[0]] * 2, [layer.padding[1]] * 2
    if isinstance(layer, layers.Maxpool):
        # Darknet pads where no window reaches, which converters would turn into a copy.
        reaches = [(layer.side(side) - 1) * layer.stride + layer.size - side for side in input_size]
        after = [max(reach - layer.padding[0], 0) for reach in reaches]
    return {
        "kernel_shape": [layer.size] * 2,
        "strides": [layer.stride] * 2,
        "pads": before + after,
    }


def _shortcut(nodes: _Nodes, layer: layers.Shortcut) -> str:
    previous, other = (each.name for each in layer.inputs)
    lacking = layer.channels - layer.inputs[1].channels
    if lacking < 0:
        other = nodes.channels(other, 0, layer.channels, "slice")
    if lacking > 0:
        padding = np.array([0, 0, 0, 0, 0, lacking, 0, 0], np.int64)
        other = nodes.add("Pad", other, padding, suffix="pad")
    return nodes.add("Add", previous, other)


def _activate(nodes: _Nodes, tensor: str, activation: str) -> None:
    match activation:
        case "leaky":
            nodes.add("LeakyRelu", tensor, suffix=activation, alpha=LEAKY_SLOPE)
        case "relu":
            nodes.add("Relu", tensor, suffix=activation)
        case "logistic":
            nodes.add("Sigmoid", tensor, suffix=activation)
        case "swish":
            gate = nodes.add("Sigmoid", tensor, suffix="sigmoid")
            nodes.add("Mul", tensor, gate, suffix=activation)
        case "mish":
            softplus = nodes.add("Softplus", tensor, suffix="softplus")
            gate = nodes.add("Tanh", softplus, suffix="tanh")
            nodes.add("Mul", tensor, gate, suffix=activation)
