"""TI's K3 boards, through k3conf. It maps /dev/mem, so even reading needs root."""

import re
from typing import TYPE_CHECKING, Dict, List, NamedTuple, Optional, Tuple

from edgebench.agent import programs, sysfs
from edgebench.agent.programs import locate, run_as_root, unknown_format
from edgebench.agent.sysfs import board_compatible, board_path
from edgebench.api.driver import Command, Driver, Json, Setting
from edgebench.devices.boards.linux.driver import Governor, model_facts
from edgebench.errors import Failed

if TYPE_CHECKING:
    from edgebench.api.facts import Facts

ClockId = Tuple[int, int]  # of the device, and of the clock within it


class Soc(NamedTuple):
    name: str  # as k3conf spells it
    c7x: List[ClockId]
    ddr_pll: ClockId


# By the SoC's name in the device tree. The ids are those of k3conf's soc/*/*_clocks_info.c.
SOCS = {
    "ti,am625": Soc("AM62X", [], (170, 0)),
    "ti,am62p5": Soc("AM62Px", [], (170, 1)),
    "ti,am62a7": Soc("AM62Ax", [(211, 0)], (170, 1)),
    "ti,j721e": Soc("J721E", [(15, 0)], (47, 2)),
    "ti,j721s2": Soc("J721S2", [(8, 0), (11, 0)], (138, 0)),
    "ti,j722s": Soc("J722S", [(211, 0), (271, 0)], (170, 1)),
    "ti,j784s4": Soc("J784S4", [(31, 0), (34, 0), (38, 0), (41, 0)], (191, 1)),
}
# The memory's clock is twice its PLL's, and data moves on both of its edges.
TRANSFERS_PER_PLL_CYCLE = 4
# TI's Edge AI image runs it at each interactive login.
LOGIN_SCRIPT = "/opt/edgeai-gst-apps/init_script.sh"
SDK_VERSION = re.compile(r"^export EDGEAI_SDK_VERSION=\"?(\d+)_(\d+)", re.M)


def parse_soc(output: str) -> str:
    """From the box that k3conf prints first, such as "AM62Ax SR1.0"."""
    for cells in _rows(output):
        if len(cells) == 2 and cells[0] == "SoC":
            return cells[1]
    raise unknown_format("the output of k3conf", output)


def parse_table(output: str) -> List[Dict[str, str]]:
    """The rows of a `k3conf dump`, by their columns' headings."""
    rows = _rows(output)
    for number, headings in enumerate(rows):
        if headings[0] == "Device ID":
            body = [cells for cells in rows[number + 1 :] if len(cells) == len(headings)]
            return [dict(zip(headings, cells)) for cells in body]
    raise unknown_format("the output of k3conf", output)


def parse_clock_hz(output: str, clock: ClockId) -> int:
    for row in parse_table(output):
        rate = row.get("Clock Frequency", "")
        if (row["Device ID"], row.get("Clock ID")) == tuple(map(str, clock)) and rate.isdigit():
            if not int(rate):
                raise Failed(f"k3conf reads 0 Hz for {row.get('Clock Name')}: it is off")
            return int(rate)
    raise unknown_format(f"the output of `k3conf dump clock {clock[0]}`", output)


def identity() -> "Facts":
    soc = _soc()
    cores = f"{len(soc.c7x)} x C7x" if len(soc.c7x) > 1 else "C7x"
    return {"accelerator": f"{cores} ({soc.name})" if soc.c7x else None, **_sdk()}


def accelerator_facts() -> "Facts":
    cores = _soc().c7x
    return {"accelerator_mhz": _mhz(_probed_hz(cores[0]))} if cores and programs.is_root() else {}


def memory_facts() -> "Facts":
    return {"ddr_mts": _ddr_mts(_probed_hz(_soc().ddr_pll))} if programs.is_root() else {}


class AcceleratorClock(Setting):
    """The clock of every C7x core."""

    def commands(self) -> List[Command]:
        soc = _soc()
        if not soc.c7x:
            raise Failed(f"the {soc.name} has no C7x: leave `accelerator_mhz` out")
        return [
            *(_dump_command(clock) for clock in [*soc.c7x, soc.ddr_pll]),
            *(_set_command(clock, self._wanted_hz()) for clock in soc.c7x),
        ]

    def rule(self, command: Command) -> str:
        return " ".join([*command[:-1], "[0-9]*"] if command[1] == "set" else command)

    def state(self) -> List[int]:
        return [_clock_hz(clock) for clock in _soc().c7x]

    def change(self, before: List[int]) -> None:
        wanted = [self._wanted_hz()] * len(before)
        if wanted != before:
            self.restore(before)
            self.restore(wanted)

    def read_back(self) -> Json:
        wanted = self.asked["accelerator_mhz"]
        for found in map(_mhz, self.state()):
            if found != wanted:
                raise Failed(f"the C7x's clock reads {found} MHz, not {wanted}")
        return {"accelerator_mhz": wanted, "ddr_mts": _ddr_mts(_clock_hz(_soc().ddr_pll))}

    def restore(self, before: List[int]) -> None:
        for clock, hz in zip(_soc().c7x, before):
            run_as_root(_set_command(clock, hz))

    def facts(self, state: List[int]) -> "Facts":
        return {"accelerator_mhz": _mhz(state[0])}

    def _wanted_hz(self) -> int:
        return int(self.asked["accelerator_mhz"]) * 10**6


class Ti(Driver):
    """It adds no sensor: k3conf needs root, and knows no load, temperature or power."""

    name = "ti"
    fact_readers = (model_facts, identity, accelerator_facts, memory_facts)
    settings = (("pin_clocks", Governor), ("accelerator_mhz", AcceleratorClock))


DRIVER = Ti()


def _soc() -> Soc:
    names = board_compatible()
    for name in names:
        if name in SOCS:
            return SOCS[name]
    raise Failed(
        f"`board: ti` knows the {', '.join(soc.name for soc in SOCS.values())}, and the device "
        f"tree says {' '.join(names) or 'nothing'}: use `board: linux`"
    )


def _sdk() -> "Facts":
    """Its release line, such as 10.1."""
    found = SDK_VERSION.search(sysfs.text(board_path(LOGIN_SCRIPT)))
    return {"sdk": "{}.{}".format(*map(int, found.groups()))} if found else {}


def _clock_hz(clock: ClockId, limit_s: Optional[float] = None) -> int:
    output = run_as_root(_dump_command(clock), limit_s)
    # On another SoC the same ids are other clocks.
    found, expected = parse_soc(output), _soc().name
    if found.split()[:1] != [expected]:
        raise Failed(f"k3conf finds the SoC {found}, and the device tree says {expected}")
    return parse_clock_hz(output, clock)


def _probed_hz(clock: ClockId) -> int:
    return _clock_hz(clock, programs.QUERY_LIMIT_S)


def _dump_command(clock: ClockId) -> Command:
    return [locate("k3conf"), "dump", "clock", str(clock[0])]


def _set_command(clock: ClockId, hz: int) -> Command:
    return [locate("k3conf"), "set", "clock", *map(str, clock), str(hz)]


def _mhz(hz: int) -> int:
    return round(hz / 1e6)


def _ddr_mts(pll_hz: int) -> int:
    return _mhz(TRANSFERS_PER_PLL_CYCLE * pll_hz)


def _rows(output: str) -> List[List[str]]:
    lines = [line.strip() for line in output.splitlines()]
    return [
        [cell.strip() for cell in line[1:-1].split("|")] for line in lines if line.startswith("| ")
    ]
