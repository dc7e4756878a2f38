import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from edgebench.api.backend import BuildRequest
from edgebench.api.precision import INT8
from edgebench.backends.onnxruntime.build import build
from edgebench.backends.onnxruntime.readback import macs_by_precision
from edgebench.backends.onnxruntime.runtime import Session
from edgebench.engine.environments import SCRIPTS
from edgebench.files import read_json, write_json
from edgebench.graph.session import open_plain
from edgebench.quantization.recipes import cpu_recipe
from support import networks, onnx_files
from support.chain import FACTS

INPUTS = {"x": np.random.default_rng(0).random((1, 32), np.float32)}


@pytest.mark.parametrize(
    ("arch", "isa", "reduced"),
    [
        ("x86_64", ["avx2", "avx512f"], True),
        ("x86_64", ["avx2", "avx512_vnni"], False),
        ("x86_64", ["avx2", "avx_vnni"], False),
        ("aarch64", ["asimd"], False),
    ],
)
def test_weights_lose_a_bit_only_where_products_would_saturate(arch, isa, reduced):
    assert cpu_recipe(INT8, {"arch": arch, "isa": isa}).settings == {"reduce_range": reduced}


class OneBatch(CalibrationDataReader):
    def __init__(self):
        self.left = [INPUTS]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_a_layer_left_in_float_is_read_back_as_float(tmp_path, op):
    generator = np.random.default_rng(0)
    weights = {
        "a": generator.random((32, 16), np.float32),
        "b": generator.random((16, 4), np.float32),
    }
    nodes = [
        helper.make_node(op, ["x", "a"], ["h"], "first"),
        helper.make_node("Sin", ["h"], ["s"], "between"),
        helper.make_node(op, ["s", "b"], ["y"], "second"),
    ]
    graph = networks.model(nodes, {"x": [1, 32]}, {"y": [1, 4]}, weights)
    options = {"activation_type": QuantType.QUInt8, "nodes_to_exclude": ["second"]}
    quantize_static(graph, tmp_path / "model.onnx", OneBatch(), **options)
    Session(tmp_path, threads=1).write_trace(tmp_path, INPUTS)
    assert macs_by_precision(tmp_path, tmp_path) == {"int8": 32 * 16, "fp32": 16 * 4}


@pytest.mark.parametrize(
    ("op", "given", "declared"),
    [
        ("Softmax", (21, 10), (13, 7)),
        ("Relu", (21, 10), (14, 7)),
        ("Softmax", (11, 10), (11, 6)),  # in 13 it works along another axis
        ("Gelu", (21, 10), (20, 9)),
    ],
)
def test_an_artifact_declares_the_oldest_versions_that_define_it(tmp_path, op, given, declared):
    nodes, shape = [helper.make_node(op, ["x"], ["y"])], [1, 4, 8]
    graph = networks.model(nodes, {"x": shape}, {"y": shape}, opset=given[0])
    graph.ir_version = given[1]
    graph.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    build(BuildRequest(networks.save(graph, tmp_path / "graph.onnx"), tmp_path, FACTS))
    built = onnx.load(tmp_path / "model.onnx")
    assert (*(each.version for each in built.opset_import), built.ir_version) == declared
    onnx.checker.check_model(built, full_check=True)
    inputs = {"x": INPUTS["x"].reshape(shape)}
    np.testing.assert_equal(Session(tmp_path, 1).run(inputs), open_plain(graph)(inputs))


@pytest.mark.parametrize(
    "network", [onnx_files.residual_net, onnx_files.qdq_net, onnx_files.dynamic_net]
)
def test_a_profile_without_shapes_gives_the_same_count(tmp_path, network):
    model = network()
    for number, node in enumerate(model.graph.node):
        node.name = str(number)
    networks.save(model, tmp_path / "model.onnx")
    Session(tmp_path, 1).write_trace(tmp_path, {"x": np.ones((1, 3, 8, 8), np.float32)})
    expected = macs_by_precision(tmp_path, tmp_path)
    events = read_json(tmp_path / "profile.json")
    for event in events:
        event["args"].pop("input_type_shape", None)
    write_json(tmp_path / "profile.json", events)
    assert macs_by_precision(tmp_path, tmp_path) == expected != {}


@pytest.mark.parametrize(
    "module",
    ["runtime", *(f"device.{each}" for each in ("cuda", "providers", "tensorrt", "trial"))],
)
def test_telemetry_is_off_before_the_library_loads(tmp_path, module):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise SystemExit(os.environ.get('ORT_DISABLE_TELEMETRY', 'unset'))"
    )
    command = [sys.executable, "-B", "-c", f"import edgebench.backends.onnxruntime.{module}"]
    variables = {"PYTHONPATH": f"{tmp_path}:{SCRIPTS}"}
    assert subprocess.run(command, env=variables, capture_output=True).stderr == b"1\n"
