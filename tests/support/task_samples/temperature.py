"""The least that a task can be: it leaves all but its metric to the defaults."""

from pathlib import Path

import numpy as np
from onnx import helper

from edgebench.api.plugins import Ref
from edgebench.api.task import Metric, Scorer, Task
from support import networks


class MeanAbsoluteError(Scorer):
    def statistics(self, prediction, label):
        return abs(prediction["y"] - label).mean()

    def score(self, statistics, weights):
        return weights @ statistics / weights.sum()


class Temperature(Task):
    name = "temperature"
    metrics = (Metric("mae", "mean absolute error", "°C", False, (0, None)),)
    scorer = Ref(f"{__name__}:MeanAbsoluteError")


TASK = Temperature()


def write():
    generator, weights = np.random.default_rng(0), np.float32([[9], [-4], [6]])
    x = generator.normal(size=(303, 3)).astype(np.float32)
    np.savez("readings.npz", x=x, labels=(x @ weights)[:, 0] + generator.normal(0, 2, len(x)))
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    network = networks.model(nodes, {"x": ["N", 3]}, {"y": ["N", 1]}, {"w": weights})
    networks.save(network, Path("linear.onnx"))
    return {"arrays": "readings.npz"}, {"source": "linear.onnx"}
