"""An imported engine's layers: their nodes, and in which precision and where they ran."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from edgebench.analysis.layers.network import Network
from edgebench.api.interface import Interface
from edgebench.api.profile import Layer
from edgebench.api.run import Placement
from edgebench.backends.tensorrt.imports.recording import Recording, Settings
from edgebench.backends.tensorrt.layers import (
    Node,
    as_layer,
    computes,
    described,
    held_by_name,
    is_subgraph,
    multiplies,
)
from edgebench.backends.tensorrt.logs.exports import EngineLayer
from edgebench.backends.tensorrt.readback import MOST_UNKNOWN
from edgebench.errors import Failed
from edgebench.graph.structure import reads

Held = dict[str, list[str]]  # the names of each layer's nodes


class Family(NamedTuple):
    plural: str
    operators: tuple[str, ...]
    named: str  # how exporters end the name of one


CONVOLUTIONS = Family(
    "convolutions", ("Conv", "ConvTranspose"), r"conv(olution(al)?|transpose|[123]d)?[_\d\]]*$"
)
PRODUCTS = Family("matrix products", ("Gemm", "MatMul"), r"(gemm|matmul|linear|fc)[_\d]*$")


class Found(NamedTuple):
    layer: str
    name: str  # the part of the layer's name that is the operator's


class Engine:
    def __init__(self, recording: Recording, network: Network | None) -> None:
        self._recording, self._network = recording, network
        settings, profile = recording.settings, recording.profile
        if profile:  # the console rounds a mean to two decimals, so the total tells more
            times = [(name, ms / profile.iterations) for name, ms in profile.layers]
        else:
            times = [(layer.name, 0.0) for layer in recording.information]
        timed, self.notes = described(
            times, recording.information, recording.placement, settings.may_use_dla
        )
        held: dict[str, list[str]] = {}
        if network and timed:
            held, notes = _match([layer for layer, _ in timed], network)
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
        products = filter(multiplies, self._recording.information)
        return dict(Counter(layer.precision for layer in products if layer.precision))

    def placement(self) -> Placement | None:
        """None unless the DLA was asked for, or used."""
        console, logged = self._recording.console, self._recording.placement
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
        warned = logged.fallbacks if logged else {}
        macs, count = self.macs_by("placement"), len(listed or subgraphs)
        return Placement(
            accelerator="DLA",
            offload_share=macs.get("DLA", 0) / sum(macs.values()) if macs else None,
            fallback={name: warned.get(name, "") for name in left or warned},
            told={"Subgraphs": count} if count else {},
        )


def batch_of(
    stated: int | None, settings: Settings, interface: Interface | None
) -> tuple[int | None, list[str]]:
    """The entry's, or else the log's, or else the model's; and notes for the report."""
    if stated and settings.batch and stated != settings.batch:
        raise Failed(f"`batch` is {stated}, but the log is of a run at batch {settings.batch}")
    batch, notes = stated or settings.batch, []
    if settings.ignored_batch:
        notes.append(
            f"--batch={settings.ignored_batch} has no effect on an ONNX model: the batch that ran "
            "is the one in the model's file."
        )
    if not batch and interface:
        batch = interface["batch"]
        notes.append(f"Neither the entry nor the log tells the batch; the model's is {batch}.")
    return batch, notes


def require_same_inputs(settings: Settings, interface: Interface) -> None:
    """At another size, the model's MACs are not the log's. The layout does not matter."""
    ours = [each["shape"] for each in interface["inputs"].values()]
    if len(ours) != len(settings.shapes) or not settings.batch:
        return
    if _sizes(ours) != _sizes(settings.shapes):
        raise Failed(
            f"the log's inputs are {_text(settings.shapes)}, but the model's are {_text(ours)}; "
            "give the model the log's `size` or `shapes`"
        )


def rescale(network: Network, own_batch: int, batch: int) -> None:
    """MACs and activations grow with the batch, and weights do not."""
    network.macs = {name: macs and macs * batch // own_batch for name, macs in network.macs.items()}
    weights = {tensor.name for tensor in network.graph.initializer}
    for name, tensor in network.tensors.items():
        if name not in weights and tensor.is_static:
            size = math.prod(length or 0 for length in tensor.shape)
            network.tensors[name] = tensor._replace(shape=[size * batch // own_batch])


def _sizes(shapes: Any) -> list[int]:
    return sorted(math.prod(shape[1:]) for shape in shapes)


def _text(shapes: Any) -> str:
    return " and ".join("x".join(map(str, shape)) for shape in shapes)


def _match(layers: Sequence[EngineLayer], network: Network) -> tuple[Held, list[str]]:
    """Which of the model's nodes each layer stands for, and the notes that say how.

    A log often comes from another export of the network, whose nodes have other names.
    """
    nodes = [
        Node(name, network.macs[name], tuple(filter(None, map(network.makers.get, reads(node)))))
        for name, node in network.nodes.items()
    ]
    held = held_by_name(nodes, layers)
    named = {name for names in held.values() for name in names}
    family = CONVOLUTIONS if _members(network, CONVOLUTIONS) else PRODUCTS
    ours, theirs = _members(network, family), _found(layers, family)
    # Exporters count alike, so a few names such as Conv_0 may agree by chance.
    if named and (named.issuperset(ours) or all(each.layer in held for each in theirs)):
        return held, ["Layers were matched to the model's nodes by name."]
    if not ours or len(ours) != len(theirs):
        return {}, [
            "Layers have no MACs: their names are not the model's, and they show "
            f"{len(theirs)} {family.plural} where the model has {len(ours)}."
        ]
    return _by_order(layers, network)


def _by_order(layers: Sequence[EngineLayer], network: Network) -> tuple[Held, list[str]]:
    held: Held = {}
    notes = []
    for family in (CONVOLUTIONS, PRODUCTS):
        ours, theirs = _members(network, family), _found(layers, family)
        if not ours or len(ours) != len(theirs):
            continue
        order = "in which they ran; on parallel branches, that may swap them"
        if numbered := _by_number(theirs):
            theirs, order = numbered, "of the numbers in their names"
        for found, name in zip(theirs, ours, strict=True):
            held.setdefault(found.layer, []).append(name)
        notes.append(
            f"The log's names are not the model's, so its {family.plural} ({len(ours)} in both) "
            f"were matched by the order {order}."
        )
    return held, notes


def _by_number(found: list[Found]) -> list[Found] | None:
    """TensorRT interleaves branches, but exporters number nodes in the order of the graph."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", each.name) for each in found]
    numbers = {int(part[2]): each for part, each in zip(parts, found, strict=True) if part}
    if len(numbers) < len(found) or len({(part[1], part[3]) for part in parts if part}) > 1:
        return None
    return [numbers[number] for number in sorted(numbers)]


def _members(network: Network, family: Family) -> list[str]:
    return [name for name, node in network.nodes.items() if node.op_type in family.operators]


def _found(layers: Sequence[EngineLayer], family: Family) -> list[Found]:
    """` || ` joins operators that run side by side, and ` + ` what is fused into each."""
    found = []
    for layer in layers:
        if computes(layer) and not is_subgraph(layer):
            for branch in re.sub(r"_myl\d+_\d+$", "", layer.name).split(" || "):
                names = [n for n in branch.split(" + ") if re.search(family.named, n, re.I)]
                found += [Found(layer.name, name) for name in names[:1]]
    return found
