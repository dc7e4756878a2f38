"""What TI's libraries print. Each release prints other lines, so any of them may be absent."""

import re
from typing import NamedTuple

from edgebench.backends.tidl.formats import unknown_format
from edgebench.tool_output import ANSI_ESCAPE

SUMMARY = re.compile(
    r"Final number of subgraphs created are : (\d+), - Offloaded Nodes - (\d+), Total Nodes - (\d+)"
    r"|Number of subgraphs:(\d+) , (\d+) nodes delegated out of (\d+) nodes"
)
MODEL_CHECK = re.compile(r"\*\* +(\d+) WARNINGS +(\d+) ERRORS +\*\*")
COMPLAINT = re.compile(r"error|fatal|abort|could not", re.I)
ROUTINE = re.compile(r"VX_ZONE_ERROR:(Enabled|Disabled)|Globally \w+ VX_ZONE_ERROR| 0 ERRORS")


class Summary(NamedTuple):
    subgraphs: int  # 1 even where nothing is offloaded
    offloaded_nodes: int
    total_nodes: int

    @property
    def runs_on_cpu(self) -> bool:
        return self.offloaded_nodes == 0


class ModelCheck(NamedTuple):
    warnings: int
    errors: int


class Cycles(NamedTuple):
    network: int
    layers: dict[int, int]


def parse_summary(text: str) -> Summary:
    found = SUMMARY.search(text)
    if not found:
        raise unknown_format("TIDL's count of offloaded nodes", text)
    return Summary(*map(int, filter(None, found.groups())))


def parse_model_checks(text: str) -> list[ModelCheck]:
    return [ModelCheck(*map(int, counts)) for counts in MODEL_CHECK.findall(text)]


def parse_cycles(text: str) -> list[Cycles]:
    """The table that `debug_level: 1` prints for each subgraph."""
    tables = []
    for table in re.split("Network Cycles", text)[1:] or [""]:
        total = re.match(r" +(\d+)\s+Layer, *Layer Cycles,", table)
        rows = re.findall(r"^ *(\d+), *(\d+),", table, re.M)
        if not (total and rows):
            raise unknown_format("TIDL's table of cycles", table or text)
        tables.append(Cycles(int(total[1]), {int(layer): int(cycles) for layer, cycles in rows}))
    return tables


def last_complaint(text: str) -> str | None:
    lines = (line.strip() for line in reversed(ANSI_ESCAPE.sub("", text).splitlines()))
    faults = (line for line in lines if COMPLAINT.search(line) and not ROUTINE.search(line))
    return next(faults, None)
