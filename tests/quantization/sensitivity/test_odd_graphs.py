import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from edgebench.errors import Unsupported
from edgebench.graph import storage
from edgebench.quantization.quantize import to_fp16, to_qdq
from edgebench.quantization.sensitivity import trials
from edgebench.quantization.sensitivity.errors_csv import Row, worst_nodes, write_errors
from edgebench.quantization.sensitivity.matching import likeness_of, twins
from quantization.sensitivity.variants import measure, rows_of
from support import networks, onnx_cases, onnx_files
from support.onnx_files import noise


def int8(folder, **settings):
    quantized = folder / "int8.onnx"
    to_qdq(folder / "simplified.onnx", folder / "ranges.json", quantized, False, False)
    return measure(folder, "int8", quantized=quantized, **settings)


def branching_net():
    """The branches read a tensor of the enclosing graph, and a sequence comes after them."""

    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, [1, 8])
        return helper.make_graph([make_node(op, ["h"], [op])], op, [], [result])

    nodes = [
        make_node("MatMul", ["x", "w"], ["h"], "=product"),
        make_node("ReduceSum", ["x"], ["total"], keepdims=0),
        make_node("Greater", ["total", "four"], ["is_large"]),
        make_node("If", ["is_large"], ["z"], then_branch=branch("Sin"), else_branch=branch("Cos")),
        make_node("SplitToSequence", ["z"], ["parts"], axis=1),
        make_node("ConcatFromSequence", ["parts"], ["y"], axis=0),
    ]
    weights = {"w": noise(8, 8), "four": np.float32(4)}
    return networks.model(nodes, {"x": [1, 8]}, {"y": [8, 1]}, weights)


def integer_net():
    model = networks.model([make_node("Neg", ["x"], ["y"])], {"x": [1, 4]}, {"y": [1, 4]})
    return onnx_files.typed(model, x=TensorProto.INT32, y=TensorProto.INT32)


@pytest.mark.parametrize(
    "build",
    [
        *(onnx_files.text_net, onnx_files.scalar_net, onnx_files.opset_7_net, onnx_files.half_net),
        *(onnx_files.nms_net, onnx_files.nonzero_net, onnx_files.with_function, branching_net),
    ],
)
def test_every_tensor_has_figures_or_the_reason_for_none(staged, build):
    folder = staged(build)
    graph = storage.load_structure(folder / "simplified.onnx").graph
    to_fp16(folder / "simplified.onnx", folder / "fp16.onnx")
    tables = {
        int8(folder): (10, 70),
        measure(folder, "fp16", quantized=folder / "fp16.onnx"): (45, 151),
        measure(folder, "flag", "edgebench.backends.tensorrt.errors"): (45, 151),
    }
    for table, (least, most) in tables.items():
        rows = rows_of(table)
        assert {name for node in graph.node for name in node.output if name} <= rows.keys()
        for row in rows.values():
            assert row["note"] or (row["sqnr_db"] and row["alone_sqnr_db"])
        [(node, worst_db)] = worst_nodes(table, 1)
        assert node in [each.name for each in graph.node] and least < worst_db < most


def test_a_selection_is_judged_by_the_floats_that_it_reads(staged):
    rows = rows_of(int8(staged(onnx_files.nms_net)))
    assert (rows["boxes"]["sqnr_db"], rows["kept"]["sqnr_db"]) == ("", "")
    assert "selected by the data" in rows["boxes"]["note"]
    assert float(rows["column"]["alone_sqnr_db"]) < 60  # only the scores depend on it


@pytest.mark.parametrize(
    ("build", "cause"),
    [(onnx_files.qdq_net, "already quantized"), (integer_net, "no float tensor")],
)
def test_a_model_without_floats_is_unsupported(staged, build, cause):
    folder = staged(build)
    with pytest.raises(Unsupported, match=cause):
        measure(folder, "none", quantized=folder / "simplified.onnx")


def test_weights_in_a_side_file_give_the_same_table(staged, tmp_path, monkeypatch):
    def wide_net():
        nodes = [make_node("MatMul", ["x", "w"], ["h"]), make_node("MatMul", ["h", "v"], ["y"])]
        weights = {"w": noise(64, 64), "v": noise(64, 64, seed=1)}
        return networks.model(nodes, {"x": [1, 64]}, {"y": [1, 64]}, weights)

    expected = int8(staged(wide_net)).read_text()
    monkeypatch.setattr(storage, "LARGEST_FILE_BYTES", 4000)
    onnx_cases.run_shared_stages(networks.save(wide_net(), tmp_path / "n.onnx"), tmp_path / "n")
    assert int8(tmp_path / "n").read_text() == expected
    assert {file.name for file in tmp_path.glob("n/*.data")} >= {"int8.onnx.data"}


def test_samples_are_limited_by_the_pool_the_calibration_and_the_work(staged, monkeypatch):
    def samples(**settings):
        return int(rows_of(int8(staged(onnx_files.residual_net), **settings))["y"]["samples"])

    assert (samples(), samples(calibration_size=2)) == (onnx_cases.BATCHES, 2)
    monkeypatch.setattr(trials, "BUDGET_MACS", 1)
    assert samples() == 1


def test_names_stay_text_and_come_back_as_they_were(tmp_path):
    table = tmp_path / "errors.csv"
    rows = [
        Row("float", "Add", "f", 9.0),
        Row("'fine", "Conv", "c", 9.0, 30.0),
        Row("relu", "Relu", "r", 9.0, -3.0, counted_with="=1+1"),
        *(Row("=1+1", "Split", name, 9.0, -3.0) for name in ("@a", "b")),
    ]
    write_errors(table, rows)
    assert table.read_text().splitlines()[1].startswith("'=1+1,Split,'@a,9.00,-3.00,")
    assert worst_nodes(table, 5) == [("=1+1", -3), ("'fine", 30)]
    table.write_text("")
    assert worst_nodes(table, 5) == []


def test_a_tensor_is_known_in_any_layout_and_not_taken_for_another():
    generator = np.random.default_rng(0)
    tensors = {str(n): generator.normal(size=(4, 5, 6)).astype(np.float32) for n in range(100)}
    others = {f"{name}T": likeness_of(each.T * 1.00001) for name, each in tensors.items()}
    tensors["rectified"] = np.maximum(tensors["0"], 0)
    assert twins(tensors, others) == {str(n): [f"{n}T"] for n in range(100)}
