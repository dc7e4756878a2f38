"""Keeps ONNX Runtime from quantizing, as it loads a graph, the layers that were left in float.

Its WeightBiasQuantization pass rounds the weights of any layer that lies between a DequantizeLinear
and a QuantizeLinear. A LeakyRelu of slope 1 after the layer changes no value and hides it from that
pass, and a later pass fuses it into the layer. So the graph is right under any session's options.
"""

from collections.abc import Collection

import onnx
from onnx import helper

QUANTIZED_AT_LOAD = ("Conv", "ConvTranspose", "Gemm")
# The pass looks through the first two, and another moves a QuantizeLinear up through the rest.
SEEN_THROUGH = {
    *("Relu", "Clip", "Identity", "MaxPool"),
    *("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice"),
}


def guard_float_layers(graph: onnx.GraphProto, names: Collection[str]) -> None:
    quantized: set[str] = set()  # tensors that go on to a QuantizeLinear
    for position, node in reversed(list(enumerate(graph.node))):
        is_exposed = not quantized.isdisjoint(node.output)
        if node.op_type == "QuantizeLinear" or (is_exposed and node.op_type in SEEN_THROUGH):
            quantized.add(node.input[0])
        elif is_exposed and node.op_type in QUANTIZED_AT_LOAD and node.name in names:
            name = f"{node.name}_kept_in_float"
            guard = helper.make_node("LeakyRelu", [name], node.output[:1], name, alpha=1.0)
            node.output[0] = name
            graph.node.insert(position + 1, guard)
