"""From the times of an engine's layers to rows that name the graph's nodes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from edgebench.api.profile import Layer
from edgebench.backends.tensorrt.layers import Holders, computes, is_subgraph
from edgebench.backends.tensorrt.logs.exports import Layer as EngineLayer
from edgebench.backends.tensorrt.logs.placement import Placement
from edgebench.backends.tensorrt.nodes import Node

Times = list[tuple[EngineLayer, float]]  # in the order in which they ran, each with its ms

# Without layer information, only its name tells a copy.
COPY = re.compile(r".* ((in|out)put reformatter \d+|copy|(to|from) nvm|finish)")
HANDOVER = re.compile(r".* (to|from) nvm")
GENERATED = re.compile(r"(.+)_myl\d+_\d+")  # a kernel of TensorRT's own GPU compiler
DLA_WAITS = (
    "This version times only the start of a DLA subgraph, and waits for it in the copies that "
    "follow, so the subgraph's row includes those."
)


def described(
    times: Iterable[tuple[str, float]],
    information: Iterable[EngineLayer],
    logged: Placement | None,
    may_use_dla: bool,
) -> tuple[Times, list[str]]:
    """Each timed layer with all that is known of it, and notes for the report."""
    times, told = list(times), {layer.name: layer for layer in information}
    hands_over = any(HANDOVER.fullmatch(name) for name, _ in times)
    listed = {"dla": logged.dla or (), "gpu": logged.gpu or ()} if logged else {}
    devices = {entry.name: device for device in listed for entry in listed[device]}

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
    holders = Holders(nodes, layers)
    naming = {layer for node in nodes for layer in holders.known(node)}
    held: dict[str, list[str]] = {}
    for node in nodes:
        found = holders.possible(node) if node.macs else holders.known(node)
        # A subgraph's name leaves out its side branches. With only one, there is no doubt.
        if holders.known(node) or (len(found) == 1 and found[0] in naming):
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
