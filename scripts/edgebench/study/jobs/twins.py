"""Jobs that differ only in whose they are. One does the work, and the others copy its outputs."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

from edgebench import paths
from edgebench.engine.job import Job
from edgebench.engine.records import Record, Retry
from edgebench.study.jobs.common import Files, Wildcards


class Twins:
    def __init__(
        self,
        stage: str,
        candidates: list[dict[str, str]],
        job_of: Callable[[Any], Job],
        inputs_of: Callable[[Any], Files] | None = None,
    ) -> None:
        self._record, self._candidates = paths.record(stage), candidates
        self._job_of, self._inputs_of = job_of, inputs_of
        # Kept, as the records change during a run and a cluster's node asks again.
        self._first: dict[str, Wildcards] = {}
        self._inputs: dict[str, Files] = {}

    def input_of(self, own: Any, targets: Collection[str], only_if_stale: bool = False) -> Files:
        """`twin`, unless this job is the one that does the work."""
        record, work = self._record.format_map(own), self._work_of(own)
        if record not in self._inputs:
            twins, self._inputs[record] = self._by_work.get(work, []), {}
            if len(twins) > 1 and not (only_if_stale and self._is_current(own)):
                if work not in self._first:
                    self._first[work] = min(twins, key=lambda each: self._rank(each, targets))
                if (first := self._record.format_map(self._first[work])) != record:
                    self._inputs[record] = {"twin": first}
        return self._inputs[record]

    @cached_property
    def _by_work(self) -> dict[str, list[Wildcards]]:
        groups = defaultdict(list)
        for each in map(Wildcards, self._candidates):
            groups[self._work_of(each)].append(each)
        return groups

    def _work_of(self, wildcards: Any) -> str:
        inputs = self._inputs_of and self._inputs_of(wildcards)
        return f"{replace(self._job_of(wildcards), subject='').digest} {inputs}"

    def _rank(self, wildcards: Wildcards, targets: Collection[str]) -> tuple[bool, bool, float]:
        """One that is done, then one that is asked for. The oldest puts no other behind it."""
        folder = "/".join([paths.RESULTS, *wildcards.values(), ""])
        is_asked_for = any(os.path.relpath(each).startswith(folder) for each in targets)
        record = Record.find(self._record.format_map(wildcards))
        finished = record.finished if record else math.inf
        return not self._is_current(wildcards), not is_asked_for, finished

    def _is_current(self, wildcards: Any) -> bool:
        record = Record.find(self._record.format_map(wildcards))
        if not record or record.retry != Retry.NEVER:
            return False
        return record.job == self._job_of(wildcards).digest and not record.changed_read()
