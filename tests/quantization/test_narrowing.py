"""FP16 keeps in FP32 the arithmetic around constants that it cannot hold, and no more."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from edgebench.quantization.narrowing import beyond_float16
from edgebench.quantization.quantize import to_fp16
from support import networks
from support.random_graphs.layers import plain_conv
from support.random_graphs.net import Net

SHAPE = [1, 2, 4, 4]


def log_power(net, x, epsilon=1e-10):
    return net("Log", net("Add", net("Mul", x, x), epsilon))


def rms_norm(net, x):
    spread = net("Sqrt", net("Add", net("ReduceMean", net("Pow", x, 2.0), axes=[1]), 1e-12))
    return net("Relu", net("Div", x, spread))


def loud(net, x):
    return net("Mul", net("Abs", net("Mul", x, 1e9)), 1e-5)


def between_layers(layer):
    net = Net(0, 17, SHAPE)
    x = net("Conv", "x", np.eye(2).reshape(2, 2, 1, 1))
    return net.finish([plain_conv(net, layer(net, x))])


@pytest.mark.parametrize(
    ("layer", "kept"),
    [
        (log_power, "Conv Mul Add Log"),
        (lambda net, x: log_power(net, plain_conv(net, plain_conv(net, x))), "Mul Add Log"),
        (rms_norm, "Pow ReduceMean Add Sqrt Div"),
        (loud, "Mul Abs Mul"),
        (lambda net, x: log_power(net, x, 1e-3), ""),
        (lambda net, x: net("Softmax", net("Add", x, [0, 0, -1e9, -np.inf])), ""),
        (lambda net, x: net("Clip", x, 0.0, np.finfo("f").max), ""),
        (lambda net, x: net("Mul", x, [1e-12, 1, 1, 1]), ""),
    ],
)
def test_which_nodes_stay(layer, kept, tmp_path):
    graph = between_layers(layer).graph
    names = beyond_float16(graph, tmp_path)
    assert [node.op_type for node in graph.node if node.name in names] == kept.split()


@pytest.mark.parametrize("layer", [log_power, rms_norm, loud])
def test_faint_and_silent_inputs_survive_real_fp16_arithmetic(layer, tmp_path):
    """ONNX Runtime would hide an underflow here, as it computes in FP32 on a CPU."""
    model = between_layers(layer)
    to_fp16(networks.save(model, tmp_path / "m.onnx"), half := tmp_path / "half.onnx")
    onnx.checker.check_model(half, full_check=True)
    inputs = {"x": np.random.default_rng(0).uniform(1e-4, 2e-4, SHAPE).astype(np.float32)}
    inputs["x"][..., 0] = 0
    (expected,), (found,) = (ReferenceEvaluator(m).run(None, inputs) for m in (model, str(half)))
    np.testing.assert_allclose(found, expected, atol=3e-3 * np.abs(expected).max())
