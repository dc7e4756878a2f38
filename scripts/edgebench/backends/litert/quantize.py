"""Lower precisions of a float flatbuffer, with ai-edge-quantizer. Inputs and outputs stay float."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator as Op
from ai_edge_litert.schema_py_generated import TensorType
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe
from ai_edge_quantizer.utils import qsv_utils

from edgebench.agent.feeds import Feeds
from edgebench.api.tensors import Array
from edgebench.backends.litert.flatbuffer import Flatbuffer, append
from edgebench.backends.litert.float_parts import float_scopes, wide_scopes
from edgebench.backends.litert.foreign import quantizable

# Keeps biases within their 32 bits.
# A bias is counted in steps of the input's scale times the weights'. Where a channel's weights are
# all but zero those steps are too fine, and ai-edge-quantizer clips the bias without a word.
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


# Gives a tensor of its own to each output that other operators read too.
# ai-edge-quantizer turns an output back into floats for all its readers, so that a softmax after
# logits that are also an output would take float bytes for integers.
def with_outputs_apart(graph: Path, scratch: Path) -> Path:
    """`graph` if it needs no change, else `scratch`, where the changed model is."""
    model = flatbuffer_utils.read_model(str(graph))
    main = model.subgraphs[0]
    read = {index for operator in main.operators for index in operator.inputs}
    copies = {index: _reshaped_to_itself(model, index) for index in main.outputs if index in read}
    if not copies:
        return graph
    main.outputs = [copies.get(index, index) for index in main.outputs]
    for output in model.signatureDefs[0].outputs:
        output.tensorIndex = copies.get(output.tensorIndex, output.tensorIndex)
    flatbuffer_utils.write_model(model, str(scratch))
    return scratch


def _reshaped_to_itself(model: Any, index: int) -> int:
    main = model.subgraphs[0]
    result = copy.copy(main.tensors[index])
    result.name += b"_output"
    shape = Flatbuffer(model).add_lengths(result.name + b"_shape", result.shape)
    reshape = schema.BuiltinOperator.RESHAPE
    code = schema.OperatorCodeT(deprecatedBuiltinCode=reshape, builtinCode=reshape)
    operator = schema.OperatorT(
        opcodeIndex=append(model.operatorCodes, code),
        inputs=[index, shape],
        outputs=[append(main.tensors, result)],
    )
    main.operators.append(operator)
    return operator.outputs[0]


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
