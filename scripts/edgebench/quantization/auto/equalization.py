"""Cross-layer equalization. A tensor has one scale, so a wide channel leaves the narrow ones few
steps. Dividing a channel where it is written, and multiplying it where it is read, evens them out
and changes no result, if all that lies between hands a positive factor through."""

from dataclasses import dataclass, field

import numpy as np
import onnx

from edgebench.api.tensors import Array, Tensors
from edgebench.graph.structure import readers_of, writers_of
from edgebench.quantization.auto.ranges import Statistics
from edgebench.quantization.linear import Linear

PASSING = {
    *("Relu", "LeakyRelu", "PRelu", "Identity"),
    *("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"),
}
RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
NARROWEST = 1 / 256  # a channel that is all but dead is not blown up further
HEADROOM = 2  # a channel's own extreme is less certain than the whole tensor's


@dataclass
class Stretch:
    """Tensors whose channels must share their factors, between the layers that can undo them."""

    tensors: list[str]
    writers: list[str] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)
    rounded: list[str] = field(default_factory=list)  # all but those that a ReLU is fused into


def find_stretches(
    graph: onnx.GraphProto, layers: dict[str, Linear], example: Tensors
) -> list[Stretch]:
    """`example` has a value of every tensor, and the weights."""
    writers = writers_of(graph)
    readers = readers_of(graph)
    outputs = {each.name for each in graph.output}

    def explore(stretch: Stretch) -> bool:
        for name in stretch.tensors:  # grows as it is read
            if name in outputs or name not in writers or name not in example:
                return False
            for node in [writers[name], *readers[name]]:
                if node.name in layers:
                    (stretch.writers if name in node.output else stretch.readers).append(node.name)
                    continue
                linked = [*(carried := _carried(node, example)), node.output[0]]
                if not carried or name not in linked:
                    return False
                stretch.tensors += [n for n in dict.fromkeys(linked) if n not in stretch.tensors]
            if [node.op_type for node in readers[name]] != ["Relu"]:
                stretch.rounded.append(name)
        return bool(stretch.readers)

    found, seen = [], set[str]()
    for layer in layers.values():
        if (start := layer.node.output[0]) not in seen:
            if explore(stretch := Stretch([start])):
                found.append(stretch)
            seen.update(stretch.tensors)
    return found


def equalize(
    stretches: list[Stretch], layers: dict[str, Linear], statistics: Statistics
) -> Statistics:
    """Changes the layers' weights. Returns the statistics that the tensors then have."""
    statistics = dict(statistics)
    for stretch in stretches:
        factors = _factors(stretch, layers, statistics)
        for layer in (layers[name] for name in stretch.writers):
            weights = layer.weights()
            layer.set_weights(weights / factors.reshape(len(weights), -1, 1, 1))
            layer.set_bias(layer.bias() / factors)
        for layer in (layers[name] for name in stretch.readers):
            weights = layer.weights()
            layer.set_weights(weights * factors.reshape(len(weights), 1, -1, 1))
        statistics |= {name: statistics[name].divided(factors) for name in stretch.tensors}
    return statistics


def _factors(stretch: Stretch, layers: dict[str, Linear], statistics: Statistics) -> Array:
    """Weights have a scale for each result, so the writer and a depthwise reader lose nothing. Any
    other reader's weights get as uneven as the tensor gets even, so the two meet halfway."""
    widths = _relative(
        [np.maximum(-statistics[n].low, statistics[n].high) for n in stretch.rounded]
    )
    mixing = [layers[name] for name in stretch.readers if not layers[name].is_depthwise]
    if not mixing:
        return np.minimum(HEADROOM * widths, 1)
    return np.sqrt(widths / _relative([*map(_reach, mixing)]))


def _reach(layer: Linear) -> Array:
    """How much of a result's scale the weights of each input channel use, at most."""
    magnitudes = np.abs(layer.weights()).max(axis=3)
    scales = np.maximum(magnitudes.max(axis=2, keepdims=True), np.finfo(np.float32).tiny)
    return (magnitudes / scales).max(axis=1).ravel()


def _relative(magnitudes: list[Array]) -> Array:
    shares = [each / (each.max() or 1) for each in magnitudes]
    return np.maximum(np.max(shares, axis=0), NARROWEST)


def _carried(node: onnx.NodeProto, example: Tensors) -> list[str]:
    """The inputs from which a factor for each channel goes through to the result."""
    operands, result = [example.get(name) for name in node.input], example.get(node.output[0])
    shapes = [np.shape(each) if isinstance(each, np.ndarray) else () for each in operands]
    if not isinstance(result, np.ndarray) or result.ndim < 2 or len(node.output) > 1:
        return []
    if node.op_type == "Add":
        return list(node.input) if set(shapes) == {result.shape} else []
    if node.op_type == "Mul":  # by a gate or a constant, which stays as it is
        whole = [n for n, shape in zip(node.input, shapes, strict=True) if shape == result.shape]
        return whole if len(whole) == 1 else []
    if not shapes or shapes[0][:2] != result.shape[:2]:
        return []
    if node.op_type == "Pad":
        fills_zeros = len(operands) > 1 and not any(np.any(each or 0) for each in operands[2:3])
        return node.input[:1] if fills_zeros and _pads_only_planes(operands, result.ndim) else []
    if node.op_type == "ReduceMean":
        axes = [*(operands[1:] or (each.ints for each in node.attribute if each.name == "axes"))]
        return node.input[:1] if axes and all(axis % len(shapes[0]) > 1 for axis in axes[0]) else []
    return node.input[:1] if node.op_type in {*PASSING, *RESHAPING, "Resize"} else []


def _pads_only_planes(operands: list[Array], rank: int) -> bool:
    return len(operands) < 4 and not np.reshape(operands[1], (2, rank))[:, :2].any()
