"""Changes a board's settings, holds them until its input closes, and then restores them.

It is a process in a session of its own, so that it outlives whatever ends the measurement.
"""

import json
import signal
import sys
from pathlib import Path
from typing import List

from edgebench.agent import sudoers
from edgebench.agent.channel import Channel, Message, fault_message
from edgebench.agent.drivers import settings_for
from edgebench.agent.journal import Journal
from edgebench.agent.programs import Refused
from edgebench.api.driver import Setting
from edgebench.errors import Failed, Transient


def hold(asked: Message, folder: Path, channel: Channel) -> None:
    """Sends one message: what it read back, or why it could not."""
    journal = Journal(folder)
    try:
        channel.send({"found": _change(settings_for(asked, folder), journal)})
        channel.receive()
    except Failed as error:
        channel.send(fault_message(error))
    finally:
        journal.undo()


def sudoers_advice(settings: List[Setting]) -> str:
    return sudoers.advice(each.rule(command) for each in settings for command in each.commands())


def _change(settings: List[Setting], journal: Journal) -> Message:
    # This also finds what the board cannot do, before the first change.
    advice = sudoers_advice(settings)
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
        hold(json.loads(sys.argv[1]), Path(sys.argv[2]), Channel.to_parent())
    except Failed as error:
        sys.exit(str(error))
