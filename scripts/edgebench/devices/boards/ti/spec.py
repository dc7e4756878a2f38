"""The peaks of TI's C7x."""

from typing import NamedTuple

from edgebench.api.board import Board, Clocked, Clocks
from edgebench.api.driver import Driver
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.profile import Peak


class Soc(NamedTuple):
    macs: int  # in 8 bits, of one C7x in a cycle; in 16 bits a quarter
    bus_bytes: int


# By k3conf's names.
TI_SOCS = {
    "AM62Ax": Soc(1024, 4),
    "J722S": Soc(1024, 4),
    "J721E": Soc(4096, 4),
    "J721S2": Soc(4096, 8),
    "J784S4": Soc(4096, 16),
}
TOP_C7X: Clocks = {"accelerator_mhz": 1000}


class Ti(Board):
    driver = Ref[Driver]("edgebench.devices.boards.ti.driver:DRIVER")
    accelerators = ("C7x",)

    def has_peaks(self, facts: Facts) -> bool:
        return _soc_name(facts) in TI_SOCS

    def peaks(self, facts: Facts, clocks: Clocks) -> list[Peak]:
        soc = TI_SOCS[_soc_name(facts)]
        probed = {"accelerator_mhz": facts.get("accelerator_mhz"), "ddr_mts": facts.get("ddr_mts")}
        known = {name: value for name, value in probed.items() if value} | clocks
        macs = {"int8": soc.macs, "int16": soc.macs // 4}
        return Clocked(known, TOP_C7X, soc.bus_bytes).peaks(
            "C7x", "one C7x", macs, "accelerator_mhz"
        )


BOARD = Ti()


def _soc_name(facts: Facts) -> str:
    """The probe names the accelerator such as "2 x C7x (J722S)"."""
    return (facts.get("accelerator") or "").rpartition("(")[2].rstrip(")")
