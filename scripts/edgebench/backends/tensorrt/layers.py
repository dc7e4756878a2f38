"""Which of an engine's layers holds each node of the graph, and from that a profile's rows.

TensorRT joins the names of the nodes that it fuses. A subgraph, for the DLA or for its own GPU
compiler, is named after just its first and its last.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from edgebench.api.profile import Layer
from edgebench.backends.tensorrt.device import files
from edgebench.backends.tensorrt.logs.exports import EngineLayer
from edgebench.backends.tensorrt.logs.placement import LoggedPlacement
from edgebench.files import read_json, write_json

JOINTS = r"( \+ | \|\| |, ?|PWN\(|\)|\{ForeignNode\[|\.\.\.|\]\}|[{}])"
SUBGRAPH = re.compile(r"\{ForeignNode\[(.+?)\.\.\.(.+)\]\}")
PRODUCT = re.compile("conv|correlation|gemm|matrix|fullyconnected", re.I)
COPIES = ("Reformat", "NoOp", "Constant")

Times = list[tuple[EngineLayer, float]]  # in the order in which they ran, each with its ms

# Without layer information, only its name tells a copy.
COPY = re.compile(r".* ((in|out)put reformatter \d+|copy|(to|from) nvm|finish)")
HANDOVER = re.compile(r".* (to|from) nvm")
GENERATED = re.compile(r"(.+)_myl\d+_\d+")  # a kernel of TensorRT's own GPU compiler
DLA_WAITS = (
    "This version times only the start of a DLA subgraph, and waits for it in the copies that "
    "follow, so the subgraph's row includes those."
)


@dataclass(frozen=True)
class Node:
    """In nodes.json: what must be known of the graph that an engine was built from."""

    name: str
    macs: int | None
    follows: tuple[str, ...] = ()  # the nodes whose outputs it reads
    computes: bool = True  # a reshape does not, nor a cast of an input or an output
    misfit: str | None = None  # why it will not fit the DLA
    unscaled: bool = False  # the calibration cache leaves it in float
    tensors: tuple[str, ...] = ()  # those that it reads and writes, weights aside
    is_one_layer: bool = True  # the parser puts no tensors of its own around its products


def write_nodes(artifact: Path, nodes: list[Node]) -> None:
    write_json(artifact / files.NODES, [asdict(node) for node in nodes])


def read_nodes(artifact: Path) -> list[Node]:
    stored = read_json(artifact / files.NODES)
    lists = ("follows", "tensors")
    return [Node(**each | {name: tuple(each[name]) for name in lists}) for each in stored]


class LayerMap:
    def __init__(
        self,
        nodes: Sequence[Node],
        layers: Iterable[EngineLayer],
        listed: Iterable[EngineLayer] = (),
    ) -> None:
        """`listed` has the log's layers, which may tell the device of a node inside a subgraph."""
        self._earlier = {node.name: node.follows for node in nodes}
        self._later: dict[str, list[str]] = {node.name: [] for node in nodes}
        for node in nodes:
            for name in node.follows:
                self._later[name].append(node.name)
        self._layers_of: dict[str, list[EngineLayer]] = {node.name: [] for node in nodes}
        # These may hold more than they tell, though none of the nodes that are with them here.
        self._opaque: list[tuple[EngineLayer, set[str]]] = []
        self._devices = {name: each.device for each in listed for name in self.named_in(each.name)}
        for layer in filter(computes, layers):
            held = {
                *self.named_in(layer.name),
                *filter(self._layers_of.__contains__, layer.onnx_nodes),
            }
            outside: set[str] = set()
            if ends := SUBGRAPH.fullmatch(layer.name):
                # A path that left a subgraph could not come back, so all on the way are inside.
                first, last = map(self.named_in, ends.groups())
                held |= _reached(first, self._later) & _reached(last, self._earlier)
                outside = (_reached(first, self._earlier) | _reached(last, self._later)) - held
            if ends or (not held and (is_subgraph(layer) or multiplies(layer))):
                self._opaque.append((layer, outside))
            for name in held:
                self._layers_of[name].append(layer)

    def known(self, node: Node) -> list[EngineLayer]:
        """The layers that certainly have a part of it."""
        return self._layers_of[node.name]

    def possible(self, node: Node) -> list[EngineLayer]:
        """One of these does its multiplications."""
        if known := self.known(node):
            return [*filter(multiplies, known)] or known
        device = self._devices.get(node.name)
        return [
            layer
            for layer, outside in self._opaque
            if node.name not in outside and device in (None, layer.device)
        ]

    def named_in(self, text: str) -> list[str]:
        """A node's own name may hold what joins names, so the longest run of pieces counts."""
        pieces, names, start = re.split(JOINTS, text), [], 0
        longest = max(map(len, self._layers_of), default=0)
        while start < len(pieces):
            run, found, after = "", None, start + 2
            for end in range(start, len(pieces)):
                run += pieces[end]
                if len(run) > longest:
                    break
                if end % 2 == 0 and run in self._layers_of:
                    found, after = run, end + 2
            names += [found] if found else []
            start = after
        return names


def computes(layer: EngineLayer) -> bool:
    """A copy is named after the layer that it serves."""
    return layer.kind not in COPIES and not layer.name.startswith("Reformatting CopyNode")


def multiplies(layer: EngineLayer) -> bool:
    return bool(PRODUCT.search(layer.kind or ""))


def is_subgraph(layer: EngineLayer) -> bool:
    return layer.name.startswith("{") or layer.kind in ("DLA", "Myelin")


def _reached(starts: Iterable[str], links: Mapping[str, Sequence[str]]) -> set[str]:
    reached, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += links[name]
    return reached


def described(
    times: Iterable[tuple[str, float]],
    information: Iterable[EngineLayer],
    logged: LoggedPlacement | None,
    may_use_dla: bool,
) -> tuple[Times, list[str]]:
    """Each timed layer with all that is known of it, and notes for the report."""
    times, told = list(times), {layer.name: layer for layer in information}
    hands_over = any(HANDOVER.fullmatch(name) for name, _ in times)
    devices = {layer.name: layer.device for layer in logged.layers()} if logged else {}

    def describe(name: str) -> EngineLayer:
        layer = told.get(name, EngineLayer(name))
        if not layer.kind and COPY.fullmatch(name):
            layer = replace(layer, kind="Reformat")
        if generated := GENERATED.fullmatch(name):
            layer = replace(layer, onnx_nodes=layer.onnx_nodes or tuple(generated[1].split("+")))
        device: str | None = "gpu"
        if may_use_dla and computes(layer) and is_subgraph(layer):
            device = "dla" if hands_over else None
        return replace(layer, device=layer.device or devices.get(name, device))

    layers = [(describe(name), ms) for name, ms in times]
    return (_with_waits(layers), [DLA_WAITS]) if hands_over else (layers, [])


def held_by_name(nodes: Sequence[Node], layers: Iterable[EngineLayer]) -> dict[str, list[str]]:
    """The names of each layer's nodes, for the layers that have any."""
    layer_map = LayerMap(nodes, layers)
    naming = {layer for node in nodes for layer in layer_map.known(node)}
    held: dict[str, list[str]] = {}
    for node in nodes:
        found = layer_map.possible(node) if node.macs else layer_map.known(node)
        # A subgraph's name leaves out its side branches. With only one, there is no doubt.
        if layer_map.known(node) or (len(found) == 1 and found[0] in naming):
            for layer in found:
                held.setdefault(layer.name, []).append(node.name)
    return held


def as_layer(layer: EngineLayer, ms: float, nodes: Iterable[str]) -> Layer:
    """TensorRT tells the type at a subgraph's edge, which says little of one on the GPU."""
    nodes, moves = tuple(nodes), not computes(layer)
    is_opaque = is_subgraph(layer) and not moves and layer.device != "dla"
    return Layer(
        name=layer.name,
        time_ms=ms,
        nodes=nodes,
        op=None if nodes or moves else layer.kind,
        precision=None if is_opaque else layer.precision,
        placement=layer.device and layer.device.upper(),
        only_moves_data=moves,
    )


def _with_waits(layers: Times) -> Times:
    joined: Times = []
    for layer, ms in layers:
        if joined and joined[-1][0].device == "dla" and not computes(layer):
            joined[-1] = joined[-1][0], joined[-1][1] + ms
        else:
            joined.append((layer, ms))
    return joined
