"""Each decomposition of an operator gives what ONNX Runtime computes for the operator."""

import copy

import numpy as np
import pytest

from edgebench.backends.litert.rewrites import REWRITES as FOR_LITERT
from edgebench.graph.decompositions import settle_pool_lengths
from edgebench.graph.passes import PLAIN_PRODUCTS
from edgebench.graph.rewriter import rewrite_nodes
from edgebench.graph.session import open_plain
from edgebench.graph.tensors import activations_of
from support.random_graphs.layers import LAYERS
from support.random_graphs.net import Net

SPELLINGS = FOR_LITERT | PLAIN_PRODUCTS


@pytest.mark.parametrize(
    "layer",
    [
        *("average_pool", "max_pool", "nearest_resize", "smooth_resize", "pad", "conv", "conv_1d"),
        *("dense", "token_product", "unit_length", "log_power"),
    ],
)
def test_the_results_and_the_names_stay(layer, tmp_path):
    changed = 0
    for seed in range(60):
        shape = [1 + seed % 2, 4, 3 + seed % 7, 4 + seed % 11]
        net = Net(seed, (11, 13, 18)[seed % 3], shape)
        original = net.finish([result := LAYERS[layer](net, "x")])
        model, inputs = copy.deepcopy(original), {"x": net.noise(*shape)}
        settle_pool_lengths(model, tmp_path)
        changed += rewrite_nodes(model, tmp_path, SPELLINGS)
        expected, found = (open_plain(each)(inputs)[result] for each in (original, model))
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-5, err_msg=f"seed {seed}")
        assert activations_of(model)[result].shape == list(expected.shape)
        assert {n.name for n in original.graph.node} <= {n.name for n in model.graph.node}
    assert changed


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_plain_doubling_keeps_its_fast_kernel(mode, tmp_path):
    net = Net(0, 17, [1, 4, 5, 5])
    model = net.finish([net("Resize", "x", "", [1.0, 1, 2, 2], mode=mode)])
    assert not rewrite_nodes(model, tmp_path, SPELLINGS)
