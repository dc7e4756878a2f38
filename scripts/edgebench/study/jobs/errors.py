"""The job that tells which nodes lost a variant's accuracy."""

from collections.abc import Collection
from typing import Any

from edgebench import paths
from edgebench.engine.job import Job
from edgebench.stages.requests import ErrorsRequest
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import job
from edgebench.study.jobs.twins import Twins
from edgebench.study.probing import Probes
from edgebench.study.routes import Files, Routes


class ErrorJobs:
    def __init__(self, study: Study, probes: Probes, routes: Routes) -> None:
        self._study = study
        self._facts = probes.facts
        self._unreachable = probes.unreachable
        self._routes = routes
        every = [each._asdict() for each in study.variants]
        self._twins = Twins("errors", every, self.errors, self.inputs)

    def twin(self, wildcards: Any, targets: Collection[str]) -> Files:
        """The table is the graph's, whichever backend or device takes that."""
        return self._twins.input_of(wildcards, targets) if self.inputs(wildcards) else {}

    def inputs(self, wildcards: Any) -> Files:
        variant = Variant(**wildcards)
        if not self._facts[variant.device] or self._why_not(variant):
            return {}
        graph = self._routes.graph_of(variant)
        files = {
            "simplified": paths.SIMPLIFIED,
            "interface": paths.INTERFACE,
            "inputs": paths.INPUTS,
        }
        stages = ["simplify", "prepare"]
        if graph.choice:  # its scales are those of the equalized tensors
            files["simplified"] = paths.CHOSEN_GRAPH
            stages.append("choose")
        if graph.format != "onnx":
            files["converted"] = paths.CONVERTED
            stages.append("convert")
        if graph.recipe.function:
            files["quantized"] = paths.QUANTIZED
            stages.append("quantize")
        elif graph.choice:
            files |= {"ranges": paths.CHOSEN_RANGES, "chosen": paths.CHOSEN}
        elif graph.recipe.calibrates_on == "ranges":
            files["ranges"] = paths.RANGES
            stages.append("calibrate")
        values = {
            "model": variant.model,
            "format": graph.converted,
            "graph": graph.name,
            "size": graph.calibration_size,
            "precision": graph.choice,
        }
        upstream = [record.format(**values) for record in paths.records(*stages)]
        return {**{key: each.format(**values) for key, each in files.items()}, "upstream": upstream}

    def errors(self, wildcards: Any) -> Job:
        variant = Variant(**wildcards)
        graph, reader = self._routes.graph_of(variant), self._reader(variant)
        float_head = self._study.models[variant.model].task.float_head
        request = ErrorsRequest(
            reader=reader,
            calibration_size=graph.calibration_size,
            float_head=float_head and graph.recipe.calibrates_on == "ranges",
        )
        is_known = self._facts[variant.device]
        return job(
            request,
            wildcards,
            [graph.recipe.environment],
            modules=[reader],
            explains=True,
            unsupported_reason=self._why_not(variant) if is_known else None,
            transient_failure=None if is_known else self._unreachable[variant.device],
        )

    def _reader(self, variant: Variant) -> str:
        return self._study.backend_of(variant).rounding_reader or ""

    def _why_not(self, variant: Variant) -> str | None:
        graph = self._routes.graph_of(variant)
        if reason := self._routes.why_not(variant):
            return reason
        if not graph.precision.rounds:
            return f"{graph.precision} is the reference's precision, so nothing is rounded"
        if not self._reader(variant):
            return f"{variant.backend} quantizes inside its compiler, whose scales cannot be read"
        return None
