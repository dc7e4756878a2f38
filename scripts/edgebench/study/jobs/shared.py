"""The jobs that a model's variants share."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgebench.engine.job import Job
from edgebench.study.entities import Study
from edgebench.study.jobs.common import RUNNER, job
from edgebench.study.routes import Routes


class SharedJobs:
    def __init__(self, study: Study, routes: Routes) -> None:
        self._study = study
        self._routes = routes

    def index(self, wildcards: Any) -> Job:
        dataset = self._study.datasets[wildcards.dataset]
        return job(
            "index",
            wildcards,
            "edgebench.stages.index:index_dataset",
            ["onnx", *([f"unpacked/{dataset.example}"] if dataset.example else [])],
            {
                "task": dataset.task,
                "locations": {key: str(path) for key, path in dataset.files.items()},
                "example": dataset.example,
                "limit": dataset.limit,
                **dataset.reading,
            },
            user_paths=dataset.watched,
        )

    def export(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        source = model.source
        settings = {
            "origin": source.origin,
            "function": source.function,
            "files": {
                name: str(file) if isinstance(file, Path) else asdict(file)
                for name, file in source.files.items()
            },
            "checksums": source.checksums,
            "stated": source.stated,
            "settings": source.settings | ({"shape": model.shape} if source.needs_shape else {}),
        }
        return job(
            "export",
            wildcards,
            "edgebench.stages.export:export",
            [source.environment],
            settings,
            source.watched,
            modules=[source.function],
            traced=source.runs_users_code,
        )

    def simplify(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        files = self._study.datasets[model.dataset].files if model.dataset else {}
        settings: dict[str, Any] = {"shape": model.shape, "constants": model.constants}
        if arrays := files.get("arrays"):
            settings |= {"arrays": str(arrays), "is_onnx": model.source.formats[0] == "onnx"}
            function = "edgebench.stages.simplify:simplify_with_arrays"
            return job("simplify", wildcards, function, ["onnx"], settings, [arrays])
        return job("simplify", wildcards, "edgebench.graph.simplify:simplify", ["onnx"], settings)

    def prepare(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        if model.is_generated:
            function = "edgebench.stages.prepare_operator:prepare"
            return job("prepare", wildcards, function, ["onnx"], {"classes": model.classes})
        settings = {
            key: getattr(model, key) for key in ("preprocess", "classes", "scores", "detector")
        }
        function = "edgebench.stages.prepare:prepare"
        return job("prepare", wildcards, function, ["onnx"], settings, model.watched)

    def reference(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        runtime, environment = model.source.runtime, model.source.environment
        original = {"runtime": runtime, "environment": environment} if runtime else None
        return job(
            "reference",
            wildcards,
            "edgebench.stages.reference:run_reference",
            ["onnx", environment],
            {"original": original, "selection": model.selection},
            modules=[*RUNNER, runtime] if runtime else [],
            traced=model.has_own_decoder,
        )

    def preview(self, wildcards: Any) -> Job:
        function = "edgebench.stages.preview:draw_preview"
        return job("preview", wildcards, function, ["report"], {"model": wildcards.model})

    def calibrate(self, wildcards: Any) -> Job:
        function = "edgebench.stages.calibrate:calibrate"
        return job("calibrate", wildcards, function, ["onnx"], {"size": int(wildcards.size)})

    def choose(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        precision = self._study.precisions[wildcards.precision]
        choosing = precision.choosing
        assert choosing, "the rule is for these precisions alone"
        budget = model.max_drop if choosing.max_drop is None else choosing.max_drop
        settings = {
            "pinned": (model.pinned if choosing.is_auto else {}) | choosing.pinned,
            "max_drop": budget if choosing.is_auto else None,
            "size": precision.calibration_size,
            "weight_steps": self._routes.weight_steps(wildcards.model, wildcards.precision),
            "selection": model.selection,
            "has_data": model.dataset is not None,
        }
        function, traced = "edgebench.stages.choose:choose", model.has_own_decoder
        return job("choose", wildcards, function, ["onnx"], settings, traced=traced)

    def convert(self, wildcards: Any) -> Job:
        converter = self._routes.converter(wildcards.model, wildcards.format)
        return job("convert", wildcards, converter.function, converter.environments)

    def quantize(self, wildcards: Any) -> Job:
        graph = self._routes.graphs[wildcards.graph]
        recipe = graph.recipe
        assert recipe.function, "no rule asks for the file of a recipe that changes nothing"
        settings = dict(recipe.settings)
        if recipe.calibrates_on:
            settings["float_head"] = self._study.models[wildcards.model].detector is not None
        if recipe.calibrates_on == "inputs":
            settings["size"] = graph.calibration_size
        function = "edgebench.stages.quantize:apply_recipe"
        call: dict[str, Any] = {
            "precision": graph.precision,
            "function": recipe.function,
            "settings": settings,
        }
        if graph.choice:
            function = "edgebench.stages.quantize:apply_chosen_recipe"
            call["weight_steps"] = recipe.weight_steps
        environments = [recipe.environment]
        return job("quantize", wildcards, function, environments, call, modules=[recipe.function])
