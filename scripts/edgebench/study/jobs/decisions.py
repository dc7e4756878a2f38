"""The jobs that read a study's rows: its summaries, its deployments and its gate."""

from collections import defaultdict
from typing import Any

from edgebench import paths
from edgebench.engine import fingerprints
from edgebench.engine.environments import SCRIPTS
from edgebench.engine.job import Job
from edgebench.study import terminal
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import decoder_inputs, decoding_of, job

PLOTLY = "unpacked/plotly"
ASSETS = SCRIPTS / "edgebench/report/html/assets"
DEPLOYED = (
    "edgebench.report.deployment.scripts.on_images",
    "edgebench.report.deployment.scripts.on_arrays",
)


class DecisionJobs:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._rivals: dict[tuple[str, str], list[Variant]] = defaultdict(list)
        for variant in study.variants:
            self._rivals[variant.model, variant.device].append(variant)

    def collect(self, wildcards: Any) -> Job:
        study, function = self._study, "edgebench.stages.collect:collect"
        order = [study.variants, [*study.imports]]  # Snakemake compares inputs as a set
        stated = {name: m.requirements for name, m in study.models.items() if m.requirements}
        settings = {"requirements": stated}
        return job("collect", wildcards, function, ["report"], settings, salt=order, essential=True)

    def report(self, wildcards: Any) -> Job:
        function = "edgebench.stages.report:render"
        return job("report", wildcards, function, ["report"], essential=True)

    def page(self, wildcards: Any) -> Job:
        return job(
            "page",
            wildcards,
            "edgebench.stages.page:write_page",
            ["report", PLOTLY],
            {"plotly": PLOTLY},
            salt=list(map(fingerprints.of_content, sorted(ASSETS.iterdir()))),
            essential=True,
        )

    def deploy_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        variants = [each._asdict() for each in self._rivals_of(wildcards)]
        patterns = {"metrics": paths.METRICS, "artifacts": paths.ARTIFACT}
        files = {key: list(map(each.format_map, variants)) for key, each in patterns.items()}
        return files | decoder_inputs(self._study, wildcards.model)

    def deploy(self, wildcards: Any) -> Job:
        model = self._study.models[wildcards.model]
        settings = {"requirements": model.requirements, "decoding": decoding_of(model)}
        function, rivals = "edgebench.stages.deploy:deploy", self._rivals_of(wildcards)
        return job(
            "deploy",
            wildcards,
            function,
            ["report"],
            settings,
            modules=[
                *DEPLOYED,
                "edgebench.agent.pipeline.steps",
                "edgebench.agent.pipeline.images",
            ],
            salt=rivals,
            essential=True,
        )

    def compare(self, wildcards: Any) -> Job:
        if (comparison := self._study.comparison) is None:
            terminal.stop("there is nothing to compare to; set `compare_to: old/summary.csv`.", 2)
        settings = {
            "earlier": str(comparison.earlier),
            "min_change": comparison.min_change,
            "max_drops": {name: model.max_drop for name, model in self._study.models.items()},
        }
        function, watched = "edgebench.stages.compare:compare", [comparison.earlier]
        return job("compare", wildcards, function, ["report"], settings, watched, essential=True)

    def _rivals_of(self, wildcards: Any) -> list[Variant]:
        if not (rivals := self._rivals.get((wildcards.model, wildcards.device))):
            terminal.stop(f"{wildcards.model} has no variant on {wildcards.device} to deploy.", 2)
        return rivals
