"""Runs in the keras environment: `python MODULE.py FOLDER [CASE...]`.

Each case saves a model as a user would, and gets a folder with its export and outcome.json.
"""

import json
import sys
import traceback
from pathlib import Path

import numpy as np

from edgebench.errors import Failed

NO_SHAPE = {"batch": None, "shapes": {}, "size": None, "layout": None}


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.source = folder / "source"
        self.source.mkdir(parents=True)
        self.random = np.random.default_rng(0)

    def floats(self, *shape):
        return self.random.normal(size=shape).astype("float32")

    def export(self, module, shape=(), **files):
        shape = NO_SHAPE | dict(shape)
        self.about = module.export(self.folder / "exported.onnx", self.source, shape=shape, **files)

    def record(self, label, tensors):
        np.savez(self.folder / f"{label}.npz", **tensors)

    def expect(self, inputs, outputs, litert=True):
        """`outputs` are the model's own, before it was saved."""
        from edgebench.backends.litert import from_keras
        from edgebench.backends.litert import runtime as litert_runtime
        from edgebench.sources.tensorflow import runtime

        self.record("inputs", inputs)
        self.record("expected", outputs)
        self.record("tensorflow", runtime.Session(self.source, 1).run(inputs))
        if litert:
            from_keras.convert(self.source, None, self.folder / "model.tflite")
            self.record("litert", litert_runtime.Session(self.folder, 1).run(inputs))


def run(cases):
    root, *chosen = sys.argv[1:]
    for function in cases:
        if chosen and function.__name__ not in chosen:
            continue
        case = Case(Path(root, function.__name__))
        try:
            function(case)
            outcome = {"status": "ok", **case.about}
        except Failed as error:
            outcome = {"status": type(error).__name__, "reason": str(error)}
        except Exception:
            outcome = {"status": "crashed", "reason": traceback.format_exc()}
        (case.folder / "outcome.json").write_text(json.dumps(outcome))
