"""LiteRT has a format and a quantizer of its own."""

from dataclasses import replace
from typing import Any

from edgebench.agent.installed import is_older
from edgebench.api.backend import FP32, Backend, Converter, Recipe, Runtime
from edgebench.quantization.recipes import cpu_recipe

PACKAGE = "edgebench.backends.litert"

RECIPES = {
    "fp32": FP32,
    "fp16": Recipe("fp16", "FP16 weights", f"{PACKAGE}.quantize:to_fp16", "litert"),
    # XNNPACK widens before it multiplies, so this one recipe suits every instruction set.
    "int8": Recipe(
        "static-s8-s8",
        "static: signed 8-bit activations, 8-bit weights per channel, min-max ranges",
        f"{PACKAGE}.quantize:to_int8",
        "litert",
        calibrates_on="inputs",
    ),
}
# Earlier releases load a dense layer that has a scale for each channel, and compute it wrongly.
DENSE_PER_CHANNEL_SINCE = "2.10"
OLD_INT8 = replace(
    RECIPES["int8"],
    name="static-s8-s8-dense-per-tensor",
    description=f"{RECIPES['int8'].description}; one scale for a dense layer's weights",
    settings={"dense_per_channel": False},
)


def recipe(precision: str, facts: dict[str, Any]) -> Recipe:
    own = facts.get("runtimes", {})
    tflite = None if own.get("ai_edge_litert") else own.get("tflite_runtime")
    if precision == "int8" and tflite and is_older(tflite, DENSE_PER_CHANNEL_SINCE):
        return OLD_INT8
    return RECIPES[precision]


def shared_recipe(precision: str, facts: dict[str, Any]) -> Recipe:
    return cpu_recipe(precision, {"arch": "aarch64"})  # where 8-bit weights do not saturate


def refuse_old_runtime(precision: str, facts: dict[str, Any]) -> str | None:
    if recipe(precision, facts) is OLD_INT8:
        return (
            f"a choice has scales per channel, which need tflite_runtime {DENSE_PER_CHANNEL_SINCE}"
        )
    return None


_PLAIN = Backend(
    PACKAGE,
    "litert",
    recipe,
    runtimes=(
        Runtime(
            "ai_edge_litert",
            "ai-edge-litert",
            unused=("ai_edge_litert/vendors", "ai_edge_litert/tools", "*/*WebGpuAccelerator.so"),
        ),
        Runtime("tflite_runtime", "tflite-runtime"),  # its earlier name, which vendors still ship
    ),
    format="tflite",
    converters=(
        Converter("keras", f"{PACKAGE}.from_keras:convert", ("keras",)),
        Converter("savedmodel", f"{PACKAGE}.from_keras:convert", ("keras",)),
        Converter("tflite", f"{PACKAGE}.from_tflite:convert", ("litert",)),
        Converter("onnx", f"{PACKAGE}.from_onnx:convert", ("litert", "unpacked/onnx2tf")),
    ),
)
BACKEND = replace(
    _PLAIN,
    for_choices=replace(
        _PLAIN,
        recipe=shared_recipe,
        format="onnx",
        converters=(),
        build_environments=("unpacked/onnx2tf",),
        refusal=refuse_old_runtime,
        modules={
            "build": f"{PACKAGE}.from_qdq",
            "errors": "edgebench.quantization.sensitivity.graphs",
        },
    ),
)
