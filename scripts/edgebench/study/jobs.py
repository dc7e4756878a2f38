"""Each rule's job: what it calls, where, and the slice of the config that it may see."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgebench.evaluate.columns import failure_row
from edgebench.stage.job import Call, Job
from edgebench.study import fingerprints
from edgebench.study.entities import Study, Variant
from edgebench.study.routes import Routes

DEFAULT_TIME_LIMIT_S = 3600.0
RUNNER = "edgebench.runner.__main__"


class Jobs:
    """Methods named after a stage take that rule's wildcards and return its Job as JSON."""

    def __init__(self, study: Study, facts: dict[str, dict[str, Any]], routes: Routes) -> None:
        self._study = study
        self._facts = facts
        self._routes = routes
        self._timeouts = timeouts_fingerprint(study)

    def index(self, wildcards: Any) -> str:
        dataset = self._study.datasets[wildcards.dataset]
        return _job(
            "index",
            wildcards,
            "edgebench.data.index:index_dataset",
            ["onnx", *([f"unpacked/{dataset.example}"] if dataset.example else [])],
            {
                "task": dataset.task,
                "locations": {key: str(path) for key, path in dataset.files.items()},
                "example": dataset.example,
                "limit": dataset.limit,
            },
            user_paths=dataset.files.values(),
        )

    def export(self, wildcards: Any) -> str:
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
        return _job(
            "export",
            wildcards,
            "edgebench.sources.export:export",
            [source.environment],
            settings,
            source.watched,
            modules=[source.function],
        )

    def simplify(self, wildcards: Any) -> str:
        settings = {"shape": self._study.models[wildcards.model].shape}
        return _job("simplify", wildcards, "edgebench.graph.simplify:simplify", ["onnx"], settings)

    def prepare(self, wildcards: Any) -> str:
        model = self._study.models[wildcards.model]
        settings = {
            key: getattr(model, key) for key in ("preprocess", "classes", "scores", "detector")
        }
        function = "edgebench.data.prepare:prepare"
        return _job("prepare", wildcards, function, ["onnx"], settings, model.watched)

    def reference(self, wildcards: Any) -> str:
        model = self._study.models[wildcards.model]
        runtime, environment = model.source.runtime, model.source.environment
        original = {"runtime": runtime, "environment": environment} if runtime else None
        return _job(
            "reference",
            wildcards,
            "edgebench.devices.reference:run_reference",
            ["onnx", environment],
            {"original": original, "selection": model.selection},
            modules=[RUNNER, runtime] if runtime else [],
        )

    def preview(self, wildcards: Any) -> str:
        function = "edgebench.evaluate.preview:draw_preview"
        return _job("preview", wildcards, function, ["report"], {"model": wildcards.model})

    def calibrate(self, wildcards: Any) -> str:
        function = "edgebench.graph.calibrate:calibrate"
        return _job("calibrate", wildcards, function, ["onnx"], {"size": int(wildcards.size)})

    def convert(self, wildcards: Any) -> str:
        converter = self._routes.converter(wildcards.model, wildcards.format)
        return _job("convert", wildcards, converter.function, converter.environments)

    def quantize(self, wildcards: Any) -> str:
        graph = self._routes.graphs[wildcards.graph]
        recipe = graph.recipe
        assert recipe.function, "no rule asks for the file of a recipe that changes nothing"
        settings = dict(recipe.settings)
        if recipe.calibrates_on:
            settings["float_head"] = self._study.models[wildcards.model].detector is not None
        if recipe.calibrates_on == "inputs":
            settings["size"] = graph.calibration_size
        return _job(
            "quantize",
            wildcards,
            "edgebench.backends.precision:apply_recipe",
            [recipe.environment],
            {"precision": graph.precision, "function": recipe.function, "settings": settings},
            modules=[recipe.function],
        )

    def compile(self, wildcards: Any) -> str:
        variant = Variant(**wildcards)
        backend, graph = self._study.backends[variant.backend], self._routes.graph_of(variant)
        facts = self._facts[variant.device]
        settings = {
            "precision": graph.precision,
            "builder": backend.module("build"),
            "target": {key: facts[key] for key in ("arch", "cpu", "isa")},
            "manifest": {
                "runtime": backend.module("runtime"),
                "environment": backend.environment,
                "route": self._routes.formats(variant),
                "recipe": graph.recipe.description,
                "calibration_size": graph.calibration_size,
            },
        }
        return _job(
            "compile",
            wildcards,
            "edgebench.backends.artifact:compile_artifact",
            [backend.environment],
            settings,
            modules=[backend.module("build")],
            obstacle=backend.host_obstacle(),
        )

    def run(self, wildcards: Any) -> str:
        backend = self._study.backends[wildcards.backend]
        return _job(
            "run",
            wildcards,
            "edgebench.devices.inference:run_variant",
            ["onnx", backend.environment],
            {"device": self._device(wildcards.device), "readback": backend.module("readback")},
            modules=[RUNNER, backend.module("runtime"), backend.module("readback")],
        )

    def time(self, wildcards: Any) -> str:
        variant = Variant(**wildcards)
        baseline = self._study.baseline_of(variant)
        own, other = (self._study.backends[each.backend] for each in (variant, baseline))
        return _job(
            "time",
            wildcards,
            "edgebench.devices.timing:time_variant",
            [own.environment],
            {"device": self._device(variant.device), **self._study.timing},
            modules=[RUNNER, own.module("runtime"), other.module("runtime")],
            exclusive=True,
        )

    def evaluate(self, wildcards: Any) -> str:
        variant = Variant(**wildcards)
        model, baseline = self._study.models[variant.model], self._study.baseline_of(variant)
        context = {
            "precision_kind": self._study.precisions[variant.precision].kind,
            "max_drop": model.max_drop,
            "expected_quality": model.expected_quality,
            "dataset": model.dataset,
            "baseline": f"{baseline.backend}/{baseline.precision}",
            "device_facts": self._facts[variant.device],
        }
        return _job(
            "evaluate",
            wildcards,
            "edgebench.evaluate.metrics:evaluate",
            ["report"],
            {"variant": variant._asdict(), "context": context},
            failure_row=failure_row(variant._asdict(), model.shape["batch"], context),
        )

    def collect(self, wildcards: Any) -> str:
        function = "edgebench.evaluate.summary:collect"
        order = self._study.variants  # Snakemake compares inputs as a set
        return _job("collect", wildcards, function, ["report"], salt=order, essential=True)

    def report(self, wildcards: Any) -> str:
        return _job(
            "report", wildcards, "edgebench.report.render:render", ["report"], essential=True
        )

    def call(self, wildcards: Any, input: Any, output: Any) -> str:
        """Snakemake does not track a parameter that depends on `input` or `output`."""
        inputs, outputs = dict(input.items()), dict(output.items())
        record = outputs.pop("record")
        stage = Path(record).parts[2]
        device = self._study.devices.get(wildcards.get("device"))
        limits = self._study.timeouts | (device.timeouts if device else {})
        return Call(
            upstream=list(inputs.pop("upstream", [])),
            optional=list(inputs.pop("optional", [])),
            inputs=inputs,
            outputs=outputs,
            record=record,
            time_limit_s=limits.get(stage, DEFAULT_TIME_LIMIT_S),
            timeouts=self._timeouts,
        ).to_json()

    def facts(self, wildcards: Any) -> str:
        return json.dumps(self._facts[wildcards.device], indent=1)

    def threads(self, wildcards: Any) -> int:
        return self._device(wildcards.device)["threads"]

    def _device(self, name: str) -> dict[str, Any]:
        device, facts = self._study.devices[name], self._facts[name]
        threads = device.threads or facts["cores"]
        return {"transport": device.transport, "threads": threads, "facts": facts}


def timeouts_fingerprint(study: Study) -> str:
    of_devices = {name: each.timeouts for name, each in study.devices.items() if each.timeouts}
    return fingerprints.digest([study.timeouts, of_devices])


def _job(
    stage: str,
    wildcards: Any,
    function: str,
    environments: Sequence[str],
    settings: dict[str, Any] | None = None,
    user_paths: Iterable[Path] = (),
    modules: Sequence[str] = (),  # those that the function loads by name
    salt: object = None,
    **flags: Any,
) -> str:
    loaded = tuple(name.partition(":")[0] for name in (function, *modules))
    code = fingerprints.of_code(loaded, tuple(environments))
    fingerprint = fingerprints.digest([code, salt, *map(fingerprints.of_user_path, user_paths)])
    subject = "/".join(wildcards)
    job = Job(stage, subject, function, list(environments), fingerprint, settings or {}, **flags)
    return job.to_json()
