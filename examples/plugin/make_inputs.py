"""Writes a made-up series of hourly temperatures, and a network that forecasts the next hour."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HOURS, HIDDEN, TRAINING, TEST = 24, 64, 2000, 500

generator = np.random.default_rng(0)
time = np.arange(HOURS + TRAINING + TEST)
series = 12 + 6 * np.sin(2 * np.pi * time / 24) + generator.normal(0, 1.5, time.size)
windows = np.lib.stride_tricks.sliding_window_view(series.astype(np.float32), HOURS + 1)
past, following = windows[:, :-1], windows[:, -1]
np.savez("weather.npz", past=past[TRAINING:], labels=following[TRAINING:])
np.savez("earlier.npz", past=past[:TRAINING])

# A random hidden layer, and a least-squares fit of the last.
first = generator.normal(0, 0.2, (HOURS, HIDDEN))
last = np.linalg.lstsq(
    np.maximum(past[:TRAINING] @ first, 0), following[:TRAINING, None], rcond=1e-3
)[0]
graph = helper.make_graph(
    [
        helper.make_node("MatMul", ["past", "first"], ["sums"], "hidden"),
        helper.make_node("Relu", ["sums"], ["features"], "relu"),
        helper.make_node("MatMul", ["features", "last"], ["next"], "output"),
    ],
    "forecast",
    [helper.make_tensor_value_info("past", TensorProto.FLOAT, [1, HOURS])],
    [helper.make_tensor_value_info("next", TensorProto.FLOAT, [1, 1])],
    [
        numpy_helper.from_array(first.astype(np.float32), "first"),
        numpy_helper.from_array(last.astype(np.float32), "last"),
    ],
)
opsets = [helper.make_opsetid("", 17)]
onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "forecast.onnx")
