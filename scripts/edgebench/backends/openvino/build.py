"""Converts an ONNX graph to OpenVINO's IR, and fixes the precision in which it is to compute."""

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.api.precision import BF16, FP16
from edgebench.backends.openvino.importer import convert
from edgebench.backends.openvino.runtime import MODEL, SETTINGS
from edgebench.backends.openvino.spec import computes_in
from edgebench.files import write_json
from edgebench.quantization.recipes import saturates

FLOAT_TYPES = {FP16: "f16", BF16: "bf16"}


def build(request: BuildRequest) -> BuildResult:
    is_own_reference = request.interface["quantized"]
    notes = convert(
        request.graph, request.folder / MODEL, is_own_reference, saturates(request.facts)
    )
    outputs = list(request.interface["outputs"])
    write_json(
        request.folder / SETTINGS, {"properties": properties_for(request), "outputs": outputs}
    )
    return {"notes": notes}


def properties_for(request: BuildRequest) -> dict[str, str]:
    """Left alone, OpenVINO takes BF16 or FP16 where it can, and BF16 in place of an FP16 that the
    CPU lacks. So FP16 weights, and the float parts of an integer graph, are told to use FP32."""
    is_native = computes_in(request.precision, request.facts)
    return {
        "INFERENCE_PRECISION_HINT": FLOAT_TYPES[request.precision] if is_native else "f32",
        # The other mode lets Arm's kernels multiply FP32 in BF16, and quantizes some activations.
        "EXECUTION_MODE_HINT": "ACCURACY",
        "PERFORMANCE_HINT": "LATENCY",
    }
