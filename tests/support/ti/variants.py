"""The stages of a tidl variant, by direct calls.

python -m support.ti.variants RUNTIME ARTIFACT SAMPLES TRACES runs one in a board's Python.
"""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edgebench.agent.feeds import Feeds
from edgebench.api.backend import ModelTraits
from edgebench.api.precision import PRECISIONS
from edgebench.engine.environments import SCRIPTS
from edgebench.files import read_json, write_json


class Model:
    """In `folder`, with its samples. Each input has whole batches."""

    def __init__(self, folder, network, calibration, test=None, name="net"):
        import onnx

        from edgebench.graph.interface import describe_interface
        from edgebench.graph.session import open_plain

        self.folder, self.name, self.format = folder, name, "onnx"
        self.graph = folder / "simplified.onnx"
        self.write_samples(calibration, test)
        onnx.save(network, self.graph)
        run = open_plain(network)
        self.expected = [run(batch) for batch in Feeds(folder / "test").batches()]
        declared = {each.name: [] for each in network.graph.output}
        self.interface = describe_interface(network, self.expected, declared)

    def write_samples(self, calibration, test=None):
        for split, inputs in {"calibration": calibration, "test": test or calibration}.items():
            (self.folder / split).mkdir(parents=True)
            for number, batches in enumerate(inputs.values()):
                np.save(self.folder / split / f"{number}.npy", batches)
            shards = {name: {"shards": [f"{n}.npy"]} for n, name in enumerate(inputs)}
            count, batch = batches.shape[:2]
            described = {"count": count * batch, "batch": batch, "inputs": shards}
            write_json(self.folder / split / "samples.json", described)

    def compile(self, options, facts, precision="int8", size=200, **more):
        from edgebench.stages.requests import CompileRequest
        from edgebench.study.config.backends import build_backend

        backend = build_backend("tidl", {"use": "tidl", **options}, [Path()])
        backend = backend.for_model(ModelTraits(self.format, follows_choice=False))
        artifact = Path(tempfile.mkdtemp(prefix="it's an artifact; ", dir=self.folder))
        write_json(interface := self.folder / "interface.json", self.interface)
        if backend.recipe(PRECISIONS[precision], facts).calibrates_on:
            more |= {"inputs": self.folder, "calibration_size": size}
        compiler, manifest = backend.compiler, backend.deployment() | {"recipe": ""}
        more = {"model": self.name, "exported": self.graph, **more}
        CompileRequest(
            graph=self.graph,
            interface=interface,
            artifact=artifact,
            precision=precision,
            compiler=compiler,
            target=facts,
            manifest=manifest,
            **more,
        ).run()
        return artifact

    def run(self, artifact, python):
        """Raises RuntimeError with the last line that the board printed."""
        from edgebench.backends.tidl import readback

        runtime = read_json(artifact / "manifest.json")["runtime"]
        traces = Path(tempfile.mkdtemp(dir=self.folder))
        ended = subprocess.run(
            [python, "-m", __name__, runtime, artifact, self.folder / "test", traces],
            env=os.environ | {"PYTHONPATH": f"{SCRIPTS}:{Path(__file__).parents[2]}"},
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise RuntimeError(f"{ended.returncode}: {ended.stderr.splitlines()[-1:]}")
        outputs, parts = pickle.loads((traces / "ran").read_bytes())
        return SimpleNamespace(
            outputs=outputs,
            error=max(map(_error, outputs, self.expected)),
            parts=parts,
            printed=ended.stdout,
            macs=readback.macs_by_precision(traces, artifact),
            **readback.placement(traces, artifact),
        )


def _error(actual, expected):
    """As a share of an output's largest value."""
    assert {k: v.shape for k, v in actual.items()} == {k: v.shape for k, v in expected.items()}
    return max(
        np.abs(actual[k] - np.float32(v)).max() / np.abs(v).max() for k, v in expected.items()
    )


if __name__ == "__main__":
    artifact, samples, traces = map(Path, sys.argv[2:])
    session = importlib.import_module(sys.argv[1]).Session(artifact, 1)
    batches = list(Feeds(samples).batches())
    ran = [session.run(batch) for batch in batches], session.parts(batches[0])
    session.write_trace(traces, batches[0])
    (traces / "ran").write_bytes(pickle.dumps(ran))
