"""In which precision and where each node runs, from the records of the engine's build."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from edgebench.api.manifest import read_manifest
from edgebench.api.run import Placement
from edgebench.backends.tensorrt.device import files
from edgebench.backends.tensorrt.layers import LayerMap, Node, computes, is_subgraph, read_nodes
from edgebench.backends.tensorrt.logs.exports import EngineLayer, read_layers
from edgebench.backends.tensorrt.logs.placement import read_missing_scales, read_placement
from edgebench.errors import Failed

Trait = Callable[[Node, EngineLayer], str | None]
UNKNOWN = "unknown"
MOST_UNKNOWN = 0.01  # of the MACs; a share is then too low by at most this


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    """Empty before 8.2. The log's `Precision:` line tells only what was allowed."""
    if not (artifact / files.LAYERS).exists():
        return {}
    nodes = read_nodes(artifact)
    layers = read_layers(artifact / files.LAYERS)
    if not any(layer.device == "dla" for layer in layers):
        return _tally(nodes, LayerMap(nodes, layers), lambda node, layer: _on_gpu(layer))
    layer_map = LayerMap(nodes, layers, read_placement(artifact / files.LOG).layers())
    return _tally(nodes, layer_map, _precisions(nodes, layer_map, artifact / files.LOG))


def placement(traces: Path, artifact: Path) -> Placement:
    if "dla_core" in read_manifest(artifact)["options"]:
        return dla_placement(artifact)
    # An engine has no way back to the CPU.
    return Placement(accelerator="GPU", offload_share=1.0, fallback={}, told={})


def dla_placement(artifact: Path) -> Placement:
    nodes, logged = read_nodes(artifact), read_placement(artifact / files.LOG)
    listed, exported = logged.layers(), artifact / files.LAYERS
    layers = read_layers(exported) if exported.exists() else listed
    if not (layers and all(layer.device for layer in layers)):
        raise Failed("trtexec did not tell which layers run on the DLA")
    layer_map = LayerMap(nodes, layers, listed)
    warned = {
        name: why for layer, why in logged.fallbacks.items() for name in layer_map.named_in(layer)
    }
    fallback = {
        node.name: node.misfit or warned.get(node.name, "")
        for node in nodes
        if node.computes and _has_left(layer_map.known(node), node.name in warned)
    }
    # Work that no node can be blamed for has left all the same.
    for layer in layers:
        if layer.device == "gpu" and is_subgraph(layer) and not layer_map.named_in(layer.name):
            fallback[layer.name] = ""
    macs = _tally(nodes, layer_map, lambda node, layer: layer.device)
    return Placement(
        accelerator="DLA",
        offload_share=macs.get("dla", 0) / sum(macs.values()) if macs else None,
        fallback=fallback,
        told={"Subgraphs": sum(layer.device == "dla" and computes(layer) for layer in layers)},
    )


def _has_left(layers: list[EngineLayer], is_warned_of: bool) -> bool:
    """A warning may be about a constant or a reshape that was given the node's name."""
    return any(layer.device == "gpu" for layer in layers) if layers else is_warned_of


def _on_gpu(layer: EngineLayer) -> str | None:
    return None if is_subgraph(layer) else layer.precision


def _precisions(nodes: list[Node], layer_map: LayerMap, log: Path) -> Trait:
    """The DLA has FP16 and INT8, and a subgraph on it tells only the type at its edge."""
    missing = read_missing_scales(log)
    unscaled = {node for node in nodes if node.unscaled or missing.intersection(node.tensors)}
    mixed = {layer for node in unscaled for layer in layer_map.known(node)}
    parsers_own = missing.difference(*(node.tensors for node in nodes))

    def precision(node: Node, layer: EngineLayer) -> str | None:
        if layer.device != "dla":
            return _on_gpu(layer)
        if node in unscaled or (layer.precision == "fp16" and layer not in mixed):
            return "fp16"
        is_in_doubt = parsers_own and not node.is_one_layer
        return "int8" if layer.precision == "int8" and not is_in_doubt else None

    return precision


def _tally(nodes: list[Node], layer_map: LayerMap, trait: Trait) -> dict[str, int]:
    """MACs by that trait of the layer that does them. Empty if too many are unaccounted for."""
    macs: Counter[str] = Counter()
    for node in nodes:
        if node.macs is None:
            return {}
        traits = {trait(node, layer) for layer in layer_map.possible(node)}
        macs[(traits.pop() if len(traits) == 1 else None) or UNKNOWN] += node.macs
    return {} if macs[UNKNOWN] > MOST_UNKNOWN * macs.total() else dict(+macs)
