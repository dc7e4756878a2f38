"""All of a study's jobs, and how the wrapper is called for one."""

from pathlib import Path
from typing import Any

from edgebench.engine import fingerprints
from edgebench.engine.job import DEFAULT_TIME_LIMIT_S, Call
from edgebench.study.applied import private_texts
from edgebench.study.entities import Study
from edgebench.study.jobs.decisions import DecisionJobs
from edgebench.study.jobs.errors import ErrorJobs
from edgebench.study.jobs.imports import ImportJobs
from edgebench.study.jobs.layers import LayerJobs
from edgebench.study.jobs.shared import SharedJobs
from edgebench.study.jobs.sweeps import SweepJobs
from edgebench.study.jobs.timings import TimingJobs
from edgebench.study.jobs.variants import VariantJobs
from edgebench.study.probing import Survey
from edgebench.study.routes import Routes

ON_THE_DEVICE = ("run", "race", "time", "profile", "peaks")


class Jobs:
    def __init__(self, study: Study, survey: Survey, routes: Routes) -> None:
        self.shared = SharedJobs(study, routes)
        self.variant = VariantJobs(study, survey, routes)
        self.timings = TimingJobs(study, survey, routes)
        self.layers = LayerJobs(study, survey)
        self.errors = ErrorJobs(study, survey, routes)
        self.imports = ImportJobs(study, survey, routes)
        self.sweeps = SweepJobs(study)
        self.decisions = DecisionJobs(study)
        self._study = study
        self._remedies = _remedies_fingerprint(study)
        self._private = private_texts(study)

    def call(self, wildcards: Any, input: Any, output: Any, folders: list[str]) -> Call:
        inputs, outputs = dict(input.items()), dict(output.items())
        record = outputs.pop("record")
        stage = Path(record).parts[2]
        device = self._study.devices.get(wildcards.get("device"))
        limits = self._study.timeouts | (device.timeouts if device else {})
        backend = self._study.backends.get(wildcards.get("backend"))
        builds_there = stage == "compile" and backend and backend.builds_on_device
        reaches = stage in ON_THE_DEVICE or builds_there
        # A board's facts say which one it is, so a new address or key measures nothing again.
        settings: dict[str, Any] = {"access": device.access} if device and reaches else {}
        limit_s = limits.get("time" if stage == "race" else stage, DEFAULT_TIME_LIMIT_S)
        if stage == "race":
            settings["limit_s"] = limit_s
            limit_s *= 1 + len(inputs["artifacts"])
        return Call(
            upstream=list(inputs.pop("upstream", [])),
            optional=list(inputs.pop("optional", [])),
            inputs=inputs,
            outputs=outputs,
            record=record,
            time_limit_s=limit_s,
            remedies=self._remedies,
            settings=settings,
            folders=folders,
            private=self._private,
        )


def _remedies_fingerprint(study: Study) -> str:
    """Of the settings that leave a result as it is, but may mend a failure."""
    devices = study.devices.items()
    limits = {name: each.timeouts for name, each in devices if each.timeouts}
    places = {name: (e.access["python"], e.access["workdir"]) for name, e in devices if e.access}
    return fingerprints.digest([study.timeouts, limits, places])
