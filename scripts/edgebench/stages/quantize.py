"""The `quantize` stage, and the rule that a quantized source has no other precision."""

import pkgutil
from pathlib import Path
from typing import Any

from edgebench.errors import Unsupported
from edgebench.files import read_json
from edgebench.graph import storage
from edgebench.quantization.biases import corrected_biases


def apply_recipe(
    graph: Path,
    interface: Path,
    quantized: Path,
    precision: str,
    function: str,
    settings: dict[str, Any],
    **calibration: Path,
) -> None:
    described = read_json(interface)
    require_possible(precision, described)
    if described["quantized"]:
        storage.copy(graph, quantized)
    else:
        pkgutil.resolve_name(function)(graph=graph, quantized=quantized, **calibration, **settings)


def apply_chosen_recipe(
    graph: Path,
    ranges: Path,
    chosen: Path,
    weight_steps: int,
    settings: dict[str, Any],
    **rest: Any,
) -> None:
    """`graph` and `ranges` are those of the choice."""
    fitted = read_json(chosen)
    kept = fitted["in_float"]
    means = {node: each for node, each in fitted["input_means"].items() if node not in kept}
    with corrected_biases(graph, means, weight_steps, rest["quantized"].parent) as corrected:
        apply_recipe(corrected, ranges=ranges, settings=settings | {"keep_float": kept}, **rest)


def require_possible(precision: str, interface: dict[str, Any]) -> None:
    if interface["quantized"] and precision != "int8":
        raise Unsupported(f"the source is already quantized, so it has no {precision} variant")
