import numpy as np
import pytest
from onnx import helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from edgebench.backends.onnx_recipes import cpu_recipe
from edgebench.backends.onnxruntime.readback import macs_by_precision
from edgebench.backends.onnxruntime.runtime import Session
from support import networks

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
    assert cpu_recipe("int8", {"arch": arch, "isa": isa}).settings == {"reduce_range": reduced}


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
    Session(tmp_path, threads=1).write_evidence(tmp_path, INPUTS)
    assert macs_by_precision(tmp_path, tmp_path) == {"int8": 32 * 16, "fp32": 16 * 4}
