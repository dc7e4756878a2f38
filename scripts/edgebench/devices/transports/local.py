"""The machine that runs the workflow, as a device."""

import inspect
import os
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgebench.agent import installed
from edgebench.agent.channel import Message, Runner
from edgebench.agent.clock_settings import folder_in
from edgebench.api.backend import Runtime
from edgebench.devices.transports.base import Transport
from edgebench.devices.transports.bundles import Parcel
from edgebench.engine import environments
from edgebench.engine.locks import HOST_LOCK_VARIABLE
from edgebench.errors import Failed


class Local(Transport):
    """Files are used where they are, and the wrapper holds the locks."""

    def __init__(self, session: Runner, facts: dict[str, Any]) -> None:
        super().__init__(session)
        self._facts = facts

    def usual_interpreter(self, manifest: dict[str, Any]) -> Message:
        runtimes = [Runtime(**each) for each in manifest.get("runtimes", [])]
        own = own_python(runtimes, self._facts)
        return {"python": own or environments.python(manifest["environment"])}

    def send(self, folder: Path, without: Collection[str] = ()) -> str:
        return str(folder)

    def send_file(self, parcel: Parcel, pin: bool = True) -> str:
        return str(parcel.files[0])

    def expect(self, parcels: Iterable[Parcel]) -> None:
        pass

    def make_room(self, size: int) -> None:
        pass


def own_runtimes(python: str, modules: list[str]) -> dict[str, Any]:
    """`facts["own"]`: which of these the user's Python on the host has."""
    if found := installed.under(python, inspect.getsource(installed), modules):
        return {"python": python, **found}
    raise Failed(f"its `python`, {python}, does not run as Python 3.6 or newer")


def own_python(runtimes: Sequence[Runtime], facts: dict[str, Any]) -> str | None:
    """The user's Python on the host, if it has one of these. None leaves it to an environment."""
    own = facts.get("own", {})
    if any(each.module in own.get("runtimes", {}) for each in runtimes):
        return own["python"]
    if runtimes and not any(each.wheel for each in runtimes):
        raise Failed(
            f"{runtimes[0].module} must be its vendor's build; {runtimes[0].install}, and name "
            "that Python in the device's `python`"
        )
    return None


def tuning_folder() -> Path:
    """The host has no `workdir`. This outlasts a reboot, and all of a user's studies share it."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return folder_in(Path(state, "edgebench"))


@contextmanager
def open_local(facts: dict[str, Any] | None = None) -> Iterator[Local]:
    command, pipe = [sys.executable, "-m", "edgebench.agent.session"], subprocess.PIPE
    variables = environments.child_variables()
    locks = [int(variables[HOST_LOCK_VARIABLE])] if HOST_LOCK_VARIABLE in variables else []
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, pass_fds=locks)
    with Runner(process) as session:
        host = Local(session, facts or {})
        host.ask("share", locks=locks, tuning_folder=str(tuning_folder()))
        yield host
