"""Loads a board's driver by name: the agent knows no kind of board."""

import importlib
from pathlib import Path
from typing import List

from edgebench.agent.channel import Message
from edgebench.api.driver import Driver, Setting

# A journal may name one of edgebench's own boards by its kind alone.
BUILT_IN = "edgebench.devices.boards.{}.device.driver:DRIVER"
DEFAULT_BOARD = "linux"


def load_driver(board: str) -> Driver:
    """`board` is `module:name`, or a built-in kind."""
    module, name = (board if ":" in board else BUILT_IN.format(board)).split(":")
    return getattr(importlib.import_module(module), name)


def settings_for(asked: Message, folder: Path) -> List[Setting]:
    """Those that a device's entry asks for. Power mode 0 is a choice."""
    return [
        setting(asked, folder)
        for key, setting in load_driver(asked["board"]).settings
        if asked.get(key) is not None and asked[key] is not False
    ]
