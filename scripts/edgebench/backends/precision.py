"""The `quantize` stage, and the rule that a quantized source has no other precision."""

import pkgutil
from pathlib import Path
from typing import Any

from edgebench.errors import Unsupported
from edgebench.files import read_json
from edgebench.graph import storage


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


def require_possible(precision: str, interface: dict[str, Any]) -> None:
    if interface["quantized"] and precision != "int8":
        raise Unsupported(f"the source is already quantized, so it has no {precision} variant")
