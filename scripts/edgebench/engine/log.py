"""A job's log, which users pass on with a question."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from edgebench.engine.job import Call
from edgebench.privacy import redact


def rerun_command(record: str) -> str:
    return shlex.join(["snakemake", record, "--force"])


@contextmanager
def open_log(call: Call) -> Iterator[IO[bytes]]:
    """Toolchains write to it directly, so it is redacted when they have ended."""
    call.log.parent.mkdir(parents=True, exist_ok=True)
    try:
        with call.log.open("wb", buffering=0) as log:
            log.write(f"{rerun_command(call.record)}\n\nworking\n".encode())
            yield log
    finally:
        with suppress(OSError):  # a full disk, which the job has told of
            written = call.log.read_text(encoding="utf-8", errors="replace")
            call.log.write_text(redact(written, call.private), encoding="utf-8")
