"""An imported engine's layers: their nodes, and in which precision and where they ran."""

from collections import Counter
from dataclasses import replace

from edgebench.analysis.layers.network import Network
from edgebench.api.profile import Layer
from edgebench.api.run import Placement
from edgebench.backends.tensorrt.imports.evidence import Evidence
from edgebench.backends.tensorrt.imports.matching import match
from edgebench.backends.tensorrt.layers import multiplies
from edgebench.backends.tensorrt.readback import MOST_UNKNOWN
from edgebench.backends.tensorrt.tracing import as_layer, described


class Engine:
    def __init__(self, evidence: Evidence, network: Network | None) -> None:
        self._evidence, self._network = evidence, network
        settings, profile = evidence.settings, evidence.profile
        if profile:  # the console rounds a mean to two decimals, so the total tells more
            times = [(row.name, row.total_ms / profile.iterations) for row in profile.layers]
        else:
            times = [(layer.name, 0.0) for layer in evidence.information]
        timed, self.notes = described(
            times, evidence.information, evidence.placement, settings.may_use_dla
        )
        held: dict[str, list[str]] = {}
        if network and timed:
            held, notes = match([layer for layer, _ in timed], network)
            self.notes += notes
        self.layers = [as_layer(layer, ms, held.get(layer.name, ())) for layer, ms in timed]
        if settings.allowed == frozenset({"fp32"}):
            self.layers = [
                replace(each, precision=each.precision or "fp32") for each in self.layers
            ]

    def macs_by(self, trait: str) -> dict[str, int]:
        """By `precision` or `placement`. Empty if too many are unaccounted for."""
        if not self._network or None in self._network.macs.values():
            return {}
        first: dict[str, Layer] = {n: each for each in reversed(self.layers) for n in each.nodes}
        macs: Counter[str | None] = Counter()
        for name, count in self._network.macs.items():
            macs[getattr(first[name], trait) if name in first else None] += count or 0
        if macs[None] > MOST_UNKNOWN * macs.total():
            return {}
        return {key or "unknown": count for key, count in macs.items() if count}

    def products_by_precision(self) -> dict[str, int]:
        """How many convolutions and products, for when their MACs are not known."""
        products = filter(multiplies, self._evidence.information)
        return dict(Counter(layer.precision for layer in products if layer.precision))

    def placement(self) -> Placement | None:
        """None unless the DLA was asked for, or used."""
        console, logged = self._evidence.console, self._evidence.placement
        asked = console and (console.dla_core is not None or "--useDLA" in (console.command or ""))
        subgraphs = [layer for layer in self.layers if layer.placement == "DLA"]
        listed = logged.dla if logged else None
        if not (asked or subgraphs or listed):
            return None
        left = [
            each.name
            for each in self.layers
            if each.placement == "GPU" and not each.only_moves_data
        ]
        if logged and logged.gpu is not None:
            left = [entry.name for entry in logged.gpu if entry.kind not in ("SHUFFLE", "CONSTANT")]
        warned = {each.layer: each.reason for each in logged.fallbacks} if logged else {}
        macs, count = self.macs_by("placement"), len(listed or subgraphs)
        return Placement(
            accelerator="DLA",
            offload_share=macs.get("DLA", 0) / sum(macs.values()) if macs else None,
            fallback={name: warned.get(name, "") for name in left or warned},
            told={"Subgraphs": count} if count else {},
        )
