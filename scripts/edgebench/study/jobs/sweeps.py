"""The jobs that join a sweep's points."""

from typing import Any

from edgebench import paths
from edgebench.engine.job import Job
from edgebench.stages.requests import PlotRequest, SweepRequest
from edgebench.study.entities import Study
from edgebench.study.jobs.common import assets, job


class SweepJobs:
    def __init__(self, study: Study) -> None:
        self._sweeps = study.sweeps

    def metrics(self, wildcards: Any) -> list[str]:
        points = self._sweeps[wildcards.sweep].points
        return [paths.METRICS.format(**each.variant._asdict()) for each in points]

    def peaks(self, wildcards: Any) -> list[str]:
        return [paths.PEAKS.format(device=each) for each in self._sweeps[wildcards.sweep].devices]

    def descriptions(self, wildcards: Any) -> list[str]:
        models = dict.fromkeys(each.variant.model for each in self._sweeps[wildcards.sweep].points)
        return [file.format(model=each) for each in models for file in (paths.OPS, paths.INTERFACE)]

    def table(self, wildcards: Any) -> Job:
        sweep = self._sweeps[wildcards.sweep]
        about = {"name": wildcards.sweep, "op": sweep.op, "model": sweep.model}
        request = SweepRequest(
            about=about | {"keys": list(sweep.axes), "devices": sweep.devices},
            points=[[each.precision, *each.values.values()] for each in sweep.points],
        )
        order = self.metrics(wildcards)  # Snakemake compares inputs as a set
        return job(request, wildcards, ["report"], salt=order, essential=True)

    def plot(self, wildcards: Any) -> Job:
        return job(PlotRequest(), wildcards, ["report"], salt=assets(), essential=True)
