"""interface.json: what goes into a graph and comes out of it, for the stages that never load it.

A tensor has a `dtype` and a `shape`, in which None is a length that depends on the data. An
integer one that stands for real numbers has a `quantization`: its `scale` and `zero_point`.
"""

from typing import Any

import onnx
from onnx import numpy_helper

from edgebench.graph.macs import multiplies
from edgebench.graph.tensors import activations_of, describe
from edgebench.runner.feeds import Tensors

# These move values and change none.
REARRANGING = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
DATA_DEPENDENT = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
INTEGER_KERNELS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul", "QGemm"}


def describe_interface(model: onnx.ModelProto, results: Tensors) -> dict[str, Any]:
    """`results` are the outputs of one run."""
    links = _Links(model.graph)
    selects = any(node.op_type in DATA_DEPENDENT for node in model.graph.node)
    inferred = activations_of(_without_output_shapes(model)) if selects else {}
    declared = {value.name: describe(value).shape for value in model.graph.output}

    def output(name: str) -> dict[str, Any]:
        shape: list[Any] = list(results[name].shape)
        if selects:
            known = inferred[name].shape if name in inferred else declared[name]
            shape = known if len(known) == len(shape) else [None] * len(shape)
        return {
            "dtype": results[name].dtype.name,
            "shape": shape,
            "sigmoid": links.origin(name, {"QuantizeLinear", "DequantizeLinear"}) == "Sigmoid",
            **links.quantization(links.writer(name), "QuantizeLinear"),
        }

    return {
        "inputs": {
            value.name: describe(value)._asdict()
            | links.quantization(links.reader(value.name), "DequantizeLinear")
            for value in model.graph.input
        },
        "outputs": {name: output(name) for name in results},
        "quantized": is_quantized(model.graph),
    }


def is_quantized(graph: onnx.GraphProto) -> bool:
    """Whether any of its multiplications is on integers, or on integers that were just widened."""
    links = _Links(graph)
    return any(
        node.op_type in INTEGER_KERNELS
        or (multiplies(node) and "DequantizeLinear" in map(links.origin, node.input[:2]))
        for node in graph.node
    )


def _without_output_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Exporters often declare the lengths that they saw while tracing."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    del bare.graph.value_info[:]
    for value in bare.graph.output:
        value.type.tensor_type.ClearField("shape")
    return bare


class _Links:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._writers = {name: node for node in graph.node for name in node.output}
        self._readers = {node.input[0]: node for node in graph.node if node.input}
        self._constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
        }

    def writer(self, name: str, through: set[str] = REARRANGING) -> onnx.NodeProto | None:
        node = self._writers.get(name)
        return self.writer(node.input[0], through) if node and node.op_type in through else node

    def reader(self, name: str) -> onnx.NodeProto | None:
        node = self._readers.get(name)
        return self.reader(node.output[0]) if node and node.op_type in REARRANGING else node

    def origin(self, name: str, through: set[str] | None = None) -> str | None:
        node = self.writer(name, REARRANGING | (through or set()))
        return node.op_type if node else None

    def quantization(self, node: onnx.NodeProto | None, op_type: str) -> dict[str, Any]:
        if node is None or node.op_type != op_type or node.input[1] not in self._constants:
            return {}
        scale, *zero_point = (
            numpy_helper.to_array(self._constants[name]) for name in node.input[1:] if name
        )
        if scale.size != 1:
            return {}
        offset = zero_point[0].item() if zero_point else 0
        return {"quantization": {"scale": scale.item(), "zero_point": offset}}
