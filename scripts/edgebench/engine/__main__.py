"""The command that every rule runs: python -m edgebench.engine RECORD."""

import signal
import sys

signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing needs cleaning up, so no traceback

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from edgebench.engine.job import Call, read_request
from edgebench.engine.records import rerun_command
from edgebench.engine.wrapper import Wrapper
from edgebench.privacy import redact


def main(record_path: str) -> int:
    job, call = read_request(record_path)
    with _open_log(call) as log:
        try:
            record = Wrapper(job, call, log).run()
        except OSError as error:
            sys.exit(f"edgebench: the result of {job.stage} could not be recorded: {error}.")
    return 1 if job.essential and not record.ok else 0


@contextmanager
def _open_log(call: Call) -> Iterator[IO[bytes]]:
    """Users pass it on. Toolchains write to it directly, so it is redacted after they end."""
    call.log.parent.mkdir(parents=True, exist_ok=True)
    try:
        with call.log.open("wb", buffering=0) as log:
            log.write(f"{rerun_command(call.record)}\n\nworking\n".encode())
            yield log
    finally:
        with suppress(OSError):  # a full disk, which the job has told of
            written = call.log.read_text(encoding="utf-8", errors="replace")
            call.log.write_text(redact(written, call.private), encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
