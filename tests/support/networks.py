"""Small ONNX networks, and images that they can really classify."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

SIDE = 16
COLOURS = ["0-red", "1-green", "2-blue"]
COLOUR_NET_MACS = 16 * 8 * 8 * 3 * 9 + 16 * 8 * 8 * 9 + 16 * 3


def model(nodes, inputs, outputs, weights=None, opset=17):
    """`inputs` and `outputs` map names to the shapes of float tensors."""

    def values(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    arrays = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", values(inputs), values(outputs), arrays)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def colour_net(seed=0, batch="N", last_op="Identity", opset=17):
    """Tells which of red, green and blue is strongest. Takes NCHW values from 0 to 1."""
    generator = np.random.default_rng(seed)

    def noise(*shape):
        return generator.normal(0, 0.01, shape).astype(np.float32)

    weights = {"w": noise(16, 3, 3, 3), "b": noise(16), "d": noise(16, 1, 3, 3), "f": noise(3, 16)}
    for colour in range(3):
        weights["w"][colour, colour] += 0.2
        weights["d"][colour] += 0.2
        weights["f"][colour, colour] += 1
    nodes = [
        helper.make_node("Conv", ["in/put:0", "w", "b"], ["c"], strides=[2, 2], pads=[1] * 4),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Conv", ["r", "d"], ["e"], group=16, pads=[1] * 4),
        helper.make_node("GlobalAveragePool", ["e"], ["p"]),
        helper.make_node("Flatten", ["p"], ["v"]),
        helper.make_node("Gemm", ["v", "f"], ["g"], transB=1),
        helper.make_node(last_op, ["g"], ["scores:0"]),
    ]
    shapes = {"in/put:0": [batch, 3, SIDE, SIDE]}, {"scores:0": [batch, 3]}
    return model(nodes, *shapes, weights, opset)


def save(network, path):
    onnx.save(network, path)
    return path


def colour_image(generator, colour, size=(20, 24)):
    pixels = generator.integers(0, 140, (*size, 3))
    pixels[..., colour] += generator.integers(40, 110)
    return Image.fromarray(pixels.astype(np.uint8))


def write_colour_folders(root, per_class, seed=0):
    generator = np.random.default_rng(seed)
    for colour, name in enumerate(COLOURS):
        (root / name).mkdir(parents=True)
        for number in range(per_class):
            colour_image(generator, colour).save(root / name / f"{name}-{number}.png")
    return root
