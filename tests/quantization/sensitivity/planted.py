"""Networks with one layer that eight bits ruin, and which compute as they would without it."""

import numpy as np
from onnx.helper import make_node

from support import networks
from support.onnx_files import noise

LAYERS, WIDTH, OUTLIER = 4, 8, 1000


def outlier_net(planted, kind="activation", side=8, outlier=OUTLIER):
    """`planted` is the layer's number. The next layer divides a huge channel back; huge weights
    multiply a channel that is always 0."""
    weights = {"f": noise(3, WIDTH)}
    nodes, tensor = [], "x"
    for n in range(LAYERS):
        weights[f"w{n}"] = noise(WIDTH, WIDTH if n else 3, 3, 3, seed=n)
        weights[f"b{n}"] = np.full(WIDTH, 0.1, np.float32)
        nodes += [
            make_node("Conv", [tensor, f"w{n}", f"b{n}"], [f"c{n}"], f"conv{n}", pads=[1] * 4),
            make_node("Relu", [f"c{n}"], [tensor := f"r{n}"], f"relu{n}"),
        ]
        if n == 1:
            nodes.append(
                make_node("MaxPool", [tensor], [tensor := "m"], "pool", kernel_shape=[2, 2])
            )
    nodes += [
        make_node("GlobalAveragePool", [tensor], ["p"], "mean"),
        make_node("Flatten", ["p"], ["v"], "flatten"),
        make_node("Gemm", ["v", "f"], ["y"], "dense", transB=1),
    ]
    if kind == "activation":
        weights[f"w{planted}"][0] = abs(weights[f"w{planted}"][0]) * outlier
        weights[f"w{planted + 1}"][:, 0] /= outlier * 5
    else:
        weights[f"b{planted - 1}"][0] = -10
        weights[f"w{planted}"][:, 0, 0, 0] = outlier / 10
    return networks.model(nodes, {"x": [1, 3, side, side]}, {"y": [1, 3]}, weights)


PLANTED = {
    "first": ("conv0", lambda: outlier_net(0)),
    "pooled": ("conv1", lambda: outlier_net(1)),
    "weights": ("conv2", lambda: outlier_net(2, "weights")),
}
