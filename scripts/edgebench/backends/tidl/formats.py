"""The files that TI's tools write, and what they and its runtimes print."""

import re
import struct
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edgebench.errors import Failed
from edgebench.tool_output import ANSI_ESCAPE

# The first members of sTIDL_Network_t: netVersion, deviceName, numLayers, weightsElementSize.
HEADER = struct.Struct("<4I")
DEVICE_MASK = 0xFF  # the other bits are flags
DIAGNOSIS = re.compile(r"^\d+ (.+) \S+ outputAdjNodes .* diagInfo (.*)$", re.M)

NET_LOG_ROW = re.compile(
    r"^ *(\d+)\|TIDL_(\w+?)(?:Layer)? *\|(.+?) *\|(?:[^|\n]*\|){4} *(\d+) *\|", re.M
)

SUMMARY = re.compile(
    r"Final number of subgraphs created are : \d+, - Offloaded Nodes - (\d+), Total Nodes - \d+"
    r"|Number of subgraphs:\d+ , (\d+) nodes delegated out of \d+ nodes"
)
MODEL_CHECK = re.compile(r"\*\* +\d+ WARNINGS +(\d+) ERRORS +\*\*")
COMPLAINT = re.compile(r"error|fatal|abort|could not", re.I)
ROUTINE = re.compile(r"VX_ZONE_ERROR:(Enabled|Disabled)|Globally \w+ VX_ZONE_ERROR| 0 ERRORS")


class Header(NamedTuple):
    version: str  # of the format: a date, such as 20241120
    device_id: int
    bits: int  # of the weights


class Metadata(NamedTuple):
    nodes: int  # of the whole graph, as ONNX Runtime handed it over
    subgraphs: list[dict[str, str]]

    def tensors(self) -> set[str]:
        """Those that enter or leave a subgraph."""
        keys = ("inDataNames", "outDataNames")
        lists = (each.get(key, "") for each in self.subgraphs for key in keys)
        return {name for names in lists for name in names.split(",") if name}


class Listed(NamedTuple):
    kind: str
    output: str  # the ONNX tensor, where the layer stores one


class Cycles(NamedTuple):
    network: int
    layers: dict[int, int]


def read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def parse_allowed_nodes(text: str) -> list[list[int]]:
    """The indices of each subgraph's nodes."""
    if not re.fullmatch(r"\s*\d[\d\s]*", text, re.ASCII):
        raise _unknown_format("allowedNode.txt", text)
    numbers, subgraphs = map(int, text.split()), []
    for _ in range(next(numbers)):
        count = next(numbers, None)
        subgraphs.append(list(islice(numbers, min(count or 0, len(text)))))
        if len(subgraphs[-1]) != count:
            raise _unknown_format("allowedNode.txt", text)
    if next(numbers, None) is not None:
        raise _unknown_format("allowedNode.txt", text)
    return [nodes for nodes in subgraphs if nodes]


def parse_metadata(text: str) -> Metadata:
    counts = re.findall(r"^numGraphNodes=(\d+)\s*$", text, re.M)
    if not counts:
        raise _unknown_format("onnxrtMetaData.txt", text)
    if len(set(counts)) > 1:  # the tools append to it
        raise Failed("onnxrtMetaData.txt tells of several graphs; compile into an empty folder")
    subgraphs: dict[str, dict[str, str]] = {}
    for number, key, value in re.findall(r"^(\d+):(\w+)=(.*?)\s*$", text, re.M):
        subgraphs.setdefault(number, {})[key] = value
    return Metadata(int(counts[0]), list(subgraphs.values()))


def parse_header(content: bytes, name: str) -> Header:
    if len(content) >= HEADER.size:
        version, device, _, width = HEADER.unpack_from(content)
        if re.fullmatch(r"20\d{6}", f"{version:x}") and width in (1, 2, 4):
            return Header(f"{version:x}", device & DEVICE_MASK, 8 * width)
    raise _unknown_format(name, content[: HEADER.size].hex(" ", -4))


def parse_layer_count(net_log: str) -> int:
    layers = re.search(r"Num of Layer Detected : *(\d+)", net_log)
    if not (layers and re.search(r"Total Giga Macs : *\d+\.\d+", net_log)):
        raise _unknown_format("TIDL's netLog.txt", net_log)
    return int(layers[1])


def listed_layers(net_log: Path) -> dict[int, Listed]:
    """A layer has a number, and so has its output. Only where they agree is there no doubt."""
    rows = NET_LOG_ROW.findall(read_text(net_log)) if net_log.exists() else []
    return {int(own): Listed(kind, output) for own, kind, output, data in rows if own == data}


def parse_diagnoses(text: str) -> dict[str, str]:
    """What graphvizInfo.txt says of each node, by name."""
    return {name: " ".join(diagnosis.split()) for name, diagnosis in DIAGNOSIS.findall(text)}


def parse_offloaded_nodes(printed: str) -> int | None:
    """Each release prints other lines, so this one may be absent."""
    found = SUMMARY.search(printed)
    return int(found[1] or found[2]) if found else None


def has_model_errors(printed: str) -> bool:
    return any(map(int, MODEL_CHECK.findall(printed)))


def parse_cycles(text: str) -> list[Cycles]:
    """The table that `debug_level: 1` prints for each subgraph. Empty without that."""
    tables = []
    for table in re.split("Network Cycles", text)[1:]:
        total = re.match(r" +(\d+)\s+Layer, *Layer Cycles,", table)
        rows = re.findall(r"^ *(\d+), *(\d+),", table, re.M)
        if not (total and rows):
            raise _unknown_format("TIDL's table of cycles", table)
        tables.append(Cycles(int(total[1]), {int(layer): int(cycles) for layer, cycles in rows}))
    return tables


def last_complaint(text: str) -> str | None:
    lines = (line.strip() for line in reversed(ANSI_ESCAPE.sub("", text).splitlines()))
    faults = (line for line in lines if COMPLAINT.search(line) and not ROUTINE.search(line))
    return next(faults, None)


def _unknown_format(what: str, text: str) -> Failed:
    return Failed(f"{what} has an unknown format: {text.strip()[:60]!r}")
