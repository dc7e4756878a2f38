import numpy as np
import onnx
import pytest

from edgebench.errors import Unsupported
from edgebench.graph.macs import write_operations
from edgebench.graph.session import open_plain
from edgebench.graph.tensors import describe
from edgebench.sources.formats import operator_source
from edgebench.sources.single_operator import export


def generated(folder, op, values):
    """Its MACs, once it has run and given the shape that it declares."""
    export(folder / "m.onnx", folder, **operator_source(op, values).settings)
    model = onnx.load(folder / "m.onnx")
    onnx.checker.check_model(model, full_check=True)
    given, result = (describe(each[0]).shape for each in (model.graph.input, model.graph.output))
    assert [*open_plain(folder / "m.onnx")({"x": np.ones(given, np.float32)})["y"].shape] == result
    assert len(model.graph.node) == 1
    return write_operations(model, folder / "ops.csv")


@pytest.mark.parametrize("form", ["matmul", "conv1x1"])
@pytest.mark.parametrize("m", [1, 7, 12, 16])
def test_both_forms_of_a_gemm_do_the_same_work(tmp_path, form, m):
    assert generated(tmp_path, "gemm", {"m": m, "k": 5, "n": 3, "as": form}) == m * 5 * 3


@pytest.mark.parametrize(
    ("values", "macs"),
    [
        ({}, 7 * 7 * 6 * 6 * 9),
        ({"groups": "depthwise"}, 7 * 7 * 6 * 9),
        ({"groups": 2, "out_channels": 4, "kernel": 1}, 7 * 7 * 4 * 3),
        ({"kernel": 2, "stride": 2, "batch": 3}, 3 * 4 * 4 * 6 * 6 * 4),
    ],
)
def test_a_convolution_has_the_asked_shape(tmp_path, values, macs):
    assert generated(tmp_path, "conv", {"channels": 6, "size": 7, **values}) == macs


@pytest.mark.parametrize(
    ("op", "values", "cause"),
    [
        ("conv", {"channels": 6, "size": 7, "groups": 4}, "6 channels do not divide into 4 groups"),
        ("gemm", {"m": 1, "k": 10**5, "n": 10**5}, "more than a gigabyte"),
    ],
)
def test_an_impossible_point_says_why(tmp_path, op, values, cause):
    with pytest.raises(Unsupported, match=cause):
        generated(tmp_path, op, values)
