"""Holds `pin_clocks`, `power_mode` and `accelerator_mhz` for as long as a measurement takes.

Run as a program, this is the restore watchdog, which makes the changes and undoes them. It has a
session of its own, so that it outlives whatever ends the measurement.
"""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, List, Sequence

from edgebench.agent import sudoers
from edgebench.agent.channel import Channel, Message, Runner, fault_message
from edgebench.agent.journal import Journal
from edgebench.agent.programs import Refused
from edgebench.api.driver import Setting, load_driver, settings_for
from edgebench.errors import Failed, Transient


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
        [sys.executable, "-m", __name__, json.dumps(settings), str(folder)],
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
        sudoers.check(possible)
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


@contextmanager
def _collecting(errors: List[str]) -> Iterator[None]:
    try:
        yield
    except Failed as error:
        errors.append(str(error))


def _hold(asked: Message, folder: Path, channel: Channel) -> None:
    """Until its input closes. Sends one message: what it read back, or why it could not."""
    journal = Journal(folder)
    try:
        channel.send({"found": _change(settings_for(asked, folder), journal)})
        channel.receive()
    except Failed as error:
        channel.send(fault_message(error))
    finally:
        journal.undo()


def _change(settings: List[Setting], journal: Journal) -> Message:
    # This also finds what the board cannot do, before the first change.
    advice = sudoers.advice(settings)
    found: Message = {}
    try:
        for setting in settings:
            before = setting.state()
            journal.note(setting, before)
            setting.change(before)
            found.update(setting.read_back())
    except Refused as refusal:
        raise Refused(f"{refusal}; {advice}") from None
    except OSError as error:
        raise Transient(f"cannot note the settings in {journal.path}: {error}") from None
    return found


if __name__ == "__main__":
    # A signal to every process ends the measurement too, which closes the input. A handler, because
    # SIG_IGN would pass on to the programs that the watchdog starts.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    try:
        _hold(json.loads(sys.argv[1]), Path(sys.argv[2]), Channel.to_parent())
    except Failed as error:
        sys.exit(str(error))
