"""Weights beside the graph: the user's, and those of models too large for one file."""

import numpy as np
import onnx
import pytest
from onnx import helper

from edgebench.backends.registry import BACKENDS
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from edgebench.graph import storage
from edgebench.sources.onnx_file import export
from support import chain, networks, onnx_cases, onnx_files


def dense_net(opset=17):
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["h"]),
        helper.make_node("Reshape", ["h", "shape"], ["r"]),
        helper.make_node("MatMul", ["r", "b"], ["y"]),
    ]
    weights = {"a": onnx_files.noise(64, 80), "b": onnx_files.noise(40, 50)}
    weights["shape"] = np.array([-1, 2, 40])
    return networks.model(nodes, {"x": ["N", 64]}, {"y": ["N", 2, 50]}, weights, opset)


@pytest.fixture
def file(tmp_path):
    return onnx_files.save_with_side_file(dense_net(), tmp_path / "mine/net.onnx")


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(storage, "LARGEST_FILE_BYTES", 4000)


def test_weights_that_fit_are_taken_in_even_through_a_link(file, tmp_path):
    (file.parent / "weights.bin").rename(tmp_path / "blob")
    (file.parent / "weights.bin").symlink_to(tmp_path / "blob")
    export(tmp_path / "out.onnx", tmp_path, file)
    assert onnx.load(tmp_path / "out.onnx", load_external_data=False) == dense_net()


def test_missing_or_truncated_weights_are_named(file, tmp_path):
    weights = file.parent / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:21_000])
    with pytest.raises(Failed, match=r"weights\.bin is truncated: it has 21,000 .* 'b' end at 28,"):
        export(tmp_path / "out.onnx", tmp_path, file)
    weights.unlink()
    with pytest.raises(Failed, match=r"mine/weights\.bin, which is missing"):
        export(tmp_path / "out.onnx", tmp_path, file)


def test_weights_outside_the_models_folder_are_refused(file, tmp_path):
    model = storage.load_structure(file)
    model.graph.initializer[0].external_data[0].value = "../mine/weights.bin"
    file.write_bytes(model.SerializeToString())
    with pytest.raises(Failed, match="must be in its own folder"):
        export(tmp_path / "out.onnx", tmp_path, file)


def test_a_large_model_can_be_saved_over_itself(tmp_path, low_limit):
    file = tmp_path / "net.onnx"
    storage.save(dense_net(), file)
    storage.save(storage.load_structure(file), file)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["net.onnx", "net.onnx.data"]
    assert storage.load(file) == dense_net()


@pytest.mark.parametrize("backend", ["onnxruntime", "tvm"])
def test_a_large_model_goes_through_every_stage(tmp_path, low_limit, backend):
    folder = tmp_path / "work"
    onnx_cases.run_shared_stages(networks.save(dense_net(opset=11), tmp_path / "in.onnx"), folder)
    interface = read_json(folder / "interface.json")
    assert (interface["macs"], interface["notes"]) == (64 * 80 + 2 * 40 * 50, [])
    assert (folder / "simplified.onnx").stat().st_size < storage.LARGEST_FILE_BYTES
    for precision, least_db in {"fp32": 100, "fp16": 60, "int8": 25}.items():
        found = chain.run_variant(BACKENDS[backend], precision, folder)
        write_json(folder / f"{backend}.json", {precision: found})
        assert onnx_cases.outcome(dense_net(), folder, backend, precision)["sqnr_db"] > least_db
        assert sum(found["macs"].values()) == interface["macs"]
    if backend == "onnxruntime":
        files = read_json(folder / "onnxruntime-fp32/artifact/manifest.json")["files"]
        assert list(files) == ["model.onnx", "model.onnx.data"]
        assert files["model.onnx.data"]["bytes"] == 4 * (64 * 80 + 40 * 50)


def test_litert_refuses_a_large_model_without_reading_it(file):
    model = storage.load_structure(file)
    model.graph.initializer[0].dims[:] = [64, 10_000_000]
    file.with_name("simplified.onnx").write_bytes(model.SerializeToString())
    onnx_cases.run_backend("litert", [file.parent])
    found = read_json(file.with_name("litert.json"))["fp32"]
    assert found["status"] == "unsupported"
    assert "over 2 GB" in found["reason"]
