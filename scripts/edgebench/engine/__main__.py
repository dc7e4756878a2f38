"""The command that every rule runs: python -m edgebench.engine RECORD."""

import signal
import sys

signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing needs cleaning up, so no traceback

from edgebench.engine.job import read_request
from edgebench.engine.log import open_log
from edgebench.engine.wrapper import Wrapper


def main(record_path: str) -> int:
    job, call = read_request(record_path)
    with open_log(call) as log:
        try:
            record = Wrapper(job, call, log).run()
        except OSError as error:
            sys.exit(f"edgebench: the result of {job.stage} could not be recorded: {error}.")
    return 1 if job.essential and not record.ok else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
