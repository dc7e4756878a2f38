"""Keeps biases within their 32 bits.

A bias is counted in steps of the input's scale times the weights'. Where a channel's weights are
all but zero those steps are too fine, and ai-edge-quantizer clips the bias without a word.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator as Op
from ai_edge_litert.schema_py_generated import TensorType

from edgebench.backends.litert.flatbuffer import Flatbuffer
from edgebench.runner.feeds import Array

MOST_STEPS = 2**30  # the sum of the products needs the other half
WEIGHT_STEPS = 127


class Layer(NamedTuple):
    """Its tensors, or their positions among an operator's inputs."""

    source: int
    weights: int
    bias: int


LAYERS = {
    **dict.fromkeys((Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED), Layer(0, 1, 2)),
    Op.TRANSPOSE_CONV: Layer(2, 1, 3),
}


def wider_weight_ranges(plain: Flatbuffer, quantized: Flatbuffer) -> dict[str, Any]:
    """For the quantizer's second pass: ranges of weights, by name, under which the biases fit."""
    largest: dict[bytes, Array] = defaultdict(float)  # of the biases that go with these weights
    for layer in _layers(plain):
        if (bias := plain.values(layer.bias)) is not None:
            name = plain.main.tensors[layer.weights].name
            largest[name] = np.maximum(largest[name], np.abs(bias, dtype=np.float64))
    ranges: dict[str, Any] = {}
    for layer in _layers(quantized):
        weights = quantized.main.tensors[layer.weights]
        if quantized.main.tensors[layer.bias].type != TensorType.INT32:
            continue
        scales = quantized.scales(layer.weights)
        needed = largest[weights.name] / quantized.scales(layer.source) / MOST_STEPS
        if (needed > scales).any():
            shape = [1] * len(weights.shape)
            shape[weights.quantization.quantizedDimension] = len(scales)
            scales = np.maximum(scales, needed if len(scales) > 1 else needed.max())
            reach = (WEIGHT_STEPS * scales).astype(np.float32).reshape(shape)
            reach = np.maximum(reach, ranges.get(weights.name.decode(), {"max": 0})["max"])
            ranges[weights.name.decode()] = {"min": -reach, "max": reach}
    return ranges


def _layers(flat: Flatbuffer) -> Iterator[Layer]:
    """Those with a bias."""
    for operator in flat.main.operators:
        places = LAYERS.get(flat.code(operator))
        if places and places.bias < len(operator.inputs) and operator.inputs[places.bias] >= 0:
            yield Layer(*(operator.inputs[place] for place in places))
