"""One thing that can be changed on a board for a measurement, and put back."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, List

from edgebench.agent.boards.programs import Command
from edgebench.agent.channel import Message


class Setting(ABC):
    def __init__(self, asked: Message, folder: Path) -> None:
        self.asked = asked  # the device's `pin_clocks`, `power_mode` and `accelerator_mhz`
        self.folder = folder

    @abstractmethod
    def commands(self) -> List[Command]:
        """What it runs as root. Needs no root, and raises if the board cannot do what is asked."""

    def rule(self, command: Command) -> str:
        """The command as sudoers should allow it."""
        return " ".join(command)

    @abstractmethod
    def state(self) -> Any:
        """How things stand, as JSON."""

    @abstractmethod
    def change(self, before: Any) -> None:
        """Where the way back is another command, it is tried first, while it changes nothing."""

    @abstractmethod
    def read_back(self) -> Message:
        """What to record with a measurement. Raises unless the board is as it was asked to be."""

    @abstractmethod
    def restore(self, before: Any) -> None:
        """Put back a state."""

    def is_restored(self, before: Any) -> bool:
        return bool(self.state() == before)

    def outlasted_reboot(self) -> bool:
        """Whether a change from before the last reboot is still in force."""
        return False

    def facts(self, state: Any) -> Message:
        """Those of a probe's facts that the change will disturb."""
        return {}
