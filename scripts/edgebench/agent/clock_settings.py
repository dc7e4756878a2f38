"""Holds `pin_clocks`, `power_mode` and `accelerator_mhz` for as long as a measurement takes."""

import json
import platform
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, List, Sequence

from edgebench.agent import restore_watchdog, sudoers
from edgebench.agent.channel import Message, Runner
from edgebench.agent.drivers import load_driver, settings_for
from edgebench.agent.journal import Journal
from edgebench.api.driver import Setting
from edgebench.errors import Failed, Transient


def journal_folder(root: Path) -> Path:
    """Where this machine keeps its journal: machines may share a home folder. Earlier releases
    left theirs there too, so the path stays."""
    return root / "tuning" / platform.node()


@contextmanager
def applied(settings: Message, folder: Path, lock: Sequence[int]) -> Iterator[Message]:
    """Yields what was read back. The descriptors in `lock` stay open until all is restored."""
    wanted = settings_for(settings, folder)
    if not wanted:
        yield {}
        return
    folder.mkdir(parents=True, exist_ok=True)
    recover(folder)
    process = subprocess.Popen(
        [sys.executable, "-m", restore_watchdog.__name__, json.dumps(settings), str(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=lock,
        start_new_session=True,
    )
    try:
        yield Runner(process).receive()["found"]
        _confirm(wanted)
    finally:
        process.communicate()
        # What the watchdog could not restore, or did not live to, gets another try and is raised.
        recover(folder)


def recover(folder: Path) -> None:
    """Restore what an earlier measurement left changed. The caller holds the board's lock."""
    Journal(folder).undo()


def problems(settings: Message) -> List[str]:
    """What stands in the way of these settings, and how to mend it. Changes nothing."""
    found: List[str] = []
    for reader in load_driver(settings["board"]).fact_readers:
        with _collecting(found):
            reader()
    with _collecting(found):
        possible = []
        for setting in settings_for(settings, Path()):
            with _collecting(found):
                setting.commands()
                possible.append(setting)
        _check_rights(possible)
        for setting in possible:
            setting.state()  # its tool may print a format that is unknown
    return [each + "." for number, each in enumerate(found) if each not in found[:number]]


def _confirm(settings: List[Setting]) -> None:
    """Others set clocks too, such as Ubuntu's `ondemand` service after a boot."""
    try:
        for setting in settings:
            setting.read_back()
    except Failed as error:
        raise Transient(f"a setting did not last the measurement: {error}") from None


def _check_rights(settings: List[Setting]) -> None:
    refused = sudoers.forbidden([command for each in settings for command in each.commands()])
    if refused:
        raise Failed(
            f"sudo would not run `{' '.join(refused[0])}` without a password: "
            + restore_watchdog.sudoers_advice(settings)
        )


@contextmanager
def _collecting(errors: List[str]) -> Iterator[None]:
    try:
        yield
    except Failed as error:
        errors.append(str(error))
