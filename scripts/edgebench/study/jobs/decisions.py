"""The jobs that read a study's rows: its summaries, its deployments and its gate."""

from collections import defaultdict
from typing import Any

from edgebench import paths
from edgebench.engine.job import Job
from edgebench.engine.terminal import stop
from edgebench.stages.requests import (
    CollectRequest,
    CompareRequest,
    DeployRequest,
    PageRequest,
    ReportRequest,
)
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import assets, job, pipeline_inputs

PLOTLY = "unpacked/plotly"
DEPLOYED = (
    "edgebench.report.deployment.scripts.on_images",
    "edgebench.report.deployment.scripts.on_arrays",
    "edgebench.agent.pipeline.steps",
    "edgebench.agent.pipeline.images",
)


class DecisionJobs:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._rivals: dict[tuple[str, str], list[Variant]] = defaultdict(list)
        for variant in study.variants:
            self._rivals[variant.model, variant.device].append(variant)

    def collect(self, wildcards: Any) -> Job:
        study = self._study
        order = [study.variants, [*study.imports]]  # Snakemake compares inputs as a set
        stated = {name: m.requirements for name, m in study.models.items() if m.requirements}
        request = CollectRequest(requirements=stated)
        return job(request, wildcards, ["report"], salt=order, essential=True)

    def report(self, wildcards: Any) -> Job:
        return job(ReportRequest(), wildcards, ["report"], salt=assets(), essential=True)

    def page(self, wildcards: Any) -> Job:
        request = PageRequest(plotly=PLOTLY)
        return job(
            request, wildcards, ["report", PLOTLY], salt=assets("html/assets"), essential=True
        )

    def deploy_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        variants = [each._asdict() for each in self._rivals_of(wildcards)]
        patterns = {"metrics": paths.METRICS, "artifacts": paths.ARTIFACT}
        files = {key: list(map(each.format_map, variants)) for key, each in patterns.items()}
        return files | pipeline_inputs(self._study, wildcards.model)

    def deploy(self, wildcards: Any) -> Job:
        model, rivals = self._study.models[wildcards.model], self._rivals_of(wildcards)
        request = DeployRequest(requirements=model.requirements)
        modules = [*DEPLOYED, model.task.postprocessor]
        return job(request, wildcards, ["report"], modules=modules, salt=rivals, essential=True)

    def compare(self, wildcards: Any) -> Job:
        if (comparison := self._study.comparison) is None:
            stop("there is nothing to compare to; set `compare_to: old/summary.csv`.", 2)
        request = CompareRequest(
            earlier=str(comparison.earlier),
            min_change=comparison.min_change,
            max_drops={name: model.max_drop for name, model in self._study.models.items()},
        )
        return job(request, wildcards, ["report"], [comparison.earlier], essential=True)

    def _rivals_of(self, wildcards: Any) -> list[Variant]:
        if not (rivals := self._rivals.get((wildcards.model, wildcards.device))):
            stop(f"{wildcards.model} has no variant on {wildcards.device} to deploy.", 2)
        return rivals
