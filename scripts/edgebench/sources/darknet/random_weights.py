"""Seeded weights under which every convolution's output is about 1 in size.

Activations that explode would overflow FP16, and those that vanish would time the CPU's slow path
for subnormal numbers. So each kernel is scaled by an estimate of its input's mean square.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgebench.sources.darknet.layers import Convolutional, Layer, Shortcut
from edgebench.sources.darknet.network import Network
from edgebench.sources.darknet.weights import Parameters, Weights

# The biases' part of an output's mean square. It damps the errors of the estimates, which would
# otherwise multiply from layer to layer.
BIAS_SHARE = 0.05
SAMPLES = 10_000
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "linear": lambda x: x,
    "leaky": lambda x: np.maximum(x, 0.1 * x),
    "relu": lambda x: np.maximum(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "swish": lambda x: x / (1 + np.exp(-x)),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}


def random_weights(network: Network) -> Weights:
    generator, weights = np.random.default_rng(0), Weights(network)
    # Values such as each layer would give.
    typical: dict[Layer, Any] = {network.image: generator.random(SAMPLES)}
    for layer in network.layers[1:]:
        given = [typical[each] for each in layer.inputs]
        if isinstance(layer, Convolutional):
            _draw(generator, weights.parameters[layer], np.mean(given[0] ** 2))
            values = generator.standard_normal(SAMPLES)
        elif isinstance(layer, Shortcut):
            values = given[0] + generator.permutation(given[1])
        else:
            channels = np.array([each.channels for each in layer.inputs])
            chosen = generator.choice(len(given), SAMPLES, p=channels / channels.sum())
            values = np.array(given)[chosen, np.arange(SAMPLES)]
        typical[layer] = FUNCTIONS[layer.activation](values)
    return weights


def _draw(generator: np.random.Generator, parameters: Parameters, input_power: float) -> None:
    bias, scale, mean, variance, kernel = parameters
    generator.standard_normal(dtype=np.float32, out=kernel)
    kernel *= np.sqrt((1 - BIAS_SHARE) / (input_power * kernel[0].size))
    bias[:] = generator.normal(0, np.sqrt(BIAS_SHARE), len(bias))
    scale[:], mean[:], variance[:] = 1, 0, 1
