"""What the terminal shows: a job's progress, and why a run stops. A job ends with Snakemake."""

import os
import re
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from edgebench.tool_output import ANSI_ESCAPE

PARENT_VARIABLE = "EDGEBENCH_SNAKEMAKE_PID"
HEARTBEAT_S = 20
WATCH_INTERVAL_S = 0.2


def stop(message: str, status: int) -> NoReturn:
    """Snakemake shows any other exception with a traceback."""
    print(f"edgebench: {message}", file=sys.stderr)
    raise SystemExit(status)


def exit_if_orphaned() -> None:
    if PARENT_VARIABLE in os.environ and os.getppid() != int(os.environ[PARENT_VARIABLE]):
        os._exit(1)  # the guard process then kills the child


class Progress:
    def __init__(self, title: str, log: Path) -> None:
        self.activity: str | None = None  # shown in place of the log's last line
        self._title = title
        self._log = log
        self._start = time.monotonic()
        self._ended = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self._ended.set()

    def say(self, text: str) -> None:
        sys.stderr.write(f"{time.monotonic() - self._start:5.0f} s  {self._title}: {text}\n")

    def _watch(self) -> None:
        while True:
            for _ in range(round(HEARTBEAT_S / WATCH_INTERVAL_S)):
                exit_if_orphaned()
                if self._ended.wait(WATCH_INTERVAL_S):
                    return
            self.say(f"... {self.activity or self._last_logged()}")

    def _last_logged(self) -> str:
        return plain_text(last_lines(self._log).strip().rpartition("\n")[2])[:80]


def last_lines(log: Path) -> str:
    with log.open("rb") as text:
        text.seek(max(0, log.stat().st_size - 2000))
        return text.read().decode(errors="replace")


def plain_text(text: str) -> str:
    """One line, without the colours and cursor movements that toolchains print."""
    return " ".join(re.sub(r"[\x00-\x1f]", " ", ANSI_ESCAPE.sub(" ", text)).split())
