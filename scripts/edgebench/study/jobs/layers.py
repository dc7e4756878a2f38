"""The jobs that tell where a variant's time goes."""

from typing import Any

from edgebench.api.backend import Backend
from edgebench.api.facts import DeviceSetup
from edgebench.backends.registry import BACKENDS, BASELINE
from edgebench.devices.boards.registry import with_peaks
from edgebench.engine.job import Job
from edgebench.stages.requests import PeaksRequest, ProfileRequest
from edgebench.study.entities import Study, Variant
from edgebench.study.jobs.common import AGENT, job
from edgebench.study.probing import Probes


class LayerJobs:
    def __init__(self, study: Study, probes: Probes) -> None:
        self._study = study
        self._probes = probes
        self._facts = probes.facts
        self._unreachable = probes.unreachable

    def peaks(self, wildcards: Any) -> Job:
        name, backend = wildcards.device, BACKENDS[BASELINE["backend"]]
        device = self._study.devices[name]
        facts = self._facts[name]
        board = with_peaks(device.board, facts) if facts else None
        tabled: list[str] = [board, board.load().driver] if board else []
        request = PeaksRequest(
            device=self._held(name, backend),
            stated=device.peaks,
            manifest=backend.deployment(),
            board=board,
            transport=device.transport.settings(),
        )
        return job(
            request,
            wildcards,
            [backend.environment],
            modules=[*AGENT, device.transport.driver, backend.runtime, *tabled],
            exclusive=device.transport.is_host,
            transient_failure=None if facts else self._unreachable[name],
        )

    def profile(self, wildcards: Any) -> Job:
        backend = self._study.backend_of(Variant(**wildcards))
        device, reader = self._study.devices[wildcards.device], backend.profile_reader or ""
        held = self._held(wildcards.device, backend)
        request = ProfileRequest(
            device=held,
            reader=reader,
            command=device.profile_command,
            transport=device.transport.settings(),
        )
        return job(
            request,
            wildcards,
            ["onnx", backend.environment],
            modules=[*AGENT, device.transport.driver, backend.runtime, reader],
            exclusive=device.transport.is_host,
            explains=True,
            unsupported_reason=None if reader else f"{wildcards.backend} has no profiler",
        )

    def _held(self, name: str, backend: Backend) -> DeviceSetup:
        """The device as a timing has it."""
        facts = self._probes.facts_for(name, [backend])
        return {"facts": facts or {}, **self._study.devices[name].conditions, "sensors": {}}
