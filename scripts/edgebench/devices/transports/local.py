"""The machine that runs the workflow, as a device."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from edgebench.agent import journal
from edgebench.agent.channel import Runner, proxy
from edgebench.api.driver import DEFAULT_BOARD
from edgebench.api.transport import Settings
from edgebench.engine import environments
from edgebench.engine.locks import HOST_LOCK_VARIABLE

if TYPE_CHECKING:
    from edgebench.agent.session import Session


@dataclass(frozen=True)
class Local:
    python: str | None = None
    driver: str = DEFAULT_BOARD

    is_host = True
    label = machine = "this machine"
    workdir = None

    @classmethod
    def from_entry(
        cls, where: str, entry: dict[str, Any], driver: str, find_path: Callable[..., Path]
    ) -> Self:
        python = entry.get("python")
        if python and "/" not in python and (found := shutil.which(python)):
            return cls(found, driver)
        # Not resolved: a virtual environment's Python is a link.
        return cls(python and str(find_path(python, where=f"{where}.python").absolute()), driver)

    def settings(self) -> Settings:
        return asdict(self)

    def private_texts(self, withheld: str) -> dict[str, str]:
        return {}

    def prepare(self) -> None:
        pass

    @contextmanager
    def start_agent(self, limit_s: float | None = None) -> Iterator[Runner]:
        """It inherits the lock that the job's wrapper holds."""
        command, pipe = [sys.executable, "-m", "edgebench.agent.session"], subprocess.PIPE
        variables = environments.child_variables()
        locks = [int(variables[HOST_LOCK_VARIABLE])] if HOST_LOCK_VARIABLE in variables else []
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, pass_fds=locks)
        with Runner(process) as link:
            session: Session = proxy(link.ask)
            session.inherit_locks(locks, str(journal_folder()))
            yield link


def journal_folder() -> Path:
    """The host has no `workdir`. This outlasts a reboot, and all of a user's studies share it."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return journal.journal_folder(Path(state, "edgebench"))
