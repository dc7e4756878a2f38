"""A small network with the fusions that compilers make."""

from onnx.helper import make_node

from edgebench.analysis.layers.network import Network
from support import networks
from support.onnx_files import noise


def convolution(name, source, **attributes):
    return make_node("Conv", [source, f"{name}.w"], [f"{name}.y"], name, **attributes)


def block_net():
    """A residual block whose sum has a product on both sides, then twins with a gate."""
    nodes = [
        convolution("stem", "x", pads=[1] * 4),
        make_node("Relu", ["stem.y"], ["a"], "stem_relu"),
        convolution("shortcut", "a"),
        convolution("main", "a", pads=[1] * 4),
        make_node("Add", ["shortcut.y", "main.y"], ["b"], "sum"),
        make_node("Relu", ["b"], ["c"], "sum_relu"),
        convolution("left", "c"),
        convolution("right", "c"),
        make_node("Sigmoid", ["left.y"], ["d"], "gate"),
        make_node("Mul", ["left.y", "d"], ["e"], "gated"),
        make_node("Concat", ["e", "right.y"], ["f"], "join", axis=1),
        convolution("depthwise", "f", group=32, pads=[1] * 4),
        make_node("GlobalAveragePool", ["depthwise.y"], ["g"], "pool"),
        make_node("Flatten", ["g"], ["h"], "flat"),
        make_node("Gemm", ["h", "dense.w"], ["y"], "dense", transB=1),
    ]
    shapes = {"stem": (16, 3, 3, 3), "main": (16, 16, 3, 3), "depthwise": (32, 1, 3, 3)}
    shapes |= dict.fromkeys(("shortcut", "left", "right"), (16, 16, 1, 1)) | {"dense": (5, 32)}
    weights = {f"{name}.w": noise(*shapes[name], seed=n) for n, name in enumerate(shapes)}
    return networks.model(nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 5]}, weights)


def check_block(variant, precision):
    """What any backend must tell of a variant from support.apart. Returns its profile."""
    network = Network(variant.folder / "simplified.onnx")
    assert variant.found["macs"] == {precision: sum(network.macs.values())}
    assert variant.found["idle_load"] < 0.2
    profile = variant.profile(network)
    products = {
        node: layer for layer in profile.layers for node in layer.nodes if network.macs[node]
    }
    assert len(set(products.values())) == len(products) == 7
    assert {layer.precision for layer in products.values()} == {precision}
    assert products["stem"].nodes == ("stem", "stem_relu")
    assert any({"sum", "sum_relu"} <= set(products[each].nodes) for each in ("main", "shortcut"))
    assert products["left"].nodes == ("left", "gate", "gated")
    added = [layer for layer in profile.layers if layer.only_moves_data]
    assert not any(layer.nodes for layer in added)
    assert 0 < sum(layer.time_ms for layer in profile.layers) < profile.run_ms
    return profile
