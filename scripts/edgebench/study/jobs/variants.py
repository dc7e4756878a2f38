"""The jobs of one variant."""

import json
from collections.abc import Callable
from typing import Any, cast

from edgebench.api.facts import DeviceSetup, Facts
from edgebench.api.row import Context, VariantNames, failure_row
from edgebench.engine.job import Job
from edgebench.stages.requests import (
    CompileOnDeviceRequest,
    CompileRequest,
    EvaluateRequest,
    RunRequest,
)
from edgebench.study.applied import applied_config, shared_facts
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import AGENT, job
from edgebench.study.probing import Probes
from edgebench.study.routes import Routes

EVERY_CORE = 10_000


class VariantJobs:
    def __init__(self, study: Study, probes: Probes, routes: Routes) -> None:
        self._study = study
        self._probes = probes
        self._facts = probes.facts
        self._unreachable = probes.unreachable
        self._routes = routes

    def compile(self, wildcards: Any) -> Job:
        variant = Variant(**wildcards)
        backend, graph = self._study.backend_of(variant), self._routes.graph_of(variant)
        facts = self._facts[variant.device]
        device = self._study.devices[variant.device]
        request = CompileRequest(
            precision=graph.precision.name,
            compiler=backend.compiler,
            target={key: _fact(facts, key) for key in backend.target_facts} if facts else {},
            model=variant.model,
            float_head=self._study.models[variant.model].task.float_head,
            calibration_size=graph.calibration_size,
            manifest={
                **backend.deployment(),
                "route": self._routes.formats(variant),
                "recipe": graph.recipe.description,
                "calibration_size": graph.calibration_size,
            },
        )
        modules = [request.compiler]
        if backend.builds_on_device:
            modules += [*AGENT, device.transport.driver]
            request = CompileOnDeviceRequest(
                **vars(request),
                facts=self._probes.facts_for(variant.device, [backend]) or {},
                conditions=device.conditions if backend.times_its_build else None,
                transport=device.transport.settings(),
            )
        return job(
            request,
            wildcards,
            [backend.environment, *backend.build_environments],
            backend.watched,
            modules,
            # A builder that times its kernels chooses badly beside other work.
            exclusive=backend.builds_on_device and device.transport.is_host,
            unsupported_reason=self._routes.why_not(variant),
            missing_prerequisite=backend.missing_prerequisite(facts) if facts else None,
            transient_failure=None if facts else self._unreachable[variant.device],
        )

    def run(self, wildcards: Any) -> Job:
        backend = self._study.backend_of(Variant(**wildcards))
        device = self._study.devices[wildcards.device]
        facts = self._probes.facts_for(wildcards.device, [backend])
        postprocessor = self._study.models[wildcards.model].task.postprocessor
        placed = DeviceSetup(
            facts=facts or {}, threads=device.threads, cpus=device.cpus, clocks={}, sensors={}
        )
        return job(
            RunRequest(
                device=placed,
                inspector=backend.inspector,
                transport=device.transport.settings(),
            ),
            wildcards,
            ["onnx", backend.environment],
            modules=[
                *AGENT,
                device.transport.driver,
                backend.runtime,
                backend.inspector,
                postprocessor,
            ],
        )

    def evaluate(self, wildcards: Any) -> Job:
        variant = Variant(**wildcards)
        model, baseline = self._study.models[variant.model], self._study.baseline_of(variant)
        backend, recipe = self._study.backend_of(variant), self._routes.graph_of(variant).recipe
        device = self._study.devices[variant.device]
        facts = self._probes.facts_for(variant.device, [backend])
        context: Context = {
            "precision_kind": self._study.precisions[variant.precision].kind.name,
            "max_drop": model.max_drop,
            "expected_quality": model.expected_quality,
            "dataset": model.dataset,
            "baseline": f"{baseline.backend}/{baseline.precision}",
            "device_facts": shared_facts(device.described(facts)) if facts else None,
            "config": applied_config(self._study, variant),
        }
        environments = [model.source.environment, "onnx", recipe.environment, backend.environment]
        return job(
            EvaluateRequest(
                variant=cast(VariantNames, variant._asdict()),
                context=context,
                environments=environments,
            ),
            wildcards,
            ["report"],
            failure_row=failure_row(
                cast(VariantNames, variant._asdict()), model.shape["batch"], context
            ),
        )

    def facts(self, wildcards: Any) -> str:
        """Empty for a board that has never answered."""
        facts = self._facts[wildcards.device]
        return json.dumps(facts, indent=1) if facts else ""

    def threads(self, wildcards: Any) -> int:
        """Of the host, for the test set. A board's job takes none, or it would hold up others."""
        device, facts = self._study.devices[wildcards.device], self._facts[wildcards.device]
        if not device.transport.is_host or facts is None:
            return 0
        return device.threads or len(device.cpus or range(facts["cores"]))

    def timing_threads(self, wildcards: Any) -> int:
        """Snakemake cuts the number down to the host's cores."""
        return EVERY_CORE if self._study.devices[wildcards.device].transport.is_host else 0

    def slots(self) -> dict[str, Callable[[Any], int]]:
        """A resource for each board, so that its jobs queue in Snakemake and not for its lock."""
        names: dict[str, set[str]] = {}
        for name, device in self._study.devices.items():
            if not device.transport.is_host:
                names.setdefault(device.transport.machine, set()).add(name)

        def needs(devices: set[str]) -> Callable[[Any], int]:
            return lambda wildcards: int(wildcards.device in devices)

        return {f"board_{number}": needs(each) for number, each in enumerate(names.values(), 1)}


def _fact(facts: Facts, key: str) -> Any:
    """`runtimes.tvm` is one runtime's version."""
    group, _, member = key.partition(".")
    fact: Any = facts.get(group)
    return (fact or {}).get(member) if member else fact
