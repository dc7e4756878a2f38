"""The SoCs that have a C7x, under the names that TI's tools and boards give them."""

from typing import NamedTuple

from edgebench.backends.contract import Facts


class Soc(NamedTuple):
    name: str  # as TI's setup script spells it
    other_names: tuple[str, ...]
    cores: int
    device_ids: tuple[int, ...]  # that its networks may carry; related SoCs share them
    is_asymmetric: bool = True  # whether its tensors can have zero points

    def __str__(self) -> str:
        return self.name.upper()


SOCS = (
    Soc("am62a", ("am62ax",), 1, (4,)),
    Soc("am67a", ("j722s", "tda4aen"), 2, (4,)),
    Soc("am68pa", ("j721e", "tda4vm"), 1, (0,), is_asymmetric=False),
    Soc("am68a", ("j721s2", "tda4vl"), 1, (1, 2, 3)),  # its second C7x has no matrix unit
    Soc("am69a", ("j784s4", "tda4vh"), 4, (1, 2, 3)),
)


def named(name: str) -> Soc | None:
    return next((soc for soc in SOCS if name.lower() in (soc.name, *soc.other_names)), None)


def of_board(facts: Facts) -> Soc | None:
    """The probe names the accelerator such as "2 x C7x (J722S)"."""
    return named((facts.get("accelerator") or "").rpartition("(")[2].rstrip(")"))
