"""The jobs that a model's variants share."""

from collections.abc import Collection
from typing import Any

from edgebench import paths
from edgebench.api.source import Download
from edgebench.engine import fingerprints
from edgebench.engine.job import Job
from edgebench.privacy import shared_location
from edgebench.stages.requests import (
    CalibrateRequest,
    ChooseRequest,
    ConvertRequest,
    ExportRequest,
    IndexRequest,
    PrepareRequest,
    QuantizeRequest,
    SimplifyRequest,
)
from edgebench.study.entities import Study
from edgebench.study.jobs.common import filled, job
from edgebench.study.jobs.twins import Twins
from edgebench.study.routes import Files, Routes


class SharedJobs:
    def __init__(self, study: Study, routes: Routes) -> None:
        self._study = study
        self._routes = routes
        self._twins = Twins("export", [{"model": name} for name in study.models], self.export)

    def index(self, wildcards: Any) -> Job:
        dataset = self._study.datasets[wildcards.dataset]
        request = IndexRequest(
            function=dataset.task.index,
            locations={key: str(path) for key, path in dataset.files.items()},
            example=dataset.example,
            limit=dataset.limit,
            settings=dataset.settings,
        )
        environments = ["onnx", *([f"unpacked/{dataset.example}"] if dataset.example else [])]
        return job(request, wildcards, environments, dataset.watched, [request.function])

    def export_inputs(self, wildcards: Any, targets: Collection[str]) -> Files:
        """An export that is up to date takes no twin, whose every rerun would be its own."""
        return self._twins.input_of(wildcards, targets, only_if_stale=True)

    def export(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        source = model.source
        downloads = {name: f for name, f in source.files.items() if isinstance(f, Download)}
        urls = {name: each.url for name, each in downloads.items()}
        request = ExportRequest(
            origin=shared_location(source.origin),
            exporter=source.exporter,
            files={
                name: shared_location(urls[name]) if name in urls else str(file)
                for name, file in source.files.items()
            },
            urls=urls,
            checksums=source.checksums | {name: each.sha256 for name, each in downloads.items()},
            settings=source.settings | ({"shape": model.shape} if source.needs_shape else {}),
            stated=source.stated,
        )
        return job(
            request,
            wildcards,
            [source.environment],
            source.watched,
            modules=[source.exporter],
            traced=source.runs_users_code,
            retry_key=fingerprints.digest([urls]),
        )

    def simplify(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        files = self._study.datasets[model.dataset].files if model.dataset else {}
        arrays = files.get("arrays")
        request = SimplifyRequest(
            shape=model.shape,
            constants=model.constants,
            arrays=str(arrays) if arrays else None,
            is_onnx=model.source.formats[0] == "onnx",
        )
        return job(request, wildcards, ["onnx"])

    def prepare(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        request = PrepareRequest(preprocess=model.preprocess, is_operator=model.is_generated)
        return job(request, wildcards, ["onnx"])

    def calibrate(self, wildcards: Any) -> Job:
        return job(CalibrateRequest(size=int(wildcards.size)), wildcards, ["onnx"])

    def choose(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        precision = self._study.precisions[wildcards.precision]
        choosing = precision.choosing
        assert choosing, "the rule is for these precisions alone"
        budget = model.max_drop if choosing.max_drop is None else choosing.max_drop
        loss = self._loss(wildcards)
        request = ChooseRequest(
            pinned=(model.pinned if choosing.is_auto else {}) | choosing.pinned,
            max_drop=budget if choosing.is_auto else None,
            size=precision.calibration_size,
            weight_steps=self._routes.weight_steps(wildcards.model, wildcards.precision),
            float_head=model.task.float_head,
            loss=loss,
            has_data=model.dataset is not None,
        )
        traced = bool(loss and model.task_settings.decoder)
        return job(request, wildcards, ["onnx"], modules=[loss] if loss else [], traced=traced)

    def choose_inputs(self, wildcards: Any) -> Files:
        files: Files = {"upstream": paths.records("simplify", "prepare")}
        if self._loss(wildcards):
            upstream = paths.records("simplify", "prepare", "ground_truth")
            files = {"ground_truth": paths.GROUND_TRUTH, "upstream": upstream}
        return filled(files, wildcards)

    def _loss(self, wildcards: Any) -> str | None:
        """Only a search on real data depends on the task's code."""
        model = self._study.models[wildcards.model]
        choosing = self._study.precisions[wildcards.precision].choosing
        return model.task.loss if choosing and choosing.is_auto and model.dataset else None

    def convert(self, wildcards: Any) -> Job:
        converter = self._routes.converter(wildcards.model, wildcards.format)
        request = ConvertRequest(function=converter.function)
        return job(request, wildcards, converter.environments, modules=[converter.function])

    def quantize(self, wildcards: Any) -> Job:
        graph = self._routes.graphs[wildcards.graph]
        recipe = graph.recipe
        assert recipe.function, "no rule asks for the file of a recipe that changes nothing"
        settings = dict(recipe.settings)
        if recipe.calibrates_on:
            settings["float_head"] = self._study.models[wildcards.model].task.float_head
        if recipe.calibrates_on == "inputs":
            settings["size"] = graph.calibration_size
        request = QuantizeRequest(
            precision=graph.precision.name,
            function=recipe.function,
            settings=settings,
            weight_steps=recipe.weight_steps,
        )
        return job(request, wildcards, [recipe.environment], modules=[recipe.function])
