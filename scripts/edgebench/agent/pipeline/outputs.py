"""What a network's outputs stand for. `described` has each of them as interface.json does."""

from typing import Any, Dict, Optional

import numpy as np

from edgebench.api.tensors import Array, Tensors

TOP = 5


def as_real_numbers(outputs: Tensors, described: Dict[str, Any]) -> Tensors:
    def real(name: str) -> Array:
        steps = described.get(name, {}).get("quantization")
        if steps is None:
            return outputs[name]
        return (outputs[name].astype(np.float32) - steps["zero_point"]) * steps["scale"]

    return {name: real(name) for name in outputs}


def class_scores(output: Array, batch: int, is_sigmoid: bool, background: Optional[int]) -> Array:
    """A row for each sample."""
    scores = output.reshape(batch, -1).astype(np.float64)
    if scores.shape[1] == 1:  # the second class's probability, or else its logit
        scores = np.hstack([is_sigmoid - scores, scores])
    if background is not None:
        scores[:, background] = -np.inf
    return scores


def best_classes(scores: Array) -> Array:
    """Equal scores, common in INT8, go to the first class as with argmax."""
    return np.argsort(-scores, axis=1, kind="mergesort")[:, :TOP]
