"""ONNX Runtime runs the shared ONNX graphs as they are."""

from dataclasses import replace

from edgebench.api.backend import Backend, Options, Runtime
from edgebench.backends.onnxruntime.gpu.options import check_options
from edgebench.backends.onnxruntime.gpu.spec import on_gpu
from edgebench.quantization.recipes import cpu_recipe

RUNTIME = Runtime(
    "onnxruntime",
    "onnxruntime",
    # Python's extension module holds a whole copy of the C library.
    unused=("onnxruntime/capi/libonnxruntime.so*", "onnxruntime/transformers"),
)


def configure(options: Options) -> Backend:
    provider = options.get("provider", "cpu")
    check_options(provider, options.get("provider_options", {}))
    backend = replace(BACKEND, python=options.get("python"))
    return backend if provider == "cpu" else on_gpu(backend, provider)


BACKEND = Backend(
    "edgebench.backends.onnxruntime", "onnx", cpu_recipe, (RUNTIME,), configure=configure
)
