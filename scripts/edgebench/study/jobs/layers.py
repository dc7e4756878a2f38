"""The jobs that tell where a variant's time goes."""

from importlib.util import find_spec
from typing import Any

from edgebench.api.backend import Backend
from edgebench.backends.registry import BACKENDS, BASELINE
from edgebench.engine.job import Job
from edgebench.stages.requests import PeaksRequest, ProfileRequest
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import RUNNER, job
from edgebench.study.probing import Survey


class LayerJobs:
    def __init__(self, study: Study, survey: Survey) -> None:
        self._study = study
        self._survey = survey
        self._facts = survey.facts
        self._unreachable = survey.unreachable

    def peaks(self, wildcards: Any) -> Job:
        name, backend = wildcards.device, BACKENDS[BASELINE["backend"]]
        device = self._study.devices[name]
        request = PeaksRequest(
            device=self._held(name, backend),
            stated=device.peaks,
            manifest=backend.deployment(),
            access=device.access,
        )
        return job(
            request,
            wildcards,
            [backend.environment],
            modules=[*RUNNER, backend.module("runtime")],
            exclusive=device.access is None,
            passing_fault=None if self._facts[name] else self._unreachable[name],
        )

    def profile(self, wildcards: Any) -> Job:
        backend = self._study.backend_of(Variant(**wildcards))
        device, reader = self._study.devices[wildcards.device], backend.module("profile")
        held = self._held(wildcards.device, backend)
        request = ProfileRequest(
            device=held, reader=reader, command=device.profile_command, access=device.access
        )
        return job(
            request,
            wildcards,
            ["onnx", backend.environment],
            modules=[*RUNNER, backend.module("runtime"), reader],
            exclusive=device.access is None,
            explains=True,
            impossible=None if find_spec(reader) else f"{wildcards.backend} has no profiler",
        )

    def _held(self, name: str, backend: Backend) -> dict[str, Any]:
        """The device as a timing has it."""
        facts = self._survey.facts_for(name, [backend])
        return {"facts": facts, **self._study.devices[name].conditions}
