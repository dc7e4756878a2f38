"""Runs in the litert environment, on the TFLite files that keras_3.py left in the folder."""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from edgebench.backends.litert import quantize, readback, runtime


def measure(folder, inputs):
    session = runtime.Session(folder, threads=1)
    np.savez(folder.with_suffix(".npz"), **session.run(inputs))
    session.write_trace(folder, inputs)
    (folder / "macs.json").write_text(json.dumps(readback.macs_by_precision(folder, folder)))


def calibrated(graph, quantized, inputs):
    with mock.patch.object(quantize, "Feeds") as feeds:
        feeds().batches.return_value = [inputs]
        quantize.to_int8(graph, Path(), quantized, size=1, float_head=False)


def variant(case, name, write):
    folder = Path(sys.argv[1], case, name)
    folder.mkdir()
    inputs = dict(np.load(folder.with_name("inputs.npz")))
    write(folder.with_name("source") / "model.tflite", folder / "model.tflite", inputs)
    measure(folder, inputs)


variant("tflite_with_dynamic_range", "as_given", lambda graph, copy, _: shutil.copy(graph, copy))
for case in ("tflite_without_names", "tflite_with_fp16_weights"):
    variant(case, "fp16", lambda graph, quantized, _: quantize.to_fp16(graph, quantized))
    variant(case, "int8", calibrated)
