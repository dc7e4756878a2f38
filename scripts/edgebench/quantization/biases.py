"""Bias correction. Rounding a layer's weights shifts the mean of each result, by the error of the
weights times the mean of the inputs, and its bias can take that shift back."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edgebench.api.tensors import Array
from edgebench.graph import storage
from edgebench.graph.linear import Linear, linear_layers


@contextmanager
def corrected_biases(
    graph: Path, input_means: Mapping[str, Sequence[float]], weight_steps: int, scratch_in: Path
) -> Iterator[Path]:
    """The graph to quantize. `input_means` has, for each node to correct, one for each channel."""
    if not input_means:
        yield graph
        return
    model = storage.load_structure(graph)
    for name, layer in linear_layers(model.graph, graph.parent).items():
        if name in input_means:
            shift = _shift(layer, np.array(input_means[name]), weight_steps)
            layer.set_bias(layer.bias() - shift)
    with tempfile.TemporaryDirectory(dir=scratch_in) as scratch:
        storage.save(model, corrected := Path(scratch, "corrected.onnx"), weights_in=graph.parent)
        yield corrected


def _shift(layer: Linear, means: Array, weight_steps: int) -> Array:
    weights = layer.weights()
    step = np.abs(weights).max(axis=(2, 3), keepdims=True) / weight_steps
    step[step == 0] = 1
    errors = (np.rint(weights / step) * step - weights).sum(axis=3)
    return np.einsum("goi,gi->go", errors, means.reshape(len(weights), -1)).ravel()
