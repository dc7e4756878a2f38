"""The sums go wrong only on x86 without VNNI, so the tests also check what is stored."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime.quantization import QuantType

from edgebench.api.backend import BuildRequest
from edgebench.api.precision import INT8
from edgebench.backends.onnxruntime.build import build
from edgebench.backends.onnxruntime.runtime import Session
from edgebench.graph.session import open_plain, open_quantized
from edgebench.graph.signs import UNSIGNED_NOTE, unsign_wide_weights
from support import networks, onnx_files

FORMS = ["QDQ", "QOperator", "dynamic"]
AVX2 = {"arch": "x86_64", "isa": ["avx2"]}
INPUTS = {"x": np.random.default_rng(1).random((1, 3, 8, 8), np.float32)}


def assert_near_the_float_net(outputs):
    expected = open_plain(onnx_files.wide_net(None))(INPUTS)
    np.testing.assert_allclose(outputs["y"], expected["y"], rtol=0.02)


def weight_types(model):
    tensors = (each for each in model.graph.initializer if len(each.dims) > 1)
    return {helper.tensor_dtype_to_np_dtype(each.data_type).name for each in tensors}


def built(model, facts, folder):
    (artifact := folder / "artifact").mkdir()
    found = build(BuildRequest(networks.save(model, folder / "net.onnx"), artifact, facts, INT8))
    return found["notes"], weight_types(onnx.load(artifact / "model.onnx"))


@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
@pytest.mark.parametrize("form", FORMS)
def test_the_reference_and_the_artifact_do_not_saturate(tmp_path, form, activations):
    is_safe = (form, activations) == ("QOperator", QuantType.QInt8)
    found = built(onnx_files.wide_net(form, activations, per_channel=True), AVX2, tmp_path)
    assert found == (([], {"int8"}) if is_safe else ([UNSIGNED_NOTE], {"uint8"}))
    assert_near_the_float_net(Session(tmp_path / "artifact", threads=1).run(INPUTS))
    assert_near_the_float_net(open_quantized(tmp_path / "net.onnx", tmp_path)(INPUTS))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["artifact", "net.onnx"]


@pytest.mark.parametrize("facts", [AVX2 | {"isa": ["avx_vnni"]}, {"arch": "aarch64", "isa": []}])
def test_other_cpus_keep_the_signed_weights(tmp_path, facts):
    assert built(onnx_files.wide_net("QDQ"), facts, tmp_path) == ([], {"int8"})


def test_7_bit_weights_keep_their_fast_kernels(tmp_path):
    assert built(onnx_files.qdq_net(signed=False), AVX2, tmp_path) == ([], {"int8"})


def test_weights_without_a_zero_point_and_with_another_reader_keep_their_values():
    weights = {"w": np.array([[-128, 0], [3, 5]], np.int8), "scale": np.float32([0.5, 2])}
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scale"], ["real"], axis=0),
        helper.make_node("Cast", ["w"], ["steps"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Sum", ["x", "real", "steps"], ["y"]),
    ]
    model = networks.model(nodes, {"x": [2, 2]}, {"y": [2, 2]}, weights)
    assert unsign_wide_weights(model.graph, Path())
    assert open_plain(model)({"x": np.zeros((2, 2), "f")})["y"].tolist() == [[-192, 0], [9, 15]]
