"""`artifacts`: a folder that was compiled elsewhere, from another graph than our simplified one."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node

from edgebench.errors import Failed, Unsupported
from edgebench.files import read_json
from edgebench.study.config.backends import build_backend
from support import networks
from support.ti.machines import TiTools
from support.ti.variants import Model

# As TI's examples do it, with ONNX Runtime's optimizer on.
COMPILE = """
import sys, numpy, onnxruntime
model, artifacts, tools = sys.argv[1:]
options = {"artifacts_folder": artifacts, "tidl_tools_path": tools, "deny_list:layer_type": "Gemm"}
providers = ["TIDLCompilationProvider", "CPUExecutionProvider"]
settings = onnxruntime.SessionOptions()
session = onnxruntime.InferenceSession(model, settings, providers, [options, {}])
for image in numpy.random.default_rng(1).random((20, 1, 3, 16, 16), numpy.float32):
    session.run([], {"in/put:0": image})
"""
PARAMETERS = """\
session:
  model_path: model/zoo.onnx
  input_shape: !!python/tuple [1, 3]
  runtime_options: {tensor_bits: 8, "advanced_options:params_16bit_names_list": ''}
  target_device: AM62A
"""


@pytest.fixture(scope="module")
def original_zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    zoo, tools = folder / "ONR-CL-1", TiTools(folder)
    for name in ("artifacts", "model"):
        (zoo / name).mkdir(parents=True)
    network = networks.colour_net(batch=1)
    network.graph.node.insert(0, make_node("Identity", ["in/put:0"], ["copy"]))
    network.graph.node[1].input[0] = "copy"
    onnx.save(onnx.shape_inference.infer_shapes(network), zoo / "model/zoo.onnx")
    command = [tools.python, "-c", COMPILE, zoo / "model/zoo.onnx", zoo / "artifacts", tools.path]
    subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": str(tools.path)}, check=True)
    shutil.rmtree(zoo / "artifacts/tempDir")
    (zoo / "param.yaml").write_text(PARAMETERS)
    return zoo


@pytest.fixture
def zoo(original_zoo, tmp_path):
    return shutil.copytree(original_zoo, tmp_path / "zoo")


def edit(file, old, new):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new, 1))


def test_the_graph_that_was_compiled_is_run_as_it_was_compiled(zoo, model, board):
    before = {file: file.stat().st_mtime_ns for file in zoo.rglob("*")}
    artifact = model.compile({"artifacts": str(zoo)}, board.facts)
    ran = model.run(artifact, board.python)
    assert 0 < ran.error < 0.05
    assert ran.fallback == {"g": "Gemm"}
    assert ran.macs == {"int8": networks.COLOUR_NET_MACS - 48, "fp32": 48}
    assert read_json(artifact / "manifest.json")["notes"] == []
    assert {file: file.stat().st_mtime_ns for file in zoo.rglob("*")} == before


def test_its_subfolder_will_do_and_all_that_is_read_is_watched(zoo, model, board):
    for folder in (zoo, zoo / "artifacts"):
        options = {"artifacts": {"net": str(folder)}}
        assert read_json(model.compile(options, board.facts) / "tidl.json")["precision"] == "int8"
        watched = build_backend("tidl", {"use": "tidl", **options}, [Path()]).watched
        assert set(watched) == set(filter(Path.is_file, zoo.rglob("*")))


def test_an_artifact_of_ours_serves_again_and_so_does_its_bare_folder(
    model, tools, board, tmp_path
):
    ours = model.compile(tools.options, board.facts)
    again = model.compile({"artifacts": str(ours)}, board.facts)
    assert read_json(again / "manifest.json")["files"] == read_json(ours / "manifest.json")["files"]
    with pytest.raises(Unsupported, match="are for the AM62A, and the board has the AM67A"):
        model.compile({"artifacts": str(ours)}, board.facts | {"accelerator": "2 x C7x (J722S)"})
    bare = shutil.copytree(ours / "artifacts", tmp_path / "bare")
    artifact = model.compile({"artifacts": str(bare)}, board.facts)
    ran = model.run(artifact, board.python)
    assert (ran.error < 0.05, ran.offload_share, ran.macs) == (True, 1, {})
    assert "holds no model" in read_json(artifact / "manifest.json")["notes"][-1]
    edit(bare / "onnxrtMetaData.txt", b"scores:0", b"logits")
    with pytest.raises(Unsupported, match="it had the tensor 'logits'"):
        model.compile({"artifacts": str(bare)}, board.facts)


def test_a_studys_other_models_do_not_get_its_times(zoo, board, images, tmp_path):
    twin = Model(tmp_path / "twin", networks.colour_net(seed=1, batch=1), images, name="twin")
    with pytest.raises(Unsupported, match=r"another network than twin: on the CPU their .* differ"):
        twin.compile({"artifacts": str(zoo)}, board.facts)
    with pytest.raises(Unsupported, match="has folders for net, and not twin"):
        twin.compile({"artifacts": {"net": str(zoo)}}, board.facts)
    pairs = {name: each[:4].reshape(2, 2, 3, 16, 16) for name, each in images.items()}
    with pytest.raises(Unsupported, match=r"float32 \[1, 3, 16, 16\], not float32 \[2, 3"):
        Model(tmp_path / "pairs", networks.colour_net(batch=2), pairs).compile(
            {"artifacts": str(zoo)}, board.facts
        )


NET = "artifacts/subgraph_0_tidl_net.bin"
WORD = struct.Struct("<I").pack


@pytest.mark.parametrize(
    ("file", "old", "new", "kind", "message"),
    [
        (NET, WORD(0x104), WORD(0), Unsupported, "for the AM68PA, and the board has the AM62A"),
        (NET, WORD(0x20241120), WORD(0x20240719), Unsupported, "SDK 10.0 .* has SDK 10.1"),
        (NET, WORD(0x20241120), b"text", Failed, "unknown format"),
        (NET, None, None, Failed, r"has \d \*_tidl_net.bin for \d offloaded subgraphs"),
        (
            "param.yaml",
            b"AM62A",
            b"AM67A",
            Unsupported,
            "for the AM67A, and the board has the AM62A",
        ),
        ("param.yaml", b"session:", b"- [", Failed, "param.yaml .* unknown format"),
        ("artifacts/subgraph_0_tidl_io_1.bin", None, None, Failed, "comes without its"),
        ("artifacts/allowedNode.txt", None, None, Failed, "the whole model would run on the CPU"),
        ("artifacts/onnxrtMetaData.txt", None, None, Unsupported, r"are for a \.tflite file"),
        ("artifacts/onnxrtMetaData.txt", b"=", b"=1", Unsupported, r"it had 1\d nodes, not 8"),
        ("model/zoo.onnx", None, None, Unsupported, "copy the ONNX file into that folder"),
        ("model/zoo.onnx", b"\x08", b"\xff\xff", Failed, "not a whole ONNX file"),
    ],
)
def test_a_folder_that_does_not_fit_is_refused(zoo, model, board, file, old, new, kind, message):
    edit(zoo / file, old, new) if old else (zoo / file).unlink()
    with pytest.raises(Failed, match=message) as caught:
        model.compile({"artifacts": str(zoo)}, board.facts)
    assert caught.type is kind


def test_an_empty_folder_and_one_that_offloads_nothing_are_refused(model, board, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    with pytest.raises(Failed, match="empty is empty"):
        model.compile({"artifacts": str(folder)}, board.facts)
    (folder / "allowedNode.txt").write_text("1\n0\n")
    with pytest.raises(Unsupported, match="offloads none"):
        model.compile({"artifacts": str(folder)}, board.facts)


def test_eight_bit_artifacts_are_no_int16_row(zoo, model, board):
    with pytest.raises(Unsupported, match="have 8-bit weights, not int16"):
        model.compile({"artifacts": str(zoo)}, board.facts, "int16")


def test_sdk_tells_of_a_board_with_patched_firmware(zoo, model, board):
    artifact = model.compile({"artifacts": str(zoo), "sdk": "10.1"}, board.facts | {"sdk": "10.0"})
    assert read_json(artifact / "tidl.json")["network_version"] == "20241120"
