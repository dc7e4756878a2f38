"""A cfg and its weights, straight to ONNX. The outputs are what the yolo layers read."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.api.source import About, Preprocess
from edgebench.files import require_free_space
from edgebench.graph.shapes import DynamicShape, ShapeSettings, fix_shapes, height_and_width
from edgebench.sources.darknet.network import (
    Convolutional,
    Layer,
    Maxpool,
    Net,
    Network,
    Route,
    Shortcut,
    Upsample,
    Window,
)
from edgebench.sources.darknet.weights import EPSILON, Weights, random_weights, read_weights

# Old enough for the toolchains of boards, which is also why Mish is written out.
OPSET, IR_VERSION = 13, 7
LEAKY_SLOPE = 0.1

LETTERBOX: Preprocess = {"resize": "letterbox", "anchor": "center", "pad": 128}
OPENCV_EPSILON = 1e-6


def export(
    exported: Path,
    source: Path,
    file: Path,
    shape: ShapeSettings,
    random: bool,
    weights: Path | None = None,
) -> About:
    network = Network(file)
    batch, _, *size = _input_shape(network.image, shape)
    numbers = read_weights(weights, network) if weights else random_weights(network)
    require_free_space(source, 2 * numbers.numbers.nbytes, "the exported model")
    onnx.save(to_onnx(network, numbers, batch, size), exported)
    _leave_for_opencv(network, numbers, source)
    resize: Preprocess = LETTERBOX if network.image.letterbox else {"resize": "stretch"}
    about: About = {
        "preprocess": {"size": size, "scale": 255, **resize},
        "heads": {head.inputs[0].name: head.head for head in network.heads},
        "random_weights": random,
    }
    if any(head.suppression == "diounms" for head in network.heads):
        about["notes"] = ["The cfg asks for nms_kind=diounms, but boxes are suppressed by IoU."]
    return about


def _input_shape(image: Net, settings: ShapeSettings) -> list[int]:
    """The cfg's own batch is for training, and its size gives way to the config's."""
    size: DynamicShape = [None, None]
    if settings["size"] or image.name not in settings["shapes"]:
        size = [*height_and_width(settings["size"] or image.size)]
    return fix_shapes({image.name: [None, image.channels, *size]}, settings)[image.name]


def _leave_for_opencv(network: Network, weights: Weights, source: Path) -> None:
    """OpenCV's defaults and epsilon are not Darknet's, so its copies depend on neither."""
    (source / "model.cfg").write_text(network.spelled_out(), encoding="utf-8")
    for parameters in weights.parameters.values():
        parameters.variance[:] += EPSILON - OPENCV_EPSILON
    weights.save(source / "model.weights")


def to_onnx(network: Network, weights: Weights, batch: int, size: list[int]) -> onnx.ModelProto:
    """A section's main node and its last tensor have its name; other nodes add a suffix."""
    sizes = network.sizes(size)

    def described(layer: Layer) -> onnx.ValueInfoProto:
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


def _compute(nodes: _Nodes, layer: Layer, weights: Weights, input_size: list[int]) -> str:
    given = layer.inputs[0].name
    match layer:
        case Convolutional():
            kernel, bias = weights.parameters[layer].folded()
            return nodes.add(
                "Conv", given, kernel, bias, group=layer.groups, **_window(layer, input_size)
            )
        case Maxpool():
            return nodes.add("MaxPool", given, **_window(layer, input_size))
        case Upsample():
            scales = np.array([1, 1, layer.factor, layer.factor], np.float32)
            repeating = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return nodes.add("Resize", given, "", scales, mode="nearest", **repeating)
        case Route() if layer.groups > 1:
            return nodes.channels(given, layer.group * layer.channels, layer.channels)
        case Route() if len(layer.inputs) > 1:
            return nodes.add("Concat", *(each.name for each in layer.inputs), axis=1)
        case Shortcut():
            return _shortcut(nodes, layer)
    return nodes.add("Identity", given)


def _window(layer: Window, input_size: list[int]) -> dict[str, Any]:
    before, after = [layer.padding[0]] * 2, [layer.padding[1]] * 2
    if isinstance(layer, Maxpool):
        # Darknet pads where no window reaches, which converters would turn into a copy.
        reaches = [(layer.side(side) - 1) * layer.stride + layer.size - side for side in input_size]
        after = [max(reach - layer.padding[0], 0) for reach in reaches]
    return {
        "kernel_shape": [layer.size] * 2,
        "strides": [layer.stride] * 2,
        "pads": before + after,
    }


def _shortcut(nodes: _Nodes, layer: Shortcut) -> str:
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
