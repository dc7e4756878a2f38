"""Lower precisions of a float flatbuffer, with ai-edge-quantizer. Inputs and outputs stay float."""

import re
from pathlib import Path

from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe
from ai_edge_quantizer.utils import qsv_utils

from edgebench.backends.litert.foreign import quantizable
from edgebench.backends.litert.head import head_scopes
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
    quantized.write_bytes(caster.quantize().quantized_model)


def to_int8(graph: Path, inputs: Path, quantized: Path, size: int, float_head: bool) -> None:
    graph = quantizable(graph, scratch=quantized.with_name("plain.tflite"))
    graph = with_outputs_apart(graph, scratch=quantized.with_name("float.tflite"))
    # Quantizer.calibrate would hold every sample in memory, and its moving average would forget
    # all but the last few dozen.
    observer = calibrator.CalibrationInterpreter(
        str(graph),
        calibrator.CalibrationMode.CALIBRATION_PRESERVE_ALL_TENSORS,
        qsv_utils.min_max_update,
    )
    observe = observer.get_signature_runner()
    for batch in Feeds(inputs / "calibration").batches(size):
        observe(**batch)
    static = quantizer.Quantizer(str(graph), recipe.static_wi8_ai8())
    # The built-in kernel reads one scale, and takes per-channel ones for a scale of 0.
    static.add_static_config(
        ".*", Operation.BATCH_MATMUL, 8, 8, qtyping.QuantGranularity.TENSORWISE
    )
    for boundary in (Operation.INPUT, Operation.OUTPUT):
        static.update_quantization_recipe(".*", boundary, algorithm_key="no_quantize")
    if float_head:
        head = f"^(?:{'|'.join(map(re.escape, head_scopes(graph)))})$"
        static.update_quantization_recipe(
            head, Operation.ALL_SUPPORTED, algorithm_key="no_quantize"
        )
    quantized.write_bytes(static.quantize(observer.get_calibration_results()).quantized_model)
