"""The MAC counter, against loops that multiply one pair at a time, and published figures."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from edgebench.graph.macs import macs_of, write_operations
from edgebench.graph.tensors import Tensor, activations_of
from edgebench.sources.darknet.export import to_onnx
from edgebench.sources.darknet.network import Network
from edgebench.sources.darknet.weights import Weights
from support import networks

ORT = "com.microsoft"


@pytest.fixture(params=range(25))
def draw(request):
    """Gives whole numbers from `least` to `most`: one, or a list of `count`."""
    generator = np.random.default_rng(request.param)
    return lambda least, most, count=None: generator.integers(least, most + 1, count).tolist()


def single(op, shapes, **attributes):
    """A shape of None leaves that input out."""
    names = ["" if shape is None else f"x{number}" for number, shape in enumerate(shapes)]
    inputs = {name: shape for name, shape in zip(names, shapes, strict=True) if name}
    node = helper.make_node(op, names, ["y"], **attributes)
    network = networks.model([node], inputs, {"y": None}, opset=23)
    network.opset_import.append(helper.make_opsetid(ORT, 1))
    return network


def counted(op, *shapes, **attributes):
    network = single(op, shapes, **attributes)
    return macs_of(network.graph.node[0], activations_of(network))


def steps(*lengths):
    return sum(1 for _ in product(*map(range, lengths)))


def sum_over_ones(op, *shapes, **attributes):
    """Each product of ones adds 1 to some output."""
    ones = {f"x{number}": np.ones(shape, np.float32) for number, shape in enumerate(shapes)}
    return ReferenceEvaluator(single(op, shapes, **attributes)).run(None, ones)[0].sum()


def test_convolution(draw):
    rank, (batch, group, inputs, outputs) = draw(1, 3), draw(1, 3, 4)
    kernel, strides, dilations = draw(1, 2, rank), draw(1, 3, rank), draw(1, 2, rank)
    size, pads = draw(3, 5, rank), draw(0, 1, 2 * rank)
    corners = [
        range(-pads[a], size[a] + pads[rank + a] - dilations[a] * (kernel[a] - 1), strides[a])
        for a in range(rank)
    ]
    loop = sum(steps(batch, group, outputs, inputs, *kernel) for _ in product(*corners))
    shapes = [batch, group * inputs, *size], [group * outputs, inputs, *kernel]
    window = {"strides": strides, "dilations": dilations, "pads": pads}
    assert counted("Conv", *shapes, group=group, **window) == loop


def test_transposed_convolution_multiplies_no_inserted_zeros(draw):
    rank, (batch, group, inputs, outputs) = draw(1, 2), draw(1, 3, 4)
    size, kernel, strides = draw(1, 4, rank), draw(1, 3, rank), draw(1, 3, rank)
    loop = sum(steps(group, inputs, outputs, *kernel) for _ in np.ndindex(batch, *size))
    shapes = [batch, group * inputs, *size], [group * inputs, outputs, *kernel]
    assert counted("ConvTranspose", *shapes, group=group, strides=strides) == loop


def test_gemm(draw):
    (m, k, n), (flip_a, flip_b) = draw(1, 6, 3), draw(0, 1, 2)
    shapes = [k, m] if flip_a else [m, k], [n, k] if flip_b else [k, n]
    assert counted("Gemm", *shapes, [n], transA=flip_a, transB=flip_b) == steps(m, k, n)


def test_matmul_with_vectors_batches_and_broadcasting(draw):
    (m, k, n), batch = draw(1, 5, 3), draw(2, 3, 3)

    def operand(matrix):
        broadcast = [length if draw(0, 2) else 1 for length in batch[draw(0, 3) :]]
        return [*broadcast, *matrix] if draw(0, 4) else [k]

    shapes = operand([m, k]), operand([k, n])
    assert counted("MatMul", *shapes) == sum_over_ones("MatMul", *shapes)


@pytest.mark.parametrize(
    "equation", ["ik,kj", "bhid, bhjd -> bhij", "...ik,...kj->...ij", "i...k,k->...i", "ij,ij->"]
)
def test_einsum(draw, equation):
    lengths = {letter: [draw(1, 4)] for letter in "bhijkd"}
    terms = equation.replace(" ", "").replace("...", ".").split("->")[0].split(",")
    hidden = [{".": [3, 1]}, {".": [draw(1, 3)]}]
    shapes = [
        [length for label in term for length in (lengths | dots)[label]]
        for term, dots in zip(terms, hidden, strict=True)
    ]
    expected = np.einsum(equation, *map(np.ones, shapes)).sum()
    assert counted("Einsum", *shapes, equation=equation) == expected


def attention_loop(batch, heads, queries, keys, size, value_size):
    scores = steps(batch, heads, queries, keys, size)
    return scores + steps(batch, heads, queries, value_size, keys)


def test_attention_in_both_layouts_with_shared_heads_and_a_past(draw):
    batch, groups, sharing, queries, keys, past, size, value_size = draw(1, 3, 8)
    heads = groups * sharing
    apart = [[batch, heads, queries, size], *([batch, groups, keys, d] for d in (size, value_size))]
    joined = [[batch, length, count * width] for _, count, length, width in apart]
    cache = [[batch, groups, past, width] for width in (size, value_size)]
    loop = attention_loop(batch, heads, queries, keys, size, value_size)
    assert counted("Attention", *apart, is_causal=1) == loop
    assert counted("Attention", *joined, q_num_heads=heads, kv_num_heads=groups) == loop
    with_past = attention_loop(batch, heads, queries, past + keys, size, value_size)
    assert counted("Attention", *apart, None, *cache) == with_past


def test_onnx_runtimes_attention_with_projections(draw):
    batch, heads, length, past, width, size, value_size = draw(1, 3, 7)
    fused, x = {"domain": ORT, "num_heads": heads}, [batch, length, width]
    sizes = [heads * size, heads * size, heads * value_size]
    loop = steps(*x, sum(sizes)) + attention_loop(batch, heads, length, length, size, value_size)
    assert counted("Attention", x, [width, sum(sizes)], qkv_hidden_sizes=sizes, **fused) == loop
    weights, cache = [width, 3 * heads * size], [2, batch, heads, past, size]
    loop = steps(*x, weights[1]) + attention_loop(batch, heads, length, past + length, size, size)
    assert counted("Attention", x, weights, None, None, cache, **fused) == loop
    assert counted("QAttention", x, weights, *[None] * 6, cache, **fused) == loop


def test_onnx_runtimes_attention_however_it_is_packed(draw):
    batch, groups, sharing, queries, keys, size = draw(1, 3, 6)
    heads = groups * sharing
    fused, query = {"domain": ORT, "num_heads": heads}, [batch, queries, heads * size]
    cross, own = (attention_loop(batch, heads, queries, n, size, size) for n in (keys, queries))
    for others in (
        [[batch, keys, heads * size]] * 2,
        [[batch, heads, keys, size]] * 2,
        [[batch, keys, heads, 2, size]],
    ):
        assert counted("MultiHeadAttention", query, *others, **fused) == cross
    assert counted("MultiHeadAttention", [batch, queries, heads, 3, size], **fused) == own
    fused["kv_num_heads"], shared = groups, [batch, queries, groups * size]
    assert counted("GroupQueryAttention", query, shared, shared, **fused) == own
    packed = [batch, queries, (heads + 2 * groups) * size]
    assert counted("GroupQueryAttention", packed, **fused) == own


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(draw, op, gates):
    (length, batch, width, hidden), ways = draw(1, 4, 4), draw(1, 2)
    weights = [[ways, gates * hidden, each] for each in (width, hidden)]
    direction = "bidirectional" if ways == 2 else "forward"
    loop = steps(ways, length, batch, gates, hidden, width + hidden)
    x = [length, batch, width]
    assert counted(op, x, *weights, hidden_size=hidden, direction=direction) == loop


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "macs"),
    [
        ("DeformConv", [[2, 4, 5, 5], [6, 4, 3, 3], [2, 18, 3, 3]], {}, 2 * 6 * 9 * 4 * 9),
        ("MatMulNBits", [[2, 3, 32], [5, 1, 16]], {"domain": ORT, "K": 32, "N": 5}, 2 * 3 * 32 * 5),
        ("Einsum", [[2, 3], [2, 3]], {"equation": "ij,ij->ij"}, 0),
        ("Einsum", [[2, 3]], {"equation": "ij->ji"}, 0),
        ("GemmaRotaryEmbedding", [[2, 3]], {"domain": ORT}, 0),
        ("Einsum", [[2, 2]] * 3, {"equation": "ij,jk,kl->il"}, None),
        ("Einsum", [["N", 2], [2, 2]], {"equation": "ij,jk"}, None),
        ("MatMul", [["N", 2], [2, 2]], {}, None),
        ("GroupQueryAttention", [[1, 1, 8]] * 3 + [[1, 1, 9, 8]] * 2, {"domain": ORT}, None),
        ("PackedAttention", [[2, 3]], {"domain": ORT}, None),
        ("Attention", [[1, 2, 4]] * 3, {"domain": "com.example"}, None),
    ],
)
def test_rarer_operators_are_counted_or_unknown(op, shapes, attributes, macs):
    node = single(op, shapes, **attributes).graph.node[0]
    tensors = {
        name: Tensor("float32", [None if n == "N" else n for n in shape])
        for name, shape in zip(node.input, shapes, strict=True)
    }
    assert macs_of(node, tensors) == macs


def test_a_fused_product_with_its_batch_axis_transposed():
    node = helper.make_node("FusedMatMul", ["a", "b"], ["y"], transA=1, transBatchA=1)
    shapes = {"a": [7, 2, 3], "b": [2, 7, 5], "y": [2, 3, 5]}
    tensors = {name: Tensor("float32", shape) for name, shape in shapes.items()}
    assert macs_of(node, tensors) == steps(2, 3, 7, 5)


def resnet(depths, bottleneck):
    """The shapes of torchvision's, which strides in a block's 3×3 convolution."""
    nodes, shapes = [], {"image": [1, 3, 224, 224]}

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x, inputs, outputs, side, stride=1):
        shapes[weights := f"w{len(nodes)}"] = [outputs, inputs, side, side]
        return add("Conv", x, weights, strides=[stride] * 2, pads=[side // 2] * 4)

    x, channels = conv("image", 3, 64, 7, 2), 64
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage and not block else 1
            wide = 4 * width if bottleneck else width
            if bottleneck:
                y = conv(conv(conv(x, channels, width, 1), width, width, 3, stride), width, wide, 1)
            else:
                y = conv(conv(x, channels, width, 3, stride), width, width, 3)
            shortcut = x if channels == wide else conv(x, channels, wide, 1, stride)
            x, channels = add("Add", y, shortcut), wide
    shapes["classes"] = [channels, 1000]
    scores = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), "classes")
    return networks.model(nodes, shapes, {scores: None})


def total(network: onnx.ModelProto):
    return write_operations(network, Path(os.devnull))


def test_the_resnets_have_their_published_macs():
    assert total(resnet([2, 2, 2, 2], bottleneck=False)) == pytest.approx(1.81e9, rel=0.01)
    assert total(resnet([3, 4, 6, 3], bottleneck=True)) == pytest.approx(4.09e9, rel=0.01)


@pytest.mark.parametrize(("name", "published"), [("yolov3-tiny", 2.78e9), ("yolov4", 30.05e9)])
def test_the_yolos_have_darknets_macs(shared_data, name, published):
    network = Network(shared_data / f"models/{name}.cfg")
    weights = Weights(network)
    weights.numbers[:] = 1
    assert total(to_onnx(network, weights, 1, [416, 416])) == pytest.approx(published, rel=0.01)
