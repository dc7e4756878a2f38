"""A classifier's outputs, reduced to its five best classes for each sample."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebench.files import read_json
from edgebench.runner.feeds import Tensors

Indices = NDArray[np.int64]
NO_ANSWER = -1


def class_count(interface: dict[str, Any]) -> int | None:
    """None unless the first output is one row of scores for each sample, however it is wrapped."""
    shape = next(iter(interface["outputs"].values()))["shape"]
    if shape[:1] != [interface["batch"]]:
        return None
    classes = math.prod(shape[1:])
    return classes if classes > 1 and classes in shape[1:] else None


class Answers:
    def __init__(self, interface: dict[str, Any]) -> None:
        self._output = next(iter(interface["outputs"]))
        self._classes = class_count(interface)
        self._batch = interface["batch"]
        self._best: list[Indices] = []

    def add(self, outputs: Tensors) -> None:
        if self._classes is None:
            return
        scores = outputs[self._output].reshape(self._batch, self._classes).astype(np.float64)
        # Stable, so that equal scores, common in INT8, go to the first class as with argmax.
        best = np.argsort(-scores, axis=1, kind="stable")[:, :5]
        self._best.append(np.where(np.isnan(scores).any(axis=1, keepdims=True), NO_ANSWER, best))

    def save(self, folder: Path, samples: int) -> None:
        if self._best:
            np.save(folder / "top5.npy", np.concatenate(self._best)[:samples])


def read_answers(folder: Path) -> Indices | None:
    return np.load(folder / "top5.npy") if (folder / "top5.npy").exists() else None


def read_labels(inputs: Path) -> Indices | None:
    labels = read_json(inputs / "data.json")["labels"]
    return None if labels is None else np.array(labels)
