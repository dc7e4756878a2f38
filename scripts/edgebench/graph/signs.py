"""Signed and unsigned 8-bit integers stand for the same values, 128 steps apart."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from edgebench.api.tensors import Array
from edgebench.graph import storage
from edgebench.graph.structure import reads


def with_other_sign(values: Array) -> Array:
    other = np.uint8 if values.dtype == np.int8 else np.int8
    return np.asarray(values.view(np.uint8) ^ np.uint8(128)).view(other)


def recode_activations(graph: onnx.GraphProto, dtype: str, weights_in: Path) -> None:
    """To "int8" or "uint8", wherever the integers pass only from a Quantize to its Dequantizes."""
    other = {"int8": onnx.TensorProto.UINT8, "uint8": onnx.TensorProto.INT8}[dtype]
    weights = {tensor.name: tensor for tensor in graph.initializer}
    outputs = {value.name for value in graph.output}
    readers = defaultdict(list)
    for node in graph.node:
        for name in reads(node):
            readers[name].append(node)

    def has_other_sign(node: onnx.NodeProto, op_type: str) -> bool:
        zero_point = weights.get("".join(node.input[2:]))
        return node.op_type == op_type and zero_point is not None and zero_point.data_type == other

    def shifted(name: str) -> str:
        recoded = f"{name}_{dtype}"
        if recoded not in weights:
            values = with_other_sign(storage.values(weights[name], weights_in))
            weights[recoded] = numpy_helper.from_array(values, recoded)
            graph.initializer.append(weights[recoded])
        return recoded

    recoded = set()
    for node in graph.node:
        if not has_other_sign(node, "QuantizeLinear") or node.output[0] in outputs:
            continue
        partners = readers[node.output[0]]
        if all(has_other_sign(each, "DequantizeLinear") for each in partners):
            recoded.add(node.output[0])
            for each in (node, *partners):
                each.input[2] = shifted(each.input[2])
    for value in graph.value_info:
        if value.name in recoded:
            value.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
