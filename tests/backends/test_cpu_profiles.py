"""ONNX Runtime's and LiteRT's own profilers, on networks that they fuse and rename."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from edgebench.analysis.layers.layers_csv import UNATTRIBUTED, tabulate
from edgebench.analysis.layers.network import Network
from support import networks, onnx_cases, onnx_files
from support.apart import run_apart
from support.block import block_net, convolution
from support.onnx_files import noise


def planted_net():
    """The second of four convolutions has 625 times the work of each other."""
    sides = {"first": 1, "slow": 25, "third": 1, "fourth": 1}
    nodes, source = [], "x"
    for name, side in sides.items():
        nodes.append(convolution(name, source, pads=[side // 2] * 4))
        nodes.append(make_node("Relu", [f"{name}.y"], [source := f"{name}.r"], f"{name}_relu"))
    weights = {f"{name}.w": noise(32, 32, side, side) for name, side in sides.items()}
    return networks.model(nodes, {"x": [1, 32, 32, 32]}, {source: [1, 32, 32, 32]}, weights)


NETWORKS = {"block": block_net, "planted": planted_net, "text": onnx_files.text_net}
PRECISIONS = ("fp32", "fp16", "int8")
SETTINGS = {"text": {"shapes": {"ids": [2, 6]}}}


class Profiles:
    def __init__(self, backend, root):
        self.backend, self._root = backend, root
        for name, build in NETWORKS.items():
            file = networks.save(build(), root / f"{name}.onnx")
            onnx_cases.run_shared_stages(file, root / name, **SETTINGS.get(name, {}))
        self._variants = run_apart(
            backend, [(root / name, each) for name in NETWORKS for each in PRECISIONS]
        )

    def network(self, name):
        return Network(self._root / name / "simplified.onnx")

    def read(self, name, precision, network=None):
        return self._variants[name, precision].profile(network or self.network(name))


@pytest.fixture(scope="module")
def profiles(request, tmp_path_factory):
    return Profiles(request.param, tmp_path_factory.mktemp(request.param))


def layer_with(profile, node):
    (layer,) = (layer for layer in profile.layers if node in layer.nodes)
    return layer


# One test for each backend, so that parallel workers do not each build everything.
@pytest.mark.parametrize("profiles", ["onnxruntime", "litert"], indirect=True)
def test_layers_are_traced_to_their_nodes(profiles, subtests, tmp_path):
    for precision in PRECISIONS:
        for check in (check_products, check_fusions, check_planted):
            with subtests.test(check=check.__name__, precision=precision):
                check(profiles, precision)
    check_added_layers(profiles)
    if profiles.backend == "litert":
        check_without_names(profiles, tmp_path)


def check_products(profiles, precision):
    """Each is in one layer, and no layer has two."""
    for name in NETWORKS:
        macs, layers = profiles.network(name).macs, profiles.read(name, precision).layers
        found = [[node for node in layer.nodes if macs[node]] for layer in layers]
        assert sorted(filter(None, found)) == sorted([node] for node in macs if macs[node])


def check_fusions(profiles, precision):
    profile = profiles.read("block", precision)
    stem = layer_with(profile, "stem")
    assert (stem.nodes, stem.placement) == (("stem", "stem_relu"), "CPU")
    assert stem.precision in {"fp16": ("fp16", "fp32")}.get(precision, (precision,))
    assert layer_with(profile, "sum_relu") == layer_with(profile, "sum")
    for node in ("left", "right", "join", "pool"):
        assert layer_with(profile, node).nodes == (node,)


def check_planted(profiles, precision):
    table = tabulate(profiles.read("planted", precision), profiles.network("planted"), [])
    first = next(row for row in table["rows"] if row["layer"] != UNATTRIBUTED)
    assert (first["nodes"], first["macs"]) == (["slow", "slow_relu"], 32**4 * 625)
    assert table["attributed_macs"] == 1
    assert table["layers_ms"] < table["run_ms"]  # whose clock runs around theirs


def check_added_layers(profiles):
    added = [layer for layer in profiles.read("block", "int8").layers if layer.only_moves_data]
    kinds = {layer.op.upper().removesuffix("LINEAR") for layer in added}
    assert kinds >= {"QUANTIZE", "DEQUANTIZE", "TRANSPOSE"}
    assert all(layer.nodes == () for layer in added)


def check_without_names(profiles, folder):
    """As when Keras gives both files."""
    named = profiles.network("block")
    model = onnx.helper.make_model(named.graph)
    graph, generator = model.graph, np.random.default_rng(0)
    new = {name: str(generator.integers(10**9)) for name in [*named.nodes, *named.tensors]}
    for each in [*graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info]:
        each.name = new[each.name]
    for node in graph.node:
        node.input[:], node.output[:] = map(new.get, node.input), map(new.get, node.output)
    model.opset_import[0].version = 17
    renamed = profiles.read("block", "fp32", Network(networks.save(model, folder / "new.onnx")))
    for node in ("stem", "shortcut", "main", "sum_relu", "depthwise", "dense"):
        expected = layer_with(profiles.read("block", "fp32"), node)
        assert layer_with(renamed, new[node]).name == expected.name
