import csv

import numpy as np
import onnx
import onnxsim
import pytest
from onnx import helper

from edgebench.errors import Failed
from edgebench.files import read_json
from edgebench.graph.simplify import simplify
from edgebench.sources.onnx_file import export
from support import networks


@pytest.fixture
def simplified(tmp_path):
    def build(network, **settings):
        shape = {"batch": None, "shapes": {}, "size": None, "layout": None} | settings
        files = [tmp_path / name for name in ("simplified.onnx", "ops.csv", "interface.json")]
        simplify(networks.save(network, tmp_path / "in.onnx"), *files, shape)
        with files[1].open() as table:
            return onnx.load(files[0]), list(csv.DictReader(table)), read_json(files[2])

    return build


def relu(shape):
    return networks.model([helper.make_node("Relu", ["x"], ["y"])], {"x": shape}, {"y": shape})


def test_an_old_graph_is_simplified_named_and_raised_to_an_opset_that_quantizes(simplified):
    model, rows, interface = simplified(networks.colour_net(opset=11), batch=2)
    assert "Identity" not in [row["op"] for row in rows]
    assert len({row["node"] for row in rows} - {""}) == len(rows)
    assert model.opset_import[0].version >= 13
    assert (interface["macs"], interface["notes"]) == (networks.COLOUR_NET_MACS, [])
    assert rows[0]["shapes"] == "[2x3x16x16] [16x3x3x3] [16] -> [2x16x8x8]"
    assert int(rows[0]["weight_bytes"]) == 4 * (16 * 27 + 16)
    assert int(rows[0]["activation_bytes"]) == 4 * 2 * (3 * 256 + 16 * 64)


def test_a_simplifier_that_changes_the_outputs_is_caught(simplified, monkeypatch):
    other = networks.colour_net(seed=1)
    monkeypatch.setattr(
        onnxsim, "simplify", lambda _, output_path, **__: onnx.save(other, output_path)
    )
    model, _, interface = simplified(networks.colour_net())
    assert model.graph.initializer == networks.colour_net().graph.initializer
    assert "it changed the outputs" in interface["notes"][0]


@pytest.mark.parametrize(
    ("declared", "settings", "fixed"),
    [
        (["N", 3, "H", "W"], {"size": [4, 6]}, [1, 3, 4, 6]),
        ([-1, None, None, 1], {"size": 5, "batch": 2}, [2, 5, 5, 1]),
        (["N", "T"], {"shapes": {"x": [3, 7]}}, [3, 7]),
        ([4, 2], {}, [4, 2]),
    ],
)
def test_dynamic_axes_are_fixed(simplified, declared, settings, fixed):
    interface = simplified(relu(declared), **settings)[2]
    assert (interface["inputs"]["x"]["shape"], interface["batch"]) == (fixed, fixed[0])


@pytest.mark.parametrize(
    ("declared", "settings", "message"),
    [
        (["N", "T"], {}, r"axis 1 \('T'\) of input 'x' is dynamic"),
        ([1, 2], {"batch": 4}, "batch is 4, but input 'x' fixes axis 0 at 1"),
        ([1, 3, 8, 8], {"size": 4}, "preprocess.size is 4, but input 'x' fixes axis 2 at 8"),
        ([1, 2], {"shapes": {"z": [1]}}, "names 'z', but the inputs are x"),
        ([1, 2], {"shapes": {"x": [1, 3]}}, r"gives \[1, 3\] for 'x'"),
    ],
)
def test_shapes_that_cannot_be_had_are_named(simplified, declared, settings, message):
    with pytest.raises(Failed, match=message):
        simplified(relu(declared), **settings)


@pytest.mark.parametrize(
    ("op", "attributes", "shape", "weights", "macs"),
    [
        ("Conv", {"group": 2, "dilations": [2, 2]}, [1, 4, 7, 7], [6, 2, 3, 3], 6 * 3 * 3 * 2 * 9),
        ("ConvTranspose", {"strides": [2, 2]}, [1, 4, 5, 5], [4, 3, 2, 2], 4 * 25 * 3 * 4),
        ("Gemm", {"transA": 1}, [5, 2], [5, 7], 2 * 7 * 5),
        ("MatMul", {}, [1, 3, 4, 5], [5, 6], 3 * 4 * 6 * 5),
        ("Mul", {}, [1, 4], [4], 0),
    ],
)
def test_macs(simplified, op, attributes, shape, weights, macs):
    node = helper.make_node(op, ["x", "w"], ["y"], "=1+1", **attributes)
    values = {"w": np.random.default_rng(0).random(weights, np.float32)}
    _, rows, _ = simplified(networks.model([node], {"x": shape}, {"y": None}, values))
    assert sum(int(row["macs"]) for row in rows) == macs
    assert not any(row["node"].startswith("=") for row in rows), "a spreadsheet would run it"


def test_an_onnx_file_cut_at_any_byte_is_refused(tmp_path):
    whole = relu([1, 2]).SerializeToString()
    for length in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(Failed, match="not a whole ONNX file"):
            export(tmp_path / "out.onnx", tmp_path, tmp_path / "cut.onnx")


def test_a_sequence_axis_is_no_batch_and_an_uncounted_layer_leaves_no_total(simplified):
    weights = {"w": np.ones((1, 3, 6), np.float32), "r": np.ones((1, 3, 3), np.float32)}
    node = helper.make_node("RNN", ["x", "w", "r"], ["", "y"], hidden_size=3)
    interface = simplified(networks.model([node], {"x": [20, 1, 6]}, {"y": [1, 1, 3]}, weights))[2]
    assert (interface["batch"], interface["macs"]) == (1, None)
