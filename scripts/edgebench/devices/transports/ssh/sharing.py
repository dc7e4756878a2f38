"""What the jobs of one run share: a connection to each board, and the news that one is down."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

from edgebench.devices.transports.ssh.config import SshConfig

FOLDER_VARIABLE = "EDGEBENCH_SSH_FOLDER"
LONGEST_FOLDER = 40  # a socket's path may have 108 bytes
# Without this pause, each job of a board that is down would wait for its own timeout.
DOWN_FOR_S = 30
# Waits for its input to close, as the guard does, so that even `kill -9` leaves no connection.
CLOSER = (
    'read line; for socket in "$0"/*.socket; do ssh -F none -S "$socket" -O exit board; done; '
    'rm -r "$0"'
)


@cache
def share_connections() -> None:
    """From now until this process ends, for it and all that it starts."""
    usual = tempfile.gettempdir()
    fits = len(usual) <= LONGEST_FOLDER and "%" not in usual
    folder = tempfile.mkdtemp(prefix="edgebench-", dir=usual if fits else "/tmp")
    os.environ[FOLDER_VARIABLE] = folder
    watched, _held_for_good = os.pipe()
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)]
    actions = [(os.POSIX_SPAWN_DUP2, watched, 0), *quiet]
    os.posix_spawnp(
        "sh", ["sh", "-c", CLOSER, folder], os.environ, file_actions=actions, setsid=True
    )
    os.close(watched)


def sharing_options(config: SshConfig) -> list[str]:
    if socket := _shared_file(config, "socket"):
        return ["-S", str(socket), "-o", "ControlMaster=auto", "-o", "ControlPersist=12h"]
    return []


def note_down(config: SshConfig, reason: str) -> None:
    if note := _shared_file(config, "down"):
        note.write_text(reason, encoding="utf-8")


def recently_down(config: SshConfig) -> str | None:
    note = _shared_file(config, "down")
    if note and note.exists() and time.time() - note.stat().st_mtime < DOWN_FOR_S:
        return note.read_text(encoding="utf-8")
    return None


def _shared_file(config: SshConfig, suffix: str) -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder, f"{config.login}.{suffix}") if folder else None
