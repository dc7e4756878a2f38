"""TVM compiles the shared ONNX graphs, and needs a linker on the host."""

from dataclasses import replace

from edgebench.api.backend import Backend, Options, Runtime
from edgebench.backends.tvm.cuda.spec import for_cuda
from edgebench.backends.tvm.linker import linker_obstacle
from edgebench.errors import ConfigError
from edgebench.quantization.recipes import cpu_recipe

RUNTIME = Runtime(
    "tvm",
    "apache-tvm",
    needs=("apache-tvm-ffi", "typing-extensions"),
    unused=("tvm/lib/libtvm_compiler.so", "tvm*/3rdparty", "tvm/*/**/*.py"),
)
CPU_OPTIONS = ("target", "python", "data_layout", "kernel_layout", "tune")


def configure(options: Options) -> Backend:
    backend = replace(BACKEND, python=options.get("python"))
    if options.get("target") == "cuda":
        if "tune" in options:
            raise ConfigError("tune: only schedules for the CPU are tuned; remove it")
        return for_cuda(backend, options)
    for key in options:
        if key not in CPU_OPTIONS:
            raise ConfigError(f"{key}: has no effect on the CPU; remove it, or add `target: cuda`")
    return _tuned(backend) if options.get("tune") else backend


def _tuned(backend: Backend) -> Backend:
    return replace(
        backend,
        environment="tvm-tuning",
        builds_on_device=True,
        times_its_build=True,
        modules={"build": f"{backend.package}.tuning.build"},
    )


BACKEND = Backend(
    "edgebench.backends.tvm",
    "tvm",
    cpu_recipe,
    (RUNTIME,),
    host_obstacle=linker_obstacle,
    configure=configure,
)
