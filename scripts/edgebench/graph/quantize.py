"""Lower precisions of an ONNX graph, with ONNX Runtime's tools. Inputs and outputs stay float."""

from pathlib import Path

import onnx
from onnx import numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from edgebench.graph.head import Step, find_head
from edgebench.graph.macs import multiplies


def to_fp16(graph: Path, quantized: Path) -> None:
    model = convert_float_to_float16(onnx.load(graph), keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)  # casts were appended
    onnx.save(model, quantized)


def to_qdq(
    graph: Path, ranges: Path, quantized: Path, reduce_range: bool, float_head: bool
) -> None:
    model = onnx.load(graph)
    # The defaults, one scale for all of a layer's weights and signed activations, cost ResNet-50
    # 14 points and miss the fast x86 kernels.
    quantize_static(
        model,  # given a path, it would write a scratch file beside it
        quantized,
        calibration_cache_path=ranges,
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        reduce_range=reduce_range,
        nodes_to_exclude=_head(model.graph) if float_head else [],
    )


def _head(graph: onnx.GraphProto) -> list[str]:
    constants = {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }

    def step(node: onnx.NodeProto) -> Step:
        factors = {
            name: numpy_helper.to_array(constants[name]) if name in constants else None
            for name in (node.input[:2] if multiplies(node) else [])
        }
        return Step(node.input, [name for name in node.output if name], factors)

    head = find_head([*map(step, graph.node)], (value.name for value in graph.input))
    return [graph.node[position].name for position in head]
