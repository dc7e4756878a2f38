"""One choice on each backend that mixes precisions."""

import subprocess

import numpy as np
import onnx
import pytest

from edgebench.api.backend import BuildRequest, ModelTraits
from edgebench.api.precision import INT8
from edgebench.backends.onnxruntime import readback
from edgebench.backends.onnxruntime.runtime import Session
from edgebench.backends.registry import BACKENDS
from edgebench.backends.tensorrt.device import files
from edgebench.backends.tensorrt.prepare import BIASES_UNCORRECTED, prepare
from edgebench.backends.tensorrt.spec import SYMMETRIC_QDQ
from edgebench.backends.tensorrt.target import Target
from edgebench.engine import environments
from edgebench.files import read_json
from quantization.sensitivity.planted import outlier_net
from support import chain
from support.choosing import FACTS, Chooser
from support.engines import made_up_facts, read_cache
from support.ti.machines import TiBoard, TiTools
from support.ti.variants import Model

KEPT_MACS = 7 * 7 * 8 * 8 * 9
ALL_MACS = 8 * 8 * 8 * 9 * (3 + 8) + 2 * KEPT_MACS + 8 * 3
ON_LITERT = """
import sys, numpy
from pathlib import Path
from edgebench.backends.litert import from_onnx, runtime
from edgebench.api.backend import BuildRequest
graph, folder = map(Path, sys.argv[1:])
from_onnx.build(BuildRequest(graph, folder, {}))
session, inputs = runtime.Session(folder, 1), {"x": numpy.load(folder / "x.npy")}
numpy.save(folder / "y.npy", session.run(inputs)["y"])
session.write_trace(folder, inputs)
"""


@pytest.fixture(scope="module")
def chooser(tmp_path_factory):
    return Chooser(tmp_path_factory.mktemp("auto"), outlier_net(2, "weights"), samples=4)


@pytest.fixture(scope="module")
def chosen(chooser):
    return chooser.choose(None, keep_float=["conv2"], correct_bias=True)


def is_right(chooser, output):
    expected = chooser.expected[0]["y"]
    return np.abs(output - expected).max() < 0.03 * np.abs(expected).max()


def test_onnx_runtime_leaves_the_layer_in_float_in_a_default_session(chooser, chosen, tmp_path):
    def int8_macs(artifact):
        (traces := artifact / "evidence").mkdir()
        Session(artifact, 1).write_trace(traces, chooser.batches[0])
        return readback.macs_by_precision(traces, artifact)["int8"]

    artifact = chosen.compiled(backend := BACKENDS["onnxruntime"])
    assert int8_macs(artifact) == ALL_MACS - KEPT_MACS
    assert is_right(chooser, Session(artifact, 1).run(chooser.batches[0])["y"])
    assert read_json(artifact / "manifest.json")["choice"]["float_macs"] == KEPT_MACS

    # Without the guard, the optimizer quantizes it.
    chosen.quantized(backend.recipe(INT8, FACTS)).rename(tmp_path / "model.onnx")
    assert int8_macs(tmp_path) == ALL_MACS


def test_tvm_follows_it(chooser, chosen, tmp_path):
    artifact = chosen.compiled(backend := BACKENDS["tvm"], chain.FACTS)
    session = backend.runtime.load().Session(artifact, 1)
    assert is_right(chooser, session.run(chooser.batches[0])["y"])
    session.write_trace(tmp_path, chooser.batches[0])
    macs = backend.inspector.load().macs_by_precision(tmp_path, artifact)
    assert macs["fp32"] >= KEPT_MACS and macs["int8"] >= ALL_MACS - KEPT_MACS


def test_litert_follows_it(chooser, chosen, tmp_path):
    backend = BACKENDS["litert"].for_model(ModelTraits("onnx", follows_choice=True))
    graph = chosen.quantized(backend.recipe(INT8, FACTS))
    np.save(tmp_path / "x.npy", chooser.batches[0]["x"])
    environments.ensure(backend.environment)
    command = [environments.python(backend.environment), "-c", ON_LITERT, graph, tmp_path]
    subprocess.run(command, env=environments.child_variables(), check=True)
    assert is_right(chooser, np.load(tmp_path / "y.npy"))
    macs = backend.inspector.load().macs_by_precision(tmp_path, tmp_path)
    assert macs == {"int8": ALL_MACS - KEPT_MACS, "fp32": KEPT_MACS}


def test_tensorrt_gets_no_pair_and_no_scale_for_it(chosen, tmp_path):
    graph = onnx.load(chosen.quantized(SYMMETRIC_QDQ)).graph
    paired = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert [node.name for node in convolutions if paired.isdisjoint(node.input)] == ["conv2"]

    facts = made_up_facts("7.1.3")
    request = BuildRequest(
        *(chosen.graph, tmp_path, facts, INT8),
        interface=read_json(chosen.interface),
        ranges=chosen.ranges,
        choice=chosen.choice,
        keep_float=["conv2"],
    )
    nodes, notes = prepare(request, Target(facts, {}))
    # Its ReLU joins it, and the next layer reads that.
    assert [node.name for node in nodes if node.unscaled and node.macs] == ["conv2", "conv3"]
    assert "r2" not in read_cache(tmp_path / files.CALIBRATION)
    assert notes == [BIASES_UNCORRECTED]


def test_tidl_gives_it_16_bits_beside_the_users_own(chooser, chosen, tmp_path):
    key = "advanced_options:output_feature_16bit_names_list"
    samples = {"x": np.array([each["x"] for each in chooser.batches])}
    model = Model(tmp_path / "net", onnx.load(chooser.graph), samples)
    options = TiTools(tmp_path).options | {"extra_options": {key: "r0"}}
    artifact = model.compile(options, TiBoard(tmp_path / "board").facts, chosen=chosen.file)
    assert read_json(artifact / "records/request.json")["options"][key] == "r2,r0"
    assert "gives them 16 bits" in "".join(read_json(artifact / "manifest.json")["notes"])
