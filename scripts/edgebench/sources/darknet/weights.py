"""A network's weights: those of a .weights file, or random ones."""

import math
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebench.errors import Failed, Unsupported
from edgebench.sources.darknet.network import Convolutional, Layer, Network, Shortcut

VERSION = struct.Struct("<3i")  # major, minor, revision; a count of the images seen follows
HEADER = VERSION.pack(0, 2, 5) + bytes(8)
NUMBER = np.dtype("<f4")
EPSILON = 1e-5  # added to a batch normalization's variance
LARGEST_BYTES = 2_000_000_000  # one ONNX file holds little more

Numbers = NDArray[np.float32]


class Parameters(NamedTuple):
    """Of one convolution, in the file's order. Without batch normalization, three are empty."""

    bias: Numbers
    scale: Numbers
    mean: Numbers
    variance: Numbers
    kernel: Numbers

    def folded(self) -> tuple[Numbers, Numbers]:
        """The kernel and bias that include the normalization, as Darknet's detector uses them."""
        if not self.scale.size:
            return self.kernel, self.bias
        factor = self.scale / np.sqrt(self.variance.astype(float) + EPSILON)
        kernel, bias = self.kernel * factor[:, None, None, None], self.bias - self.mean * factor
        return kernel.astype(np.float32), bias.astype(np.float32)


class Weights:
    """All of a network's numbers, at first 0. Each layer's `parameters` are views of them."""

    def __init__(self, network: Network) -> None:
        if (size := _size_in_bytes(network)) > LARGEST_BYTES:
            raise Unsupported(
                f"{network.file} has {size:,} bytes of weights; the limit is {LARGEST_BYTES:,}"
            )
        self.numbers = rest = np.zeros(size // NUMBER.itemsize, NUMBER)
        self.parameters: dict[Layer, Parameters] = {}
        for layer in network.convolutions:
            *vectors, kernel, rest = np.split(rest, np.cumsum(_lengths(layer)))
            self.parameters[layer] = Parameters._make(
                [*vectors, kernel.reshape(layer.kernel_shape)]
            )

    def save(self, file: Path) -> None:
        with file.open("wb") as content:
            content.write(HEADER)
            content.write(self.numbers.data)


def read_weights(file: Path, network: Network) -> Weights:
    with file.open("rb") as content:
        major, minor, _ = VERSION.unpack(content.read(VERSION.size).ljust(VERSION.size, b"\0"))
        header_bytes = VERSION.size + (8 if major * 10 + minor >= 2 else 4)
        actual, needed = file.stat().st_size, header_bytes + _size_in_bytes(network)
        if actual != needed:
            raise Failed(
                f"{file} has {actual:,} bytes, but the layers of {network.file} need {needed:,}"
            )
        weights = Weights(network)
        content.seek(header_bytes)
        content.readinto(weights.numbers.data)
    for layer, parameters in weights.parameters.items():
        if not all(np.isfinite(each).all() for each in parameters):
            raise Failed(f"{file} has weights of {layer.name} that are NaN or infinite")
        if (parameters.variance <= -EPSILON).any():
            raise Failed(f"{file} has negative variances in {layer.name}: it is for another cfg")
    return weights


def _lengths(layer: Convolutional) -> list[int]:
    normalized = layer.channels if layer.normalizes else 0
    return [layer.channels, *[normalized] * 3, math.prod(layer.kernel_shape)]


def _size_in_bytes(network: Network) -> int:
    return NUMBER.itemsize * sum(sum(_lengths(layer)) for layer in network.convolutions)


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
    """Seeded ones, under which every convolution's output is about 1 in size.

    Activations that explode would overflow FP16, and those that vanish would time the CPU's slow
    path for subnormal numbers. So each kernel is scaled by an estimate of its input's mean square.
    """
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
