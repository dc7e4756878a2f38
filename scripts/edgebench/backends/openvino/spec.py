"""OpenVINO converts the shared ONNX graphs, and compiles them for the CPU when it loads them."""

from edgebench.api.backend import USUAL_PRECISIONS, Backend, Facts, Recipe, Runtime
from edgebench.quantization.recipes import cpu_recipe

RUNTIME = Runtime(
    "openvino",
    "openvino",
    unused=(
        "openvino/include",
        "openvino/tools",
        "openvino/libs/cache.json",
        "openvino/libs/*_intel_[gn]pu_*",
        "openvino/libs/libopenvino_[!i]*_frontend.so*",  # all but the IR's
    ),
)
BF16 = Recipe("bf16", "the float graph, rounded to BF16 as it loads")
# What a CPU needs to compute in each. OpenVINO's kernels for Arm have no BF16.
INSTRUCTIONS = {"bf16": {"avx512_bf16"}, "fp16": {"avx512_fp16", "asimdhp"}}


def recipe(precision: str, facts: Facts) -> Recipe:
    return BF16 if precision == "bf16" else cpu_recipe(precision, facts)


def computes_in(precision: str, facts: Facts) -> bool:
    """Whether it is a 16-bit float that this CPU has."""
    return not INSTRUCTIONS.get(precision, set()).isdisjoint(facts["isa"])


def refusal(precision: str, facts: Facts) -> str | None:
    if precision == "bf16" and not computes_in(precision, facts):
        return f"OpenVINO needs an x86 CPU with AVX-512 BF16 for bf16, and this is {facts['cpu']}"
    return None


BACKEND = Backend(
    "edgebench.backends.openvino",
    "openvino",
    recipe,
    (RUNTIME,),
    precisions=(*USUAL_PRECISIONS, "bf16"),
    refusal=refusal,
)
