"""The kinds of board that a device's `board` can name."""

from pathlib import Path
from typing import Callable, List, NamedTuple, Tuple, Type

from edgebench.agent.boards import jetson, linux, ti
from edgebench.agent.boards.setting import Setting
from edgebench.agent.channel import Message
from edgebench.errors import Failed

KEYS = ("power_mode", "pin_clocks", "accelerator_mhz")


class Kind(NamedTuple):
    # Each finds some facts, or raises without costing the others theirs.
    readers: List[Callable[[], Message]]
    # With the key that asks for each, in the order of change: a power mode resets the clocks.
    settings: List[Tuple[str, Type[Setting]]]


KINDS = {
    "linux": Kind([linux.facts], [("pin_clocks", linux.Governor)]),
    "jetson": Kind(
        [linux.facts, jetson.identity, jetson.power_facts],
        [
            ("power_mode", jetson.OwnersClocks),
            ("power_mode", jetson.PowerMode),
            ("pin_clocks", linux.Governor),
            ("pin_clocks", jetson.Clocks),
        ],
    ),
    "ti": Kind(
        [linux.facts, ti.identity, ti.accelerator_facts, ti.memory_facts],
        [("pin_clocks", linux.Governor), ("accelerator_mhz", ti.AcceleratorClock)],
    ),
}


def chosen(asked: Message, folder: Path) -> List[Setting]:
    """The settings that a device's entry asks for."""
    # Power mode 0 is a choice.
    keys = [key for key in KEYS if asked.get(key) is not None and asked[key] is not False]
    offered = KINDS[asked["board"]].settings
    for key in keys:
        if key not in dict(offered):
            kinds = [name for name, kind in KINDS.items() if key in dict(kind.settings)]
            raise Failed(f"`{key}` needs `board: {' or '.join(kinds)}`")
    return [setting(asked, folder) for key, setting in offered if key in keys]
