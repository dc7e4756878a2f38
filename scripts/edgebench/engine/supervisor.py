"""Sees that a run loses no file of the user's, leaves nothing misleading, and fails aloud."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgebench import paths
from edgebench.engine import ownership
from edgebench.engine.job import Call, Job
from edgebench.engine.records import Record, is_behind, remove
from edgebench.engine.terminal import stop
from edgebench.errors import ConfigError

NAMED_FILES = 3
SUMMARY_STAGES = ("collect", "report", "page")


class Hopeless(Exception):
    """No row can succeed."""


class Decision(NamedTuple):
    """A deploy folder's job, and the records of the rows that it chooses from."""

    job: Callable[[], Job]
    rows: list[str]


@dataclass(frozen=True)
class Outline:
    """What the engine needs to know of a study."""

    call: Callable[..., Call]
    retry_failed: bool
    # For each model, the records of the jobs that all its rows need. Empty if other rows exist.
    foundations: dict[str, list[str]]
    previews: list[Path]
    decisions: dict[str, Decision]  # by record
    compares: bool


class Supervisor:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._before: dict[str, Record | None] = {}  # the planned jobs' records of an earlier run
        self._planned: set[str] = set()
        self._has_begun = self._may_stop = False

    def begin(self, planned: list[Call], is_default_target: bool) -> None:
        self._has_begun = True
        _refuse_to_replace(planned)
        self._withdraw_leftovers()
        self._planned = {call.record for call in planned}
        self._may_stop = is_default_target and bool(self._outline.foundations)
        for records in self._outline.foundations.values():
            self._before |= {each: Record.find(each) for each in records if each in self._planned}
        if paths.record("collect") in self._planned:
            self._withdraw_outdated()

    def require_hope(self) -> None:
        if not self._may_stop:
            return
        reasons = {}
        for model, records in self._outline.foundations.items():
            if (reason := self._new_failure(records)) is None:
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
        for preview in self._outline.previews:
            _remove_if_empty(preview)

    def end(self, targets: list[tuple[Job, Call]], asked_for: Collection[str]) -> None:
        """Stops with the reason where a file that was asked for could not be built."""
        if not self._has_begun:  # there was nothing to do
            self.begin([], is_default_target=False)
        reasons = []
        for job, call in targets:
            record = Record.find(call.record)
            wanted = set(asked_for).intersection([call.record, *call.outputs.values()])
            if record and not _is_an_answer(record, job, call, wanted):
                reasons.append(str(record.reason))
                for output in wanted:
                    _remove_if_empty(Path(output))
        if reasons:
            stop("\nedgebench: ".join(dict.fromkeys(reasons)), 1)

    def _new_failure(self, records: list[str]) -> str | None:
        for path in records:
            record = Record.find(path)
            if record and not record.ok and record != self._before.get(path):
                return record.reason
        return None

    def _withdraw_outdated(self) -> None:
        """Beside a new summary, they would recommend what it may not."""
        if paths.record("compare") not in self._planned:
            _withdraw(paths.record("compare"), "is out of date")
        for path, (job, rows) in self._outline.decisions.items():
            if path in self._planned or not (record := Record.find(path)):
                continue
            has_changed = record.job != job().digest
            if has_changed or self._planned.intersection(rows) or is_behind(record, rows):
                _withdraw(path, "is out of date")

    def _withdraw_leftovers(self) -> None:
        """Those of an earlier study in this folder, which would still say "Ship"."""
        made = set(self._outline.decisions)
        made |= {paths.record("compare")} if self._outline.compares else set()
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


def _is_an_answer(record: Record, job: Job, call: Call, wanted: set[str]) -> bool:
    """A row tells of its own failure."""
    is_row = job.row is not None and wanted == {call.outputs[job.row]}
    return record.ok or is_row or (job.explains and record.status == "unsupported")


def _remove_if_empty(output: Path) -> None:
    files = output.glob("[!.]*") if output.is_dir() else [output]
    if output.exists() and not any(file.stat().st_size for file in files):
        remove([output])
