"""The agent on a board, at the other end of an `ssh` process."""

import binascii
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO

from edgebench.agent import boot
from edgebench.agent.channel import Runner
from edgebench.api.transport import Settings
from edgebench.devices.bundles import session_code
from edgebench.devices.transports.ssh_config import SshConfig
from edgebench.engine.environments import as_imported
from edgebench.engine.locks import off_the_host
from edgebench.errors import Failed, Transient

SSH_FAILED = 255
SLOW_S = 2.5  # "No route to host" takes 3 s
WRONG_KEY = "Permission denied|Too many authentication failures"
FIXES = {
    "IDENTIFICATION HAS CHANGED|has changed and you have requested": (
        "its host key has changed; if you know why, remove the old one with `ssh-keygen -R`"
    ),
    "Host key verification failed": "connect once with `ssh`, and check and accept its host key",
    WRONG_KEY: (
        "passwords cannot be asked for, so install your key with `ssh-copy-id`, load it with "
        "`ssh-add`, or name it in `identity`"
    ),
    "Bad configuration option|Bad owner|line \\d+:|usage: ssh": (
        "correct `ssh_options` or ~/.ssh/config"
    ),
    # All that ssh says of a jump host, once it shares its connection.
    "closed by UNKNOWN": (
        "its jump host refused the login or cannot reach it, and plain `ssh` tells which; only "
        "~/.ssh/config and the agent give a jump host its key"
    ),
    "Could not resolve hostname": "check the name in `ssh`",
    "": "check that it is on, and on the network",
}
HEARTBEAT_S = 5.0
PATIENCE_S = 60  # a session that hears nothing for so long ends itself
LAST_WORDS_S = 2
# Any Python can parse this, and every shell can quote it. The first path is the home folder.
STARTER = (
    "import sys; del sys.path[0]; sys.version_info < (3, 6) and sys.exit("
    '"Python " + sys.version.split()[0] + " is too old"); exec(sys.stdin.buffer.read({size}))'
)


class Ssh(SshConfig):
    is_host = False

    @property
    def label(self) -> str:
        return self.ssh

    @property
    def machine(self) -> str:
        return f"{self.ssh.rpartition('@')[2]}:{self.port}"

    def settings(self) -> Settings:
        return asdict(self)

    def private_texts(self, withheld: str) -> dict[str, str]:
        options = " ".join(self.options)
        logins = re.findall(r"[^\s=,/]+@", f"{self.ssh} {options}")
        files = filter(None, [self.identity, *re.findall(r"[^\s=]*/\S+", options)])
        return dict.fromkeys(logins, f"{withheld}@") | dict.fromkeys(files, withheld)

    def prepare(self) -> None:
        share_connections()

    @contextmanager
    def start_agent(self, limit_s: float | None = None) -> Iterator[Runner]:
        if reason := recently_down(self):
            raise Transient(reason)
        program = _boot_program(self.driver)
        arguments = ["-B", "-c", STARTER.format(size=len(program))]
        process = _start(self.command(sharing_options(self), arguments))
        link = SshLink(process, self, quiet=limit_s is not None)
        deadline = threading.Timer(limit_s or threading.TIMEOUT_MAX, process.kill)
        deadline.daemon = True
        deadline.start()
        with link:
            try:
                with off_the_host():
                    link.begin(program)
                yield link
            finally:
                deadline.cancel()


class SshLink(Runner):
    def __init__(self, process: "subprocess.Popen[bytes]", config: SshConfig, quiet: bool) -> None:
        super().__init__(process)
        self._config = config
        self._said: deque[str] = deque(maxlen=20)
        self._closed = threading.Event()
        self._listener = threading.Thread(
            target=self._listen, args=[process.stderr, quiet], daemon=True
        )
        self._listener.start()

    def __exit__(self, *exception: object) -> None:
        """The session ends when its input does, and its lock is then free for the next job."""
        self._closed.set()
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, subprocess.TimeoutExpired):
            self.process.stdin.close()
            self.process.wait(LAST_WORDS_S)
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def begin(self, program: bytes) -> None:
        assert self.process.stdin and self.process.stdout
        start = time.monotonic()
        with suppress(BrokenPipeError):
            self.process.stdin.write(program)
            self.process.stdin.flush()
        if not any(line.endswith(boot.GREETING) for line in self.process.stdout):
            status, took_s = self.process.wait(), time.monotonic() - start
            said = self._last_words()
            reason = explain_failed_login(self._config, status, said)
            if is_costly(status, said, took_s):
                note_down(self._config, reason)
            raise Transient(reason)
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def _send_heartbeats(self) -> None:
        with suppress(OSError, ValueError):  # whoever reads will learn that it is closed
            while not self._closed.is_set():
                self._channel.send({"task": "heartbeat", "patience_s": PATIENCE_S})
                self._closed.wait(HEARTBEAT_S)

    def _listen(self, errors: IO[bytes], quiet: bool) -> None:
        with errors:
            for line in errors:
                self._said.append(line.decode(errors="replace").strip())
                if not quiet:
                    print(self._said[-1], file=sys.stderr, flush=True)

    def _last_words(self) -> list[str]:
        self._listener.join(LAST_WORDS_S)
        return list(filter(None, self._said))

    def _death(self) -> Failed:
        cause = f"the connection to {self._config.ssh} was lost"
        if self.process.wait() == 1:  # Python's status after a traceback
            cause = ": ".join([cause, *self._last_words()[-1:]])
        return Transient(cause)


def is_costly(status: int, said: list[str], took_s: float) -> bool:
    """Whether each job should not find out for itself: it is slow, or may get the host banned."""
    of_the_login = status in (SSH_FAILED, -signal.SIGKILL)
    return of_the_login and (took_s > SLOW_S or bool(re.search(WRONG_KEY, "\n".join(said))))


def explain_failed_login(config: SshConfig, status: int, said: list[str]) -> str:
    """`said` is what ssh and the board printed."""
    board, everything = config.ssh, "\n".join(said)
    words = said[-1].rstrip(".") if said else "it gave no reason"
    if status == -signal.SIGKILL:
        return f"{board} did not answer in time"
    if status == SSH_FAILED:
        fix = next(fix for pattern, fix in FIXES.items() if re.search(pattern, everything))
        return f"{board} could not be reached ({words}): {fix}"
    return (
        f"{config.python} did not start on {board} ({words}): install Python 3.6 or newer "
        "there, or name it in `python`"
    )


def _boot_program(driver: str) -> bytes:
    files = {str(as_imported(file)): file.read_bytes() for file in session_code(driver)}
    packed = binascii.b2a_base64(zlib.compress(repr(files).encode()))
    return Path(boot.__file__).read_bytes() + f"\nboot({packed!r})\n".encode()


def _start(command: list[str]) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    try:
        # Batch mode does not reach a jump host's ssh, but without a terminal that cannot ask.
        return subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=True,
        )
    except FileNotFoundError:
        raise Transient("ssh was not found; install it (`apt install openssh-client`)") from None


# The jobs of one run share a connection to each board, and the news that one is down.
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
