"""The backend under `provider: cuda` or `provider: tensorrt`."""

from dataclasses import replace
from functools import partial

from edgebench.api.backend import FP32, Backend, Facts, Recipe, Runtime
from edgebench.backends.tensorrt.recipes import SYMMETRIC_QDQ
from edgebench.quantization.recipes import FP16

RUNTIME = Runtime(
    "onnxruntime", "", install="install the onnxruntime-gpu that was built for its JetPack or CUDA"
)
# The TensorRT provider drops a precision that the GPU is slow at, with only a warning.
FIRST_SM = {"fp32": 0, "fp16": 53, "int8": 61}
LEFT_OUT = {("fp16", 61), ("int8", 62)}


def on_gpu(backend: Backend, provider: str) -> Backend:
    return replace(
        backend,
        recipe=recipe,
        runtimes=(RUNTIME,),
        refusal=partial(refusal, provider),
        target_facts=("arch", "gpu"),
        # Both are tried there, so that nothing is timed unless the provider runs the model.
        builds_on_device=True,
        modules={
            "build": f"{backend.package}.gpu.build",
            "runtime": f"{backend.package}.device.{provider}",
            "readback": f"{backend.package}.gpu.readback",
            "profile": f"{backend.package}.gpu.profile",
        },
    )


def recipe(precision: str, facts: Facts) -> Recipe:
    # TensorRT gets the FP16 graph too: version 11 heeds no flag, nor do the nodes left to CUDA.
    return {"fp32": FP32, "fp16": FP16, "int8": SYMMETRIC_QDQ}[precision]


def refusal(provider: str, precision: str, facts: Facts) -> str | None:
    gpu = facts.get("gpu")
    if not gpu:
        return f"`provider: {provider}` needs an NVIDIA GPU, and CUDA's driver shows none here"
    if provider == "cuda":
        if precision == "int8":
            return "the CUDA provider computes a Q/DQ graph in float; use `provider: tensorrt`"
    elif gpu["sm"] < FIRST_SM[precision] or (precision, gpu["sm"]) in LEFT_OUT:
        return f"the {gpu['name']} (sm_{gpu['sm']}) has no fast {precision.upper()}"
    return None
