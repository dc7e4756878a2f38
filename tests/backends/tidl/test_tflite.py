"""A .tflite source goes through TI's delegates."""

import shutil
import subprocess

import numpy as np
import pytest
from onnx.helper import make_node

from edgebench.engine import environments
from edgebench.errors import Unsupported
from support import networks, onnx_files
from support.ti.machines import TiBoard, TiTools
from support.ti.variants import Model

# Two dense layers around a sine. The signature names its ends otherwise than the tensors do.
WRITE = """
import sys, flatbuffers, numpy
from ai_edge_litert import schema_py_generated as s
weights = [numpy.load(file) for file in sys.argv[2:]]
shapes = {"in": [1, 8], "hidden": [1, 6], "sine": [1, 6], "out": [1, 2], "a": [6, 8], "b": [2, 6]}
buffers = {"a": 1, "b": 2}
tensors = [s.TensorT(shape, name=n, buffer=buffers.get(n, 0)) for n, shape in shapes.items()]
steps = [(0, [0, 4, -1], [1]), (1, [1], [2]), (0, [2, 5, -1], [3])]
model = s.ModelT(
    version=3,
    operatorCodes=[s.OperatorCodeT(code, builtinCode=code) for code in (9, 66)],
    subgraphs=[s.SubGraphT(tensors, [0], [3], [s.OperatorT(*step) for step in steps])],
    buffers=[s.BufferT(), *(s.BufferT(each.ravel().view("u1")) for each in weights)],
    signatureDefs=[s.SignatureDefT([s.TensorMapT("x", 0)], [s.TensorMapT("y", 3)], "main")],
)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
open(sys.argv[1], "wb").write(builder.Output())
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    weights = {"a": onnx_files.noise(6, 8), "b": onnx_files.noise(2, 6)}
    nodes = [
        make_node("Gemm", ["x", "a"], ["h"], transB=1),
        make_node("Sin", ["h"], ["s"]),
        make_node("Gemm", ["s", "b"], ["y"], transB=1),
    ]
    twin = networks.model(nodes, {"x": [1, 8]}, {"y": [1, 2]}, weights)
    model = Model(folder / "net", twin, {"x": onnx_files.noise(4, 1, 8)})
    model.format, model.graph = "tflite", folder / "net.tflite"
    for name, values in weights.items():
        np.save(folder / name, values)
    command = [environments.python("litert"), "-c", WRITE, model.graph, "a.npy", "b.npy"]
    subprocess.run(command, cwd=folder, check=True)
    tools, board = TiTools(folder, with_tflite=True), TiBoard(folder / "board", with_tflite=True)
    return model, model.compile(tools.options, board.facts), board


def test_the_delegate_runs_what_it_takes_and_the_rest_is_named(built):
    model, artifact, board = built
    ran = model.run(artifact, board.python)
    assert 1e-4 < ran.error < 0.1
    assert (ran.fallback, ran.offload_share, ran.macs) == ({"sine": "SIN"}, 1, {"int8": 60})
    assert (ran.told["Subgraphs"], ran.told["Offloaded nodes"]) == (2, 2)
    assert ran.parts["compute_ms"] > 0


def test_a_missing_delegate_fails(built, tmp_path):
    model, artifact, _ = built
    board = TiBoard(tmp_path, with_tflite=True)
    board.misbehave("no library")
    with pytest.raises(RuntimeError, match="TI's delegate did not load: libtidl_tfl_delegate"):
        model.run(artifact, board.python)


def test_the_tda4vm_is_not_given_a_quantized_file(built, tmp_path, monkeypatch):
    model, *_ = built
    monkeypatch.setitem(model.interface, "quantized", True)
    with pytest.raises(Unsupported, match=r"no quantized \.tflite file for the AM68PA"):
        model.compile(TiTools(tmp_path, "AM68PA").options, {"accelerator": "C7x (J721E)"})


def test_a_compiled_folder_must_be_of_this_very_file(built, tmp_path, images):
    model, artifact, board = built
    given = {"artifacts": str(folder := shutil.copytree(artifact, tmp_path / "given"))}
    # Without its second subgraph, that layer stays on the CPU.
    (folder / "artifacts/allowedNode.txt").write_text("1\n1\n0\n")
    (folder / "artifacts/3_tidl_net.bin").unlink()
    ran = model.run(model.compile(given, board.facts), board.python)
    assert (ran.offload_share, ran.macs) == (0.8, {"int8": 48, "fp32": 12})
    (folder / "model.tflite").write_bytes(model.graph.read_bytes() + bytes(4))
    with pytest.raises(Unsupported, match=r"its model\.tflite differs from the source"):
        model.compile(given, board.facts)
    with pytest.raises(Unsupported, match=r"for a \.tflite file, and the model is a \.onnx one"):
        Model(tmp_path / "onnx", networks.colour_net(batch=1), images).compile(given, board.facts)
