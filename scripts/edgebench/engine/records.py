"""Status records: what a job was made from, what became of it, and whether to try it again."""

import shlex
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path

from edgebench.engine.job import Call, Job
from edgebench.engine.stamps import stamp
from edgebench.files import read_json, write_json

STORED_RETRY_KEY = "remedies"  # its name in the files of every release


class Retry(IntEnum):
    """When a result is thrown away. A job inherits the highest value of the jobs before it."""

    NEVER = 0
    ON_REQUEST = 1  # with `retry=failed`, or under a new retry key, as of a time limit
    NEXT_RUN = 2


@dataclass(frozen=True)
class Record:
    status: str = "ok"  # or "unsupported" or "failed"
    reason: str | None = None
    retry: Retry = Retry.NEVER
    outputs: list[str] = field(default_factory=list)
    upstream: list[str] = field(default_factory=list)  # the records of the jobs before it
    optional: list[str] = field(default_factory=list)
    job: str = ""  # a digest, like `inputs`
    inputs: str = ""
    reads: dict[str, str | None] = field(default_factory=dict)  # the user's files, with stamps
    retry_key: str = ""
    seconds: float = 0  # that the work took, without installing, or waiting for the host
    # Later than that of the jobs before it, whatever the clocks of a cluster's nodes say.
    finished: float = field(default_factory=time.time)

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @classmethod
    def read(cls, path: Path) -> "Record":
        content = dict(read_json(path))
        content["retry_key"] = content.pop(STORED_RETRY_KEY)
        return cls(**{**content, "retry": Retry[content["retry"].upper()]})

    @classmethod
    def find(cls, path: Path | str) -> "Record | None":
        """None where there is none, or only a damaged one."""
        try:
            return cls.read(Path(path))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write(self, path: Path) -> None:
        content = asdict(self) | {"retry": self.retry.name.lower()}
        content[STORED_RETRY_KEY] = content.pop("retry_key")
        write_json(path, content)

    def changed_read(self) -> str | None:
        changed = (
            path for path, was in self.reads.items() if stamp(Path(path).expanduser()) != was
        )
        return next(changed, None)

    def is_due(self, retry_failed: bool, retry_key: str) -> bool:
        asked = retry_failed or retry_key != self.retry_key
        return self.retry == Retry.NEXT_RUN or (self.retry == Retry.ON_REQUEST and asked)


def rerun_command(record: str) -> str:
    return shlex.join(["snakemake", record, "--force"])


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def why_stale(job: Job, call: Call, earlier: Iterable[str], retry_failed: bool) -> str | None:
    """`earlier` are the records of the jobs that make its inputs."""
    record = Record.find(call.record)
    if record is None:
        return "it has no record"
    if record.is_due(retry_failed, call.retry_key):
        return "it is due for another try"
    if record.job != job.digest:
        return "its code, its settings, its device or one of your files has changed"
    if record.inputs != call.inputs_digest(job) or not set(call.optional) <= set(record.optional):
        return "it has other inputs"
    if is_behind(record, earlier):
        return "an input was made after it"
    if path := record.changed_read():
        return f"it has read {path}, which has changed"
    return None


def is_behind(record: Record, earlier: Iterable[str]) -> bool:
    return any(not each or each.finished > record.finished for each in map(Record.find, earlier))
