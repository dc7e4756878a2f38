"""Lower precisions of a float flatbuffer, with ai-edge-quantizer. Inputs and outputs stay float."""

import copy
import re
from pathlib import Path

from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe
from ai_edge_quantizer.utils import qsv_utils

from edgebench.backends.litert.biases import wider_weight_ranges
from edgebench.backends.litert.flatbuffer import Flatbuffer
from edgebench.backends.litert.float_parts import float_scopes, wide_scopes
from edgebench.backends.litert.foreign import quantizable
from edgebench.backends.litert.outputs import with_outputs_apart
from edgebench.runner.feeds import Feeds

Operation = qtyping.TFLOperationName


def to_fp16(graph: Path, quantized: Path) -> None:
    graph = quantizable(graph, scratch=quantized.with_name("plain.tflite"))
    half = qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT)
    config = qtyping.OpQuantizationConfig(
        weight_tensor_config=half,
        compute_precision=qtyping.ComputePrecision.FLOAT,
        explicit_dequantize=True,
    )
    caster = quantizer.Quantizer(str(graph))
    caster.update_quantization_recipe(".*", Operation.ALL_SUPPORTED, config, "float_casting")
    _leave_out(caster, wide_scopes(graph))
    quantized.write_bytes(caster.quantize().quantized_model)


def to_int8(
    graph: Path,
    inputs: Path,
    quantized: Path,
    size: int,
    float_head: bool,
    dense_per_channel: bool = True,
) -> None:
    graph = quantizable(graph, scratch=quantized.with_name("plain.tflite"))
    graph = with_outputs_apart(graph, scratch=quantized.with_name("float.tflite"))
    static = quantizer.Quantizer(str(graph), recipe.static_wi8_ai8())
    # These built-in kernels read one scale, and take per-channel ones for a scale of 0.
    dense = [] if dense_per_channel else [Operation.FULLY_CONNECTED]
    for operation in (Operation.BATCH_MATMUL, *dense):
        static.add_static_config(".*", operation, 8, 8, qtyping.QuantGranularity.TENSORWISE)
    for boundary in (Operation.INPUT, Operation.OUTPUT):
        static.update_quantization_recipe(".*", boundary, algorithm_key="no_quantize")
    _leave_out(static, float_scopes(graph, float_head))
    # Quantizer.calibrate would hold every sample in memory, and its moving average would forget
    # all but the last few dozen.
    mode = calibrator.CalibrationMode.CALIBRATION_PRESERVE_ALL_TENSORS
    observer = calibrator.Calibrator(
        str(graph), mode=mode, qsv_update_func=qsv_utils.min_max_update
    )
    observe = calibrator.CalibrationSignatureRunner(
        observer, mode=mode, quantization_recipe=static.get_quantization_recipe()
    )
    for batch in Feeds(inputs / "calibration").batches(size):
        observe(**batch)
    ranges = observer.get_model_qsvs()
    quantized.write_bytes(static.quantize(copy.deepcopy(ranges)).quantized_model)
    before, after = (Flatbuffer(flatbuffer_utils.read_model(str(n))) for n in (graph, quantized))
    if wider := wider_weight_ranges(before, after):
        quantized.write_bytes(static.quantize(ranges | wider).quantized_model)


def _leave_out(tool: quantizer.Quantizer, scopes: list[str]) -> None:
    if scopes:
        kept = f"^(?:{'|'.join(map(re.escape, scopes))})$"
        tool.update_quantization_recipe(kept, Operation.ALL_SUPPORTED, algorithm_key="no_quantize")
