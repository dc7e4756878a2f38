"""The jobs that time variants: all of a model's on a device in one race, or one by itself."""

import os
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import PurePath
from typing import Any

from edgebench import paths
from edgebench.engine.job import Job
from edgebench.stages.requests import RaceRequest, TimeRequest, TimingRequest
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import AGENT, job, pipeline_inputs, time_limit_s
from edgebench.study.jobs.variants import EVERY_CORE
from edgebench.study.probing import Probes
from edgebench.study.routes import Files, Routes

YARDSTICK = "edgebench.agent.yardstick"
MEASURERS = {"end_to_end": "edgebench.agent.pipeline.timing", "scenario": "edgebench.agent.loadgen"}


class TimingJobs:
    def __init__(self, study: Study, probes: Probes, routes: Routes) -> None:
        self._study = study
        self._probes = probes
        self._entrants: dict[tuple[str, str], list[Variant]] = defaultdict(list)
        for variant in sorted(study.variants):
            if not routes.why_not(variant):
                self._entrants[variant.model, variant.device].append(variant)

    def entrants(self, wildcards: Any) -> list[Variant]:
        return self._entrants[wildcards.model, wildcards.device]

    def race_inputs(self, wildcards: Any) -> Files:
        variants = self.entrants(wildcards)
        baseline = self._study.baseline_of(variants[0])
        every = dict.fromkeys([*variants, baseline])
        return {
            "artifacts": [_path(paths.ARTIFACT, each) for each in variants],
            "baseline": _path(paths.ARTIFACT, baseline),
            "optional": [_path(paths.record("compile"), each) for each in every],
            **self._inputs(variants[0]),
        }

    def race(self, wildcards: Any) -> Job:
        return self._job(RaceRequest, wildcards, self.entrants(wildcards))

    def time_inputs(self, wildcards: Any, targets: Collection[str]) -> Files:
        variant = Variant(**wildcards)
        files, optional = self._inputs(variant, "compile"), []
        if (baseline := self._study.baseline_of(variant)) != variant:
            files["baseline"] = _path(paths.ARTIFACT, baseline)
            optional.append(_path(paths.record("compile"), baseline))
        entrants = self.entrants(wildcards)
        # A race on a board that is down would cost it the rows that it has.
        can_race = len(entrants) > 1 and variant.device not in self._probes.unreachable
        if can_race and variant in entrants and _compares_variants(frozenset(targets)):
            files["race"] = _path(paths.RACE, variant)
            optional.append(_path(paths.record("race"), variant))
        return files | {"optional": optional}

    def time_threads(self, wildcards: Any, input: Any) -> int:
        is_on_the_host = self._study.devices[wildcards.device].transport.is_host
        return is_on_the_host * (1 if input.get("race") else EVERY_CORE)

    def time(self, wildcards: Any) -> Job:
        return self._job(TimeRequest, wildcards, [Variant(**wildcards)])

    def _job(self, kind: type[TimingRequest], wildcards: Any, variants: list[Variant]) -> Job:
        study, name = self._study, wildcards.device
        device, timing = study.devices[name], self._timing(variants[0])
        backends = list(map(study.backend_of, [*variants, study.baseline_of(variants[0])]))
        loaded: list[str] = sorted({each.runtime for each in backends})
        loaded += [module for key, module in MEASURERS.items() if key in timing["application"]]
        if "end_to_end" in timing["application"]:
            loaded.append(study.models[wildcards.model].task.postprocessor)
        facts = self._probes.facts_for(name, backends)
        is_race = kind is RaceRequest
        request = kind(
            device={"facts": facts or {}, **device.conditions, "sensors": device.sensors},
            transport=device.transport.settings(),
            limit_s=time_limit_s(study, "time", name) if is_race else None,
            **timing,
        )
        return job(
            request,
            wildcards,
            ["onnx"],
            modules=[*AGENT, device.transport.driver, YARDSTICK, *loaded],
            exclusive=is_race and device.transport.is_host,  # `time` asks only if it measures
            time_limits=1 + len(variants) if is_race else 1,
        )

    def _timing(self, variant: Variant) -> dict[str, Any]:
        study = self._study
        if variant in study.points:
            return study.points[variant] | {"application": {}}
        device, facts = study.devices[variant.device], self._probes.facts[variant.device]
        is_real = facts is not None and not device.described(facts)["emulated"]
        yardstick = is_real and study.timing["yardstick"]
        return study.timing | {"yardstick": yardstick, "application": device.application}

    def _inputs(self, variant: Variant, *stages: str) -> Files:
        """Only `end_to_end` ties a timing to the task."""
        files, upstream = {}, [*stages, "prepare"]
        if "end_to_end" in self._timing(variant)["application"]:
            files = pipeline_inputs(self._study, variant.model)
            upstream.append("ground_truth")
        return files | {"upstream": [_path(each, variant) for each in paths.records(*upstream)]}


@cache
def _compares_variants(targets: frozenset[str]) -> bool:
    """Not where each target is a file of one model or variant, which must build nothing else."""

    def is_own(target: str) -> bool:
        root, *parts = PurePath(os.path.relpath(target)).parts or [""]
        if root != paths.RESULTS or len(parts) < 2:
            return False
        return "deploy" not in parts[:2] and not parts[-1].startswith(("summary.", "compare."))

    return not (targets and all(map(is_own, targets)))


def _path(pattern: str, variant: Variant) -> str:
    return pattern.format(**variant._asdict())
