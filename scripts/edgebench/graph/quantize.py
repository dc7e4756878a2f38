"""Lower precisions of an ONNX graph, with ONNX Runtime's tools. Inputs and outputs stay float."""

from pathlib import Path

import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def to_fp16(graph: Path, quantized: Path) -> None:
    model = convert_float_to_float16(onnx.load(graph), keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)  # casts were appended
    onnx.save(model, quantized)


def to_qdq(
    graph: Path, ranges: Path, quantized: Path, reduce_range: bool, float_head: bool
) -> None:
    # The defaults, one scale for all of a layer's weights and signed activations, cost ResNet-50
    # 14 points and miss the fast x86 kernels.
    quantize_static(
        onnx.load(graph),  # given a path, it would write a scratch file beside it
        quantized,
        calibration_cache_path=ranges,
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        reduce_range=reduce_range,
    )
