"""What TensorRT is told to round. Where its builder has the choice, it is taken to round."""

from collections import Counter

import numpy as np

from edgebench.api.backend import RecipeFiles
from edgebench.api.choice import read_chosen
from edgebench.api.tensors import Array
from edgebench.backends.tensorrt.qdq import PRODUCTS, weight_scale
from edgebench.backends.tensorrt.scales import cache_scales
from edgebench.quantization.sensitivity import graphs
from edgebench.quantization.sensitivity.network import Network
from edgebench.quantization.sensitivity.roundings import (
    Integers,
    Quantization,
    Reading,
    Rounding,
    half,
)

JOINS_A_PRODUCT = ("Relu", "Clip")


def read_quantization(network: Network, files: RecipeFiles) -> Quantization:
    if files.quantized:
        return graphs.read_quantization(network, files)
    if ranges := files.ranges:
        kept = read_chosen(files.chosen)["in_float"] if files.chosen else []
        scales = cache_scales(network.model.graph, network.folder, ranges, files.float_head, kept)
        return Quantization(_under_cache(network, scales))
    return Quantization(dict.fromkeys(network.readings(), half))


def _under_cache(network: Network, scales: dict[str, float]) -> dict[Reading, Rounding]:
    """A layer is INT8 if all its tensors have scales. It reads and writes integers."""
    readings = list(network.readings())
    readers = Counter(reading.tensor for reading in readings)
    layers = {
        node.name: node
        for node in network.nodes
        if {*node.input, *node.output} - {"", *network.weights} <= scales.keys()
    }
    writers = {name: node.op_type for node in layers.values() for name in node.output}
    roundings: dict[Reading, Rounding] = {}
    for reading in readings:
        name, node = reading.tensor, layers.get(reading.node)
        if name in network.weights:
            if node and node.op_type in PRODUCTS and name == node.input[1]:
                scale, axis = weight_scale(node, network.weights[name])
                roundings[reading] = _symmetric(scale, axis or 0)
            continue
        is_activation = node and node.op_type in JOINS_A_PRODUCT and readers[name] == 1
        is_fused = is_activation and writers.get(name) in (*PRODUCTS, "Add")
        if (node or name in writers) and not is_fused:
            roundings[reading] = _symmetric(np.float32(scales[name]))
    return roundings


def _symmetric(scale: Array, axis: int = 0) -> Integers:
    return Integers(scale, np.zeros((), np.int8), axis)
