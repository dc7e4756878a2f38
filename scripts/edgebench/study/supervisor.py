"""Sees that a run loses no file of the user's, leaves nothing misleading, and fails aloud."""

import sys
from collections.abc import Collection
from pathlib import Path

from snakemake.iocontainers import Wildcards

from edgebench import paths
from edgebench.engine import ownership
from edgebench.engine.job import Call
from edgebench.engine.records import Record, is_behind, remove
from edgebench.errors import ConfigError
from edgebench.study import terminal
from edgebench.study.entities import Study
from edgebench.study.jobs.every import Jobs

NAMED_FILES = 3
# No row of a model can succeed without these.
FOUNDATIONS = ("export", "simplify", "index", "prepare", "reference")
SUMMARY_STAGES = ("collect", "report", "page")


class Hopeless(Exception):
    """No row can succeed."""


class Supervisor:
    def __init__(self, study: Study, jobs: Jobs) -> None:
        self._study = study
        self._jobs = jobs
        self._before: dict[str, Record | None] = {}  # the planned jobs' records of an earlier run
        self._planned: set[str] = set()
        self._may_stop = False

    def begin(self, planned: list[Call], is_default_target: bool) -> None:
        _refuse_to_replace(planned)
        withdraw_leftovers(self._study)
        self._planned = {call.record for call in planned}
        self._may_stop = is_default_target and not self._study.imports
        for model in self._study.models:
            mine = self._planned.intersection(self._foundations(model))
            self._before |= {record: Record.find(record) for record in mine}
        if paths.record("collect") in self._planned:
            self._withdraw_outdated()

    def require_hope(self) -> None:
        if not self._may_stop:
            return
        reasons = {}
        for model in dict.fromkeys(each.model for each in self._study.measured):
            if (reason := self._downfall(model)) is None:
                return
            reasons[reason] = model
        for stage in (*SUMMARY_STAGES, "compare", "deploy"):
            for record in self._planned.intersection(ownership.records_with_files(stage)):
                ownership.withdraw(record)
        told = "".join(f"\n  {model}: {reason}" for reason, model in reasons.items())
        raise Hopeless(f"no variant could be measured.{told}")

    def tidy(self) -> None:
        """Snakemake wants a failed job's outputs until the end. No job reads a preview."""
        remove([Path(paths.STAGING)])
        for model in self._study.models:
            _remove_if_empty(Path(paths.PREVIEW.format(model=model)))

    def require_built(self, targets: list[Call], asked_for: Collection[str]) -> None:
        reasons = []
        for call in targets:
            record = Record.find(call.record)
            wanted = set(asked_for).intersection([call.record, *call.outputs.values()])
            if record and not _is_an_answer(record, call, wanted):
                reasons.append(str(record.reason))
                for output in wanted:
                    _remove_if_empty(Path(output))
        if reasons:
            terminal.stop("\nedgebench: ".join(dict.fromkeys(reasons)), 1)

    def _foundations(self, model: str) -> list[str]:
        dataset = self._study.models[model].dataset
        stages = (stage for stage in FOUNDATIONS if dataset or stage != "index")
        return [each.format(model=model, dataset=dataset) for each in paths.records(*stages)]

    def _downfall(self, model: str) -> str | None:
        for path in self._foundations(model):
            record = Record.find(path)
            if record and not record.ok and record != self._before.get(path):
                return record.reason
        return None

    def _withdraw_outdated(self) -> None:
        """Beside a new summary, they would recommend what it may not."""
        if paths.record("compare") not in self._planned:
            _withdraw(paths.record("compare"), "is out of date")
        rows: dict[tuple[str, str], list[str]] = {}
        for each in self._study.variants:
            row = paths.record("evaluate").format(**each._asdict())
            rows.setdefault((each.model, each.device), []).append(row)
        for (model, device), records in rows.items():
            names = Wildcards(fromdict={"model": model, "device": device})
            path = paths.record("deploy").format(**names)
            if path in self._planned or not (record := Record.find(path)):
                continue
            has_changed = record.job != self._jobs.decisions.deploy(names).digest
            if has_changed or self._planned.intersection(records) or is_behind(record, records):
                _withdraw(path, "is out of date")


def withdraw_leftovers(study: Study) -> None:
    """Those of an earlier study in this folder, which would still say "Ship"."""
    made = {paths.record("deploy").format(**each._asdict()) for each in study.variants}
    made |= {paths.record("compare")} if study.comparison else set()
    for stage in ("deploy", "compare"):
        for record in sorted(set(ownership.records_with_files(stage)) - made):
            _withdraw(record, "the study no longer makes")


def _withdraw(path: str, which: str) -> None:
    record = Record.find(path)
    if ownership.withdraw(path) and record:
        print(f"edgebench: removed {record.outputs[0]}, which {which}.", file=sys.stderr)


def _refuse_to_replace(planned: list[Call]) -> None:
    files = [f for call in planned for f in ownership.not_ours(call.record, call.outputs.values())]
    if files:
        named = ", ".join(map(str, files[:NAMED_FILES]))
        more = f" and {len(files) - NAMED_FILES} more" if len(files) > NAMED_FILES else ""
        raise ConfigError(
            f"this run would replace {named}{more}, which edgebench did not write or which "
            "changed since; move what you want to keep, or give the study its own folder with -d."
        )


def _is_an_answer(record: Record, call: Call, wanted: set[str]) -> bool:
    """A row tells of its own failure, and an explanation is empty where there is none to give."""
    is_row = wanted == {call.outputs.get("metrics")}
    explains = Path(call.record).parts[2] in ("errors", "profile")
    return record.ok or is_row or (explains and record.status == "unsupported")


def _remove_if_empty(output: Path) -> None:
    files = output.glob("[!.]*") if output.is_dir() else [output]
    if output.exists() and not any(file.stat().st_size for file in files):
        remove([output])
