"""The job that reads another tool's logs."""

from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.backends.tensorrt.imports.identity import unread_row
from edgebench.engine.job import Job
from edgebench.stages.requests import ImportRequest
from edgebench.study.entities import Study
from edgebench.study.jobs.common import job
from edgebench.study.probing import Probes
from edgebench.study.routes import Routes


class ImportJobs:
    def __init__(self, study: Study, probes: Probes, routes: Routes) -> None:
        self._study = study

    def every(self, pattern: str) -> list[str]:
        return [pattern.format(imported=name) for name in self._study.imports]

    def model_files(self, wildcards: Any) -> dict[str, str | list[str]]:
        """A log has its times whether or not the model can be exported."""
        model = self._study.imports[wildcards.imported].get("model")
        if model not in self._study.models:
            return {}
        return {
            "simplified": paths.SIMPLIFIED.format(model=model),
            "interface": paths.INTERFACE.format(model=model),
            "optional": [paths.record("simplify").format(model=model)],
        }

    def read(self, wildcards: Any) -> Job:
        name, entry = wildcards.imported, self._study.imports[wildcards.imported]
        return job(
            ImportRequest(name=name, entry=entry),
            wildcards,
            ["onnx"],
            user_paths=map(Path, entry["files"].values()),
            failure_row=unread_row(name, entry),
        )
