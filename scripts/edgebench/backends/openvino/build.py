"""Converts an ONNX graph to OpenVINO's IR, and fixes the precision in which it is to compute."""

from edgebench.api.backend import Built, Order
from edgebench.backends.openvino.importer import convert
from edgebench.backends.openvino.runtime import MODEL, SETTINGS
from edgebench.backends.openvino.spec import computes_in
from edgebench.files import write_json
from edgebench.quantization.recipes import saturates

FLOAT_TYPES = {"fp16": "f16", "bf16": "bf16"}


def build(order: Order) -> Built:
    is_own_reference = order.interface["quantized"]
    notes = convert(order.graph, order.folder / MODEL, is_own_reference, saturates(order.facts))
    outputs = list(order.interface["outputs"])
    write_json(order.folder / SETTINGS, {"properties": properties_for(order), "outputs": outputs})
    return {"notes": notes}


def properties_for(order: Order) -> dict[str, str]:
    """Left alone, OpenVINO takes BF16 or FP16 where it can, and BF16 in place of an FP16 that the
    CPU lacks. So FP16 weights, and the float parts of an integer graph, are told to use FP32."""
    is_native = computes_in(order.precision, order.facts)
    return {
        "INFERENCE_PRECISION_HINT": FLOAT_TYPES[order.precision] if is_native else "f32",
        # The other mode lets Arm's kernels multiply FP32 in BF16, and quantizes some activations.
        "EXECUTION_MODE_HINT": "ACCURACY",
        "PERFORMANCE_HINT": "LATENCY",
    }
