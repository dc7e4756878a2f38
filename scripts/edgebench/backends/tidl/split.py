"""How a network was split between the C7x and the CPU, whichever runtime ran it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from edgebench.api.run import Placement
from edgebench.backends.tidl import console, formats
from edgebench.backends.tidl.compiled import RECORDS, read_text
from edgebench.backends.tidl.device.session import CONSOLE, SETTINGS
from edgebench.errors import Failed
from edgebench.files import read_json

LONGEST_REASON = 120


@dataclass(frozen=True)
class Split:
    on_cpu: dict[str, str]  # each node's operator, by its name
    # Both are None if the MACs of any node are unknown.
    cpu_macs: dict[str, int] | None  # by precision
    total_macs: int | None

    def macs_by_precision(self, artifact: Path) -> dict[str, int]:
        precision = read_json(artifact / SETTINGS)["precision"]
        if not precision or self.cpu_macs is None or self.total_macs is None:
            return {}
        offloaded = self.total_macs - sum(self.cpu_macs.values())
        return dict(Counter({precision: offloaded}) + Counter(self.cpu_macs))

    def placement(self, traces: Path, artifact: Path) -> Placement:
        share = None
        if self.total_macs and self.cpu_macs is not None:
            share = 1 - sum(self.cpu_macs.values()) / self.total_macs
        listing = artifact / RECORDS / "graphvizInfo.txt"
        reasons = formats.parse_diagnoses(read_text(listing)) if listing.exists() else {}
        fallback = {
            name: ": ".join(filter(None, [operator, reasons.get(name, "")[:LONGEST_REASON]]))
            for name, operator in self.on_cpu.items()
        }
        told = _told(artifact, read_text(traces / CONSOLE), len(fallback))
        return Placement(accelerator="C7x", offload_share=share, fallback=fallback, told=told)


def _told(artifact: Path, printed: str, on_cpu: int) -> dict[str, str | int | float]:
    settings = read_json(artifact / SETTINGS)
    offloaded = sum(map(len, settings["subgraphs"]))
    if console.SUMMARY.search(printed):
        summary = console.parse_summary(printed)
        if summary.offloaded_nodes != offloaded:
            raise Failed(f"the board offloaded {summary.offloaded_nodes} nodes, not {offloaded}")
    told: dict[str, str | int | float] = {
        "Subgraphs": len(settings["subgraphs"]),
        "Offloaded nodes": offloaded,
        "Nodes on the CPU": on_cpu,
        "Network version": settings["network_version"],
    }
    logs = [formats.parse_net_log(read_text(f)) for f in (artifact / RECORDS).glob("*netLog.txt")]
    if len(logs) == len(settings["subgraphs"]):
        told["TIDL layers"] = sum(log.layers for log in logs)
    if "Network Cycles" in printed:
        told["C7x cycles"] = sum(table.network for table in console.parse_cycles(printed))
    return told
