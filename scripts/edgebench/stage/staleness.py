"""Whether a result is out of date, from the records in results/ alone."""

from collections.abc import Iterable
from pathlib import Path

from edgebench.stage.job import Call, Job
from edgebench.stage.records import Record
from edgebench.stage.stamps import stamp


def why_stale(job: Job, call: Call, earlier: Iterable[str], retry_failed: bool) -> str | None:
    """`earlier` are the records of the jobs that make its inputs."""
    record = Record.find(call.record)
    if record is None:
        return "it has no record"
    if record.is_due(retry_failed, call.remedies):
        return "it is due for another try"
    if record.job != job.digest:
        return "its code, its settings, its device or one of your files has changed"
    if record.inputs != call.inputs_digest or not set(call.optional) <= set(record.optional):
        return "it has other inputs"
    if is_behind(record, earlier):
        return "an input was made after it"
    for path, was in record.reads.items():
        if stamp(Path(path).expanduser()) != was:
            return f"your function uses {path}, which has changed"
    return None


def is_behind(record: Record, earlier: Iterable[str]) -> bool:
    return any(not each or each.finished > record.finished for each in map(Record.find, earlier))
