"""A float network as other people's quantizers leave it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from edgebench.graph.tensors import describe

UNSIGNED, SIGNED = QuantType.QUInt8, QuantType.QInt8


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        shape = describe(model.graph.input[0]).shape
        self.left = list(np.random.default_rng(0).random((8, *shape), np.float32))

    def get_next(self):
        return {"x": self.left.pop()} if self.left else None


def _written_by(quantizer, model, *arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, source := Path(folder, "float.onnx"))
        quantizer(source, file := Path(folder, "quantized.onnx"), *arguments, **options)
        return onnx.load(file)


def _static(model, activations, weights=SIGNED, form=QuantFormat.QDQ, per_channel=False, **extra):
    options = {"activation_type": activations, "weight_type": weights, "extra_options": extra}
    options |= {"quant_format": form, "per_channel": per_channel}
    return _written_by(quantization.quantize_static, model, _Samples(model), **options)


def _weights_only(model):
    graph = model.graph
    factors = {node.input[1] for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul")}
    for tensor in [each for each in graph.initializer if each.name in factors]:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        scale = np.abs(values).max() / np.float32(127)
        tensor.CopyFrom(numpy_helper.from_array(np.rint(values / scale).astype("b"), f"{name}_q"))
        graph.initializer.append(numpy_helper.from_array(np.asarray(scale), f"{name}_s"))
        graph.node.insert(
            0, helper.make_node("DequantizeLinear", [f"{name}_q", f"{name}_s"], [name])
        )
    return model


QUANTIZERS = {
    "qdq-signed-per-tensor": partial(_static, activations=SIGNED),
    "qoperator-unsigned": partial(
        _static, activations=UNSIGNED, weights=UNSIGNED, form=QuantFormat.QOperator
    ),
    "dynamic": partial(_written_by, quantization.quantize_dynamic, weight_type=UNSIGNED),
    "qdq-as-trained": partial(
        _static,
        activations=SIGNED,
        per_channel=True,
        ActivationSymmetric=True,
        AddQDQPairToWeight=True,
        DedicatedQDQPair=True,
        QuantizeBias=False,
    ),
    "qoperator-per-channel": partial(
        _static, activations=UNSIGNED, form=QuantFormat.QOperator, per_channel=True
    ),
    "qdq-unsigned": partial(_static, activations=UNSIGNED, weights=UNSIGNED),
    "weights-only": _weights_only,
    "qdq-16-bit-activations": partial(_static, activations=QuantType.QUInt16),
}
