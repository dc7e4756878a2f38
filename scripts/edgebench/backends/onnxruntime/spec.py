"""ONNX Runtime runs the shared ONNX graphs as they are."""

from dataclasses import replace
from pathlib import Path

from edgebench.api.backend import Backend, RuntimePackage
from edgebench.api.plugins import Ref
from edgebench.backends.onnxruntime.gpu.options import check_options
from edgebench.backends.onnxruntime.gpu.spec import on_gpu
from edgebench.quantization.recipes import ONNX_ROUNDINGS, cpu_recipe

PACKAGE = "edgebench.backends.onnxruntime"
RUNTIME = RuntimePackage(
    "onnxruntime",
    "onnxruntime",
    # Python's extension module holds a whole copy of the C library.
    unused=("onnxruntime/capi/libonnxruntime.so*", "onnxruntime/transformers"),
)


def configure(backend: Backend) -> Backend:
    options = backend.options
    provider = options.get("provider", "cpu")
    check_options(provider, options.get("provider_options", {}))
    backend = replace(backend, python=options.get("python"))
    return backend if provider == "cpu" else on_gpu(backend, provider)


BACKEND = Backend(
    name="onnxruntime",
    environment="onnx",
    packages=(RUNTIME,),
    compiler=Ref(f"{PACKAGE}.build"),
    runtime=Ref(f"{PACKAGE}.runtime"),
    inspector=Ref(f"{PACKAGE}.readback"),
    profile_reader=Ref(f"{PACKAGE}.profile"),
    rounding_reader=ONNX_ROUNDINGS,
    recipe=cpu_recipe,
    options_schema=Path(__file__).with_name("options.json"),
    configure=configure,
)
