"""Recipes for the backends that compile ONNX graphs for a CPU."""

from typing import Any

from edgebench.api.backend import FP32, Recipe

FP16 = Recipe("fp16", "FP16 weights and tensors", "edgebench.quantization.quantize:to_fp16")
VNNI = {"avx512_vnni", "avx_vnni"}


def cpu_recipe(precision: str, facts: dict[str, Any]) -> Recipe:
    return {"fp32": FP32, "fp16": FP16, "int8": _int8(facts)}[precision]


def saturates(facts: dict[str, Any]) -> bool:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, too few for full-range weights."""
    return facts["arch"] == "x86_64" and not VNNI.intersection(facts["isa"])


def _int8(facts: dict[str, Any]) -> Recipe:
    is_reduced = saturates(facts)
    bits = 7 if is_reduced else 8
    return Recipe(
        f"qdq-u8-s{bits}",
        f"static Q/DQ: unsigned 8-bit activations, {bits}-bit weights per channel, min-max ranges",
        "edgebench.quantization.quantize:to_qdq",
        settings={"reduce_range": is_reduced},
        calibrates_on="ranges",
        weight_steps=64 if is_reduced else 127,
    )
