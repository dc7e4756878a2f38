"""A network made ready for the tensorrt backend, whose stages are then called directly."""

import struct
import tempfile
from pathlib import Path

import numpy as np
from onnx import helper

from edgebench.api.backend import BuildRequest
from edgebench.api.precision import PRECISIONS
from edgebench.backends.tensorrt.prepare import prepare
from edgebench.backends.tensorrt.spec import BACKEND
from edgebench.backends.tensorrt.target import Target
from edgebench.devices.connection import connect
from edgebench.devices.deployment import Deployment, Inputs
from edgebench.files import read_json, sha256_of, write_json
from edgebench.graph.session import open_plain
from edgebench.graph.simplify import simplify
from edgebench.stages.requests import CalibrateRequest
from support import networks, stages

ANY_SHAPE = {"batch": None, "shapes": {}, "size": None, "layout": None}
RESIDUAL_CONVOLUTION_MACS = 8 * 8 * 8 * 3 * 9 + 8 * 8 * 8 * 8 * 9
RESIDUAL_MACS = RESIDUAL_CONVOLUTION_MACS + 8 * 12 + 12 * 5


def node(op_type, inputs, name, **settings):
    """Its output is its name in capitals."""
    return helper.make_node(op_type, inputs.split(" "), [name.upper()], name, **settings)


def random_weights(**shapes):
    generator = np.random.default_rng(0)
    return {n: generator.normal(0, 0.3, shape).astype(np.float32) for n, shape in shapes.items()}


def residual_net():
    nodes = [
        node("Conv", "x w1 b1", "stem", pads=[1] * 4),
        node("Relu", "STEM", "relu"),
        node("Conv", "RELU w2", "inner", pads=[1] * 4),
        node("Add", "RELU INNER", "sum"),
        node("GlobalAveragePool", "SUM", "pool"),
        node("Flatten", "POOL", "flat"),
        node("Gemm", "FLAT w3 b3", "hidden", transB=1),
        node("Relu", "HIDDEN", "gate"),
        node("MatMul", "GATE w4", "scores"),
    ]
    weights = random_weights(w1=(8, 3, 3, 3), b1=8, w2=(8, 8, 3, 3), w3=(12, 8), b3=12, w4=(12, 5))
    return networks.model(nodes, {"x": [2, 3, 8, 8]}, {"SCORES": [2, 5]}, weights)


def made_up_facts(version, sm=87, memory_mb=32_000):
    gpu = {"name": "Orin", "sm": sm, "memory_mb": memory_mb}
    return {"gpu": gpu, "runtimes": {"tensorrt": version}, "runtimes.tensorrt": version}


def read_cache(file):
    """A calibration cache's scales."""
    entries = (line.rpartition(": ") for line in file.read_text("utf-8").splitlines()[1:])
    return {name: struct.unpack(">f", bytes.fromhex(bits))[0] for name, _, bits in entries}


def sqnr_db(expected, actual):
    noise = np.sum((np.float64(expected) - actual) ** 2)
    return 10 * np.log10(np.sum(np.float64(expected) ** 2) / max(noise, 1e-30))


class Network:
    def __init__(self, folder, model, batches=None, float_head=False):
        """`batches` has, for each input, what it is calibrated on; random values by default."""
        self.folder, self.float_head = folder, float_head
        self.graph, self.interface = folder / "simplified.onnx", folder / "interface.json"
        exported = networks.save(model, folder / "exported.onnx")
        simplify(exported, self.graph, folder / "ops.csv", self.interface, ANY_SHAPE)
        generator, described = np.random.default_rng(0), read_json(self.interface)
        batches = batches or {
            name: (generator.random([8, *each["shape"]]) * 3).astype(each["dtype"])
            for name, each in described["inputs"].items()
        }
        self.batches = [
            dict(zip(batches, b, strict=True)) for b in zip(*batches.values(), strict=True)
        ]
        (folder / "calibration").mkdir()
        for number, stacked in enumerate(batches.values()):
            np.save(folder / f"calibration/{number}.npy", stacked)
        shards = {name: {"shards": [f"{number}.npy"]} for number, name in enumerate(batches)}
        count = len(self.batches)
        hashes = {file.name: sha256_of(file) for file in folder.glob("calibration/*.npy")}
        listing = {"count": count, "batch": 1, "inputs": shards, "sha256": hashes}
        write_json(folder / "calibration/samples.json", listing)
        CalibrateRequest(
            simplified=self.graph, inputs=folder, ranges=folder / "ranges.json", size=count
        ).run()

    def outputs(self, graph=None):
        """The first output for all batches, on the CPU."""
        run = open_plain(graph or self.graph)
        return np.stack([next(iter(run(batch).values())) for batch in self.batches])

    def at_recipe(self, backend, precision, facts):
        """The graph for the `compile` stage, and an empty folder for its artifact."""
        work, recipe = (
            Path(tempfile.mkdtemp(dir=self.folder)),
            backend.recipe(PRECISIONS[precision], facts),
        )
        (work / "artifact").mkdir()
        files = self.graph, self.interface, work / "quantized.onnx"
        settings, ranges = {"float_head": self.float_head}, self.folder / "ranges.json"
        graph = stages.at_recipe(recipe, precision, *files, settings, ranges=ranges)
        return graph, work / "artifact"

    def prepared(self, version, precision, **options):
        """What trtexec would be given, in a folder, and the description of its nodes."""
        facts = made_up_facts(version)
        graph, folder = self.at_recipe(BACKEND.with_options(options), precision, facts)
        request = BuildRequest(
            *(graph, folder, facts, PRECISIONS[precision], options),
            interface=read_json(self.interface),
            float_head=self.float_head,
            ranges=self.folder / "ranges.json",
        )
        return folder, {each.name: each for each in prepare(request, Target(facts, options))[0]}

    def build(self, facts, precision, transport=None, **options):
        """The `compile` stage. Returns the artifact."""
        backend = BACKEND.with_options(options)
        assert not backend.why_not(PRECISIONS[precision], facts)
        graph, artifact = self.at_recipe(backend, precision, facts)
        target = {"gpu": facts["gpu"], "runtimes.tensorrt": facts["runtimes"]["tensorrt"]}
        stages.compiling(
            *(backend, precision, target, graph, self.interface, artifact),
            facts=facts,
            transport=transport,
            float_head=self.float_head,
            ranges=self.folder / "ranges.json",
        ).run()
        return artifact

    def run(self, *arguments):
        return np.stack(self.each_run(*arguments))

    def each_run(self, facts, artifact, transport=None):
        """The engine's first output for each batch."""
        device = {"threads": 1, "cpus": None}
        with connect(transport, facts) as connection:
            inputs = Inputs(connection, self.folder / "calibration")
            batches = Deployment.of_artifact(connection, artifact, inputs, device).outputs()
            return [next(iter(batch.values())) for batch in batches]
