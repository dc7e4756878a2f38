"""A compiled network fits one SoC and one SDK. On another, TI's runtime may crash or hang."""

from typing import NamedTuple

from edgebench.api.backend import TargetFacts
from edgebench.errors import Unsupported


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


def of_board(facts: TargetFacts) -> Soc | None:
    """The probe names the accelerator such as "2 x C7x (J722S)"."""
    return named((facts.get("accelerator") or "").rpartition("(")[2].rstrip(")"))


Release = tuple[int, ...]

# The SDK whose firmware takes each version of the network format.
SDKS: dict[str, Release] = {
    "20240401": (9, 2),
    "20240719": (10, 0),
    "20241120": (10, 1),
    "20250429": (11, 0),
    "20250630": (11, 1),
    "20250821": (11, 1),
    "20251208": (11, 2),
    "20260423": (11, 2),
}


def require_device_id(device_id: int, board: Soc, what: str) -> None:
    if device_id not in board.device_ids:
        fitting = " or ".join(str(soc) for soc in SOCS if device_id in soc.device_ids)
        raise _other_soc(what, fitting or f"unknown SoC number {device_id}", board)


def require_soc_name(name: str, board: Soc, what: str) -> None:
    """Tells apart the SoCs that share an id. A name that is no SoC's says nothing."""
    if (soc := named(name)) and soc != board:
        raise _other_soc(what, str(soc), board)


def require_sdk(version: str, board_sdk: str | None) -> list[str]:
    """Returns notes on what could not be checked."""
    if board_sdk is None:
        return ["The board does not tell its SDK, so the artifacts' was not checked; state `sdk`."]
    # A version is a date, so one that is not listed lies between its neighbours' SDKs.
    earliest = max((sdk for each, sdk in SDKS.items() if each <= version), default=None)
    latest = min((sdk for each, sdk in SDKS.items() if each >= version), default=None)
    span = _span(earliest, latest)
    found = tuple(map(int, board_sdk.split(".")))
    fits = earliest <= found <= (latest or found) if earliest else found < min(SDKS.values())
    if not fits:
        raise Unsupported(
            f"the artifacts are for SDK {span} (network version {version}), and the board has "
            f"SDK {board_sdk}; compile with the release of edgeai-tidl-tools that matches it"
        )
    if earliest == latest:
        return []
    return [f"Network version {version} is only known to be for SDK {span}."]


def _span(earliest: Release | None, latest: Release | None) -> str:
    first, last = (".".join(map(str, each or ())) for each in (earliest, latest))
    if not first:
        return f"older than {last}"
    return first if first == last else f"{first} to {last}" if last else f"{first} or later"


def _other_soc(what: str, theirs: str, board: Soc) -> Unsupported:
    return Unsupported(f"{what} are for the {theirs}, and the board has the {board}")
