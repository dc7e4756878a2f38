"""Takes ONNX files through the stages on each backend, and compares with the file as it came."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from edgebench.agent.feeds import Feeds
from edgebench.backends.registry import BACKENDS
from edgebench.engine import environments
from edgebench.errors import Unsupported
from edgebench.files import read_json, write_json
from edgebench.graph.comparison import Comparison
from edgebench.graph.session import open_plain
from edgebench.graph.simplify import simplify
from edgebench.graph.tensors import random_tensor
from edgebench.sources.onnx_file import export
from edgebench.stages.requests import CalibrateRequest
from support import chain

BATCHES = 4
NO_SETTINGS = {"batch": None, "shapes": {}, "size": None, "layout": None}


def run_shared_stages(file, folder, **settings):
    inputs = folder / "inputs/calibration"
    inputs.mkdir(parents=True)
    exported, simplified, ops, interface = (
        folder / name for name in ("exported.onnx", "simplified.onnx", "ops.csv", "interface.json")
    )
    export(exported, folder, file)
    simplify(exported, simplified, ops, interface, NO_SETTINGS | settings)
    generator, stored = np.random.default_rng(1), {}
    for number, (name, tensor) in enumerate(read_json(interface)["inputs"].items()):
        batches = [
            random_tensor(generator, tensor["dtype"], tensor["shape"]) for _ in range(BATCHES)
        ]
        np.save(inputs / f"{number}.npy", batches)
        stored[name] = {"shards": [f"{number}.npy"]}
    write_json(inputs / "samples.json", {"count": BATCHES, "batch": 1, "inputs": stored})
    CalibrateRequest(
        simplified=simplified, inputs=inputs.parent, ranges=folder / "ranges.json", size=BATCHES
    ).run()


def run_backend(backend, folders):
    folders = list(folders)
    every = [
        (folder, each) for folder in folders for each in chain.precisions(BACKENDS[backend], folder)
    ]
    run_python(python_for(backend, every), "-m", "support.chain", BACKENDS.ref(backend), *folders)


def python_for(name, variants):
    """The backend's. It may lack ONNX's quantizer, so these variants' graphs are made first."""
    backend = BACKENDS[name]
    if backend.environment in ("onnx", "tvm"):
        return sys.executable  # which has both
    for folder, precision in variants if backend.format == "onnx" else ():
        with suppress(Unsupported):
            chain.graph_for(backend, precision, folder)
    return environments.python(backend.environment)


def run_python(python, *arguments):
    variables = environments.child_variables()
    variables["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).parents[1]}"
    subprocess.run([python, *arguments], env=variables, check=True)


def outcome(expected_of, folder, backend, precision):
    """`expected_of` is a graph, or its file."""
    found = read_json(folder / f"{backend}.json")[precision]
    if found["status"] != "ok":
        return found
    comparison, run = Comparison(), open_plain(expected_of)
    outputs = np.load(found["outputs"], allow_pickle=True)
    for actual, inputs in zip(outputs, Feeds(folder / "inputs/calibration").batches(), strict=True):
        computed = {name: each for name, each in run(inputs).items() if name not in inputs}
        comparison.add(actual, computed)
    return found | {"sqnr_db": comparison.sqnr_db(), "faults": comparison.faults()}
