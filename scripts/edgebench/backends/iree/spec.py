"""IREE compiles the shared ONNX graphs, with an LLVM and a linker of its own."""

from edgebench.api.backend import Backend, Facts, Runtime
from edgebench.backends.llvm import BASE_CPUS
from edgebench.quantization.recipes import cpu_recipe

RUNTIME = Runtime(
    "iree.runtime",
    "iree-base-runtime",
    needs=("ml-dtypes",),
    unused=("iree/_runtime_libs_tracy", "iree/_runtime_libs/iree-*-replay"),
)


def refusal(precision: str, facts: Facts) -> str | None:
    if facts["arch"] not in BASE_CPUS:
        return f"the IREE backend builds for 64-bit x86 and Arm systems, not for {facts['arch']}"
    return None


BACKEND = Backend("edgebench.backends.iree", "iree", cpu_recipe, (RUNTIME,), refusal=refusal)
