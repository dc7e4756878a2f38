"""The `quantize` stage: a recipe gives a float graph its precision."""

import pkgutil
from pathlib import Path
from typing import Any

from edgebench.api.choice import read_chosen
from edgebench.api.interface import read_interface
from edgebench.api.precision import PRECISIONS
from edgebench.graph import storage
from edgebench.quantization.linear import corrected_biases
from edgebench.stages.requests import QuantizeRequest


def run(request: QuantizeRequest) -> None:
    described = read_interface(request.interface)
    PRECISIONS[request.precision].require_possible(described["quantized"])
    if described["quantized"]:
        storage.copy(request.graph, request.quantized)
    elif request.chosen:
        fitted = read_chosen(request.chosen)
        kept, scratch = fitted["in_float"], request.quantized.parent
        means = {node: each for node, each in fitted["input_means"].items() if node not in kept}
        with corrected_biases(request.graph, means, request.weight_steps, scratch) as corrected:
            _apply(request, corrected, keep_float=kept)
    else:
        _apply(request, request.graph)


def _apply(request: QuantizeRequest, graph: Path, **more: Any) -> None:
    calibration = {"ranges": request.ranges, "inputs": request.inputs}
    more |= {name: file for name, file in calibration.items() if file}
    recipe = pkgutil.resolve_name(request.function)
    recipe(graph=graph, quantized=request.quantized, **request.settings | more)
