"""The network of a seed: a convolution, and then branches that each end in an output."""

import random
from contextlib import suppress

import numpy as np

from edgebench.graph.session import open_plain
from edgebench.graph.tensors import describe
from support.random_graphs.layers import LAYERS, WITH_EPSILON, plain_conv
from support.random_graphs.net import Net
from support.random_graphs.quantizers import QUANTIZERS

BRANCHES = 4
OPSETS = (11, 13, 17, 17, 18, 21)


def layers_of(seed):
    """They are dealt like cards, so that a few seeds in a row have them all."""
    places = range(seed * BRANCHES, (seed + 1) * BRANCHES)
    deals = (divmod(place, len(LAYERS)) for place in places)
    return [random.Random(deal).sample(list(LAYERS), len(LAYERS))[card] for deal, card in deals]


def float_network(seed, layers=None, opsets=OPSETS):
    choose = random.Random(seed).choice
    shape = [choose([1, 1, 2]), 3, *choose([(8, 8), (9, 7), (6, 10)])]
    net = Net(seed, choose(opsets), shape)
    stem, outputs = plain_conv(net, "x", net.pick(4, 6, 8), 3), []
    for net.label in layers or layers_of(seed):
        result = LAYERS[net.label](net, stem)
        ending = net.pick("output", "conv", "conv", "both", "twins")
        if ending != "conv":
            outputs.append(result)
        if ending != "output":
            outputs.append(
                net("Identity", result) if ending == "twins" else plain_conv(net, result)
            )
    return net.finish(outputs)


def quantized_network(seed):
    """Also the form's name. Where the quantizer fails on a network, it gets another."""
    form = list(QUANTIZERS)[seed % len(QUANTIZERS)]
    for attempt in range(1000 + seed, 9000 + seed, 1000):
        layers = [each for each in layers_of(attempt) if each not in WITH_EPSILON]
        model = float_network(attempt, layers, OPSETS[1:])
        with suppress(Exception):
            zeros = np.zeros(describe(model.graph.input[0]).shape, np.float32)
            open_plain(model := QUANTIZERS[form](model))({"x": zeros})
            return model, form
    raise AssertionError(f"{form} fails on every network")
