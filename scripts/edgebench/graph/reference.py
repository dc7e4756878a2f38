"""The `reference` stage: the simplified FP32 graph's outputs on the test set."""

import math
from pathlib import Path

import numpy as np
import onnx

from edgebench.disk import require_free_space
from edgebench.errors import Failed
from edgebench.evaluate import classification
from edgebench.evaluate.stored_outputs import append_outputs
from edgebench.files import read_json
from edgebench.graph.session import open_plain
from edgebench.runner.feeds import Feeds


def run_reference(simplified: Path, interface: Path, inputs: Path, reference: Path) -> None:
    feeds, described = Feeds(inputs / "test"), read_json(interface)
    _check_labels(classification.read_labels(inputs), classification.class_count(described))
    batch_bytes = sum(
        math.prod(output["shape"]) * np.dtype(output["dtype"]).itemsize
        for output in described["outputs"].values()
    )
    require_free_space(reference, batch_bytes * feeds.count // feeds.batch, "the reference")
    run = open_plain(onnx.load(simplified))
    answers = classification.Answers(described)
    for outputs in map(run, feeds.batches()):
        append_outputs(reference, outputs)
        answers.add(outputs)
    answers.save(reference, feeds.count)


def _check_labels(labels: classification.Indices | None, classes: int | None) -> None:
    if labels is None:
        return
    if classes is None:
        raise Failed("the data set has labels, but the model's first output is not class scores")
    if labels.max() >= classes:
        raise Failed(f"the labels go up to {labels.max()}, but the model has {classes} classes")
