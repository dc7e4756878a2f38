"""The graphs between a model's source and each variant's compiler."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, TypeVar

from edgebench.api.backend import FLOAT_GRAPH, Backend, Converter, Recipe
from edgebench.api.precision import Precision
from edgebench.engine.fingerprints import digest
from edgebench.study.spec import Study, Variant

T = TypeVar("T")


@dataclass(frozen=True)
class Graph:
    """A backend's model format at a recipe. Variants that agree on this share one file."""

    name: str  # of its file
    format: str
    converted: str  # names its float graph: the format, marked if other converters make it too
    precision: Precision
    recipe: Recipe
    calibration_size: int | None
    choice: str | None  # the precision whose choice it follows


class _Names(dict[str, T], Generic[T]):
    def of(self, thing: T, wanted: str) -> str:
        """The first thing to want a name keeps it, and any that differs gets a mark before it."""
        if self.setdefault(wanted, thing) != thing:
            wanted = f"{digest([thing])[:8]}.{wanted}"
            self[wanted] = thing
        return wanted


class Routes:
    def __init__(self, study: Study, facts: Mapping[str, Any]) -> None:
        self._study = study
        self._facts = facts
        self._converters = _Names[tuple[Converter, ...]]()
        self._recipes = _Names[tuple[Precision, Recipe]]()
        # A model has a say in the graph only through its source's format.
        models = {each.source.formats[0]: name for name, each in study.models.items()}
        # The built-in backends come first, so that no plug-in changes the names of their files.
        every = product(study.backends, models.values(), study.precisions, study.devices)
        graphs = (self.graph_of(Variant(model, name, *rest)) for name, model, *rest in every)
        self.graphs = {graph.name: graph for graph in graphs if graph.recipe.function}

    def graph_of(self, variant: Variant) -> Graph:
        backend = self._study.backend_of(variant)
        precision = self._study.precisions[variant.precision]
        facts = self._facts[variant.device]
        # Nothing is quantized for a compile job that will only say why it cannot be done.
        recipe = FLOAT_GRAPH
        if facts and not self.why_not(variant):
            recipe = backend.recipe(precision.kind, facts)
        size = precision.calibration_size if recipe.calibrates_on else None
        choice = variant.precision if recipe.calibrates_on and precision.choosing else None
        converted = self._converted(backend)
        suffix = f"-for-{choice}" if choice else f"-c{size}" if size else ""
        name = f"{recipe.name}{suffix}.{converted}"
        if recipe.function:
            name = self._recipes.of((precision.kind, recipe), name)
        return Graph(name, backend.format, converted, precision.kind, recipe, size, choice)

    def _converted(self, backend: Backend) -> str:
        is_onnx = backend.format == "onnx"
        return "onnx" if is_onnx else self._converters.of(backend.converters, backend.format)

    def why_not(self, variant: Variant) -> str | None:
        """Why it cannot exist, as far as its device's facts are known."""
        backend, facts = self._study.backend_of(variant), self._facts[variant.device]
        precision = self._study.precisions[variant.precision]
        if not facts:
            return None
        if (reason := backend.why_not(precision.kind, facts)) or not precision.choosing:
            return reason
        recipe = backend.recipe(precision.kind, facts)
        if backend.format != "onnx" or not recipe.calibrates_on:
            return f"no node can be kept in float, as its INT8 is given: {recipe.description}"
        return None

    def weight_steps(self, model: str, precision: str) -> int:
        """Of the coarsest of the recipes that share this choice."""
        sharing = (v for v in self._study.measured if (v.model, v.precision) == (model, precision))
        steps = (self.graph_of(each).recipe.weight_steps for each in sharing)
        return min(steps, default=FLOAT_GRAPH.weight_steps)

    def converter(self, model: str, converted: str) -> Converter:
        """The one for the first of the source's formats that the backend accepts."""
        accepted = {each.accepts: each for each in self._converters[converted]}
        offered = self._study.models[model].source.formats
        return next(accepted[each] for each in offered if each in accepted)

    def formats(self, variant: Variant) -> list[str]:
        """The formats that the model passes through, from its source to its compiler."""
        backend = self._study.backend_of(variant)
        format, converted = backend.format, self._converted(backend)
        through = "onnx" if format == "onnx" else self.converter(variant.model, converted).accepts
        origin = self._study.models[variant.model].source.formats[0]
        last = self._study.backends[variant.backend].format if format == "onnx" else format
        return list(dict.fromkeys([origin, through, last]))
