"""The backend under `provider: cuda` or `provider: tensorrt`."""

from dataclasses import replace
from functools import partial

from edgebench.api.backend import FLOAT_GRAPH, Backend, Recipe, RuntimePackage
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.precision import FP16, FP32, INT8, Precision
from edgebench.backends.tensorrt.spec import SYMMETRIC_QDQ
from edgebench.quantization.recipes import FP16_GRAPH

PACKAGE = "edgebench.backends.onnxruntime"
RUNTIME = RuntimePackage(
    "onnxruntime", "", install="install the onnxruntime-gpu that was built for its JetPack or CUDA"
)
# The TensorRT provider drops a precision that the GPU is slow at, with only a warning.
FIRST_SM = {FP32: 0, FP16: 53, INT8: 61}
LEFT_OUT = {(FP16, 61), (INT8, 62)}


def on_gpu(backend: Backend, provider: str) -> Backend:
    return replace(
        backend,
        recipe=recipe,
        packages=(RUNTIME,),
        unsupported_reason=partial(unsupported_reason, provider),
        target_facts=("arch", "gpu"),
        # Both are tried there, so that nothing is timed unless the provider runs the model.
        builds_on_device=True,
        compiler=Ref(f"{PACKAGE}.gpu.build"),
        runtime=Ref(f"{PACKAGE}.device.{provider}"),
        inspector=Ref(f"{PACKAGE}.gpu.readback"),
        profile_reader=Ref(f"{PACKAGE}.gpu.profile"),
    )


def recipe(precision: Precision, facts: Facts) -> Recipe:
    # TensorRT gets the FP16 graph too: version 11 heeds no flag, nor do the nodes left to CUDA.
    return {FP32: FLOAT_GRAPH, FP16: FP16_GRAPH, INT8: SYMMETRIC_QDQ}[precision]


def unsupported_reason(provider: str, precision: Precision, facts: Facts) -> str | None:
    gpu = facts.get("gpu")
    if not gpu:
        return f"`provider: {provider}` needs an NVIDIA GPU, and CUDA's driver shows none here"
    if provider == "cuda":
        if precision == INT8:
            return "the CUDA provider computes a Q/DQ graph in float; use `provider: tensorrt`"
    elif gpu["sm"] < FIRST_SM[precision] or (precision, gpu["sm"]) in LEFT_OUT:
        return f"the {gpu['name']} (sm_{gpu['sm']}) has no fast {precision.name.upper()}"
    return None
