import csv
import os
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxsim
import pytest
from onnx import TensorProto, helper

from edgebench.backends.registry import BACKENDS
from edgebench.errors import Failed, Unsupported
from edgebench.files import read_json
from edgebench.graph.passes import fold_pads_into_pools
from edgebench.graph.session import open_plain
from edgebench.graph.simplify import simplify
from edgebench.sources.onnx_file import export
from support import chain, networks, onnx_cases, onnx_files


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


def test_a_sequence_axis_is_no_batch_and_every_step_counts(simplified):
    weights = {"w": np.ones((1, 3, 6), np.float32), "r": np.ones((1, 3, 3), np.float32)}
    node = helper.make_node("RNN", ["x", "w", "r"], ["", "y"], hidden_size=3)
    interface = simplified(networks.model([node], {"x": [20, 1, 6]}, {"y": [1, 1, 3]}, weights))[2]
    assert (interface["batch"], interface["macs"]) == (1, 20 * 3 * (6 + 3))


def test_a_simplifier_that_crashes_still_leaves_an_opset_that_quantizes(simplified, monkeypatch):
    monkeypatch.setattr(onnxsim, "simplify", lambda *_, **__: os._exit(139))
    model, _, interface = simplified(networks.colour_net(opset=11))
    assert model.opset_import[0].version == 13
    assert [axis.dim_value for axis in model.graph.output[0].type.tensor_type.shape.dim] == [1, 3]
    assert interface["notes"] == [
        "The graph is not simplified, as onnxsim did not succeed: it crashed or ran out of memory."
    ]


def test_fusions_that_change_the_outputs_cost_only_the_fusions(simplified, monkeypatch):
    real = onnxsim.simplify

    def wrong_when_fusing(graph, output_path, skipped_optimizers, **options):
        real(graph, output_path=output_path, skipped_optimizers=skipped_optimizers, **options)
        if "fuse_bn_into_conv" not in skipped_optimizers:
            onnx.save(onnx_files.sensor_net(), output_path)

    monkeypatch.setattr(onnxsim, "simplify", wrong_when_fusing)
    _, rows, interface = simplified(onnx_files.opset_7_net())
    assert "BatchNormalization" in [row["op"] for row in rows]
    assert "layers are not fused" in interface["notes"][0]


@pytest.mark.parametrize(("opset", "has_int8"), [(11, True), (9, False)])
def test_an_opset_that_cannot_be_raised_keeps_what_precisions_it_can(
    tmp_path, monkeypatch, opset, has_int8
):
    def refuse(*_):
        raise RuntimeError("no adapter")

    monkeypatch.setattr(onnx.version_converter, "convert_version", refuse)
    network, folder = onnx_files.residual_net(), tmp_path / "work"
    network.opset_import[0].version = opset
    onnx_cases.run_shared_stages(networks.save(network, tmp_path / "in.onnx"), folder)
    (note,) = read_json(folder / "interface.json")["notes"]
    assert f"stays at opset {opset}" in note and "no adapter" in note
    run = partial(chain.run_variant, BACKENDS["onnxruntime"], folder=folder)
    assert run("fp16")["status"] == "ok"
    if has_int8:
        assert set(run("int8")["macs"]) == {"int8"}
    else:
        with pytest.raises(Unsupported, match="opset, 9, has no INT8"):
            run("int8")


def test_axes_of_one_name_share_a_length_and_a_state_needs_no_batch_in_front(simplified):
    shapes = {"x": ["batch", "time"], "mask": ["batch", "time"], "state": [2, "batch", 1]}
    node = helper.make_node("Sum", list(shapes), ["y"])
    network = networks.model([node], shapes, {"y": [2, 1, 1]})  # as it was traced
    interface = simplified(network, batch=3, shapes={"x": [3, 5]})[2]
    assert [each["shape"] for each in interface["inputs"].values()] == [[3, 5], [3, 5], [2, 3, 1]]
    assert interface["outputs"]["y"]["shape"] == [2, 3, 5]


def test_an_input_without_a_shape_needs_one(simplified):
    with pytest.raises(Failed, match="input 'x' has no shape"):
        simplified(relu(None))
    assert simplified(relu(None), shapes={"x": [2, 3]})[2]["outputs"]["y"]["shape"] == [2, 3]


def test_a_length_that_the_graph_cannot_take_is_named(simplified):
    node = helper.make_node("Reshape", ["x", "to"], ["y"])
    network = networks.model([node], {"x": [1, "T"]}, {"y": [1, 4]}, {"to": np.array([1, 4])})
    with pytest.raises(Failed, match=r"does not run with 'x' as \[1, 5\]"):
        simplified(network, shapes={"x": [1, 5]})


def test_what_is_not_a_tensor_of_numbers_is_refused(simplified):
    network = relu([1, 2])
    network.graph.node[0].CopyFrom(
        helper.make_node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_int64s=[0, 1])
    )
    scores = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    by_class = helper.make_map_type_proto(TensorProto.INT64, scores)
    network.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(by_class))
    with pytest.raises(Unsupported, match=r"output 'y' is of sequence type.*without ZipMap"):
        simplified(network)
    with pytest.raises(Unsupported, match="input 'x' is of type STRING"):
        simplified(onnx_files.typed(relu([1]), x=TensorProto.STRING))


def test_functions_are_inlined(simplified):
    rows = simplified(onnx_files.with_function())[1]
    assert [row["op"] for row in rows][-2:] == ["Sigmoid", "Mul"]


@pytest.mark.parametrize(
    ("build", "shape"), [(onnx_files.nms_net, [1, None, 4]), (onnx_files.nonzero_net, [2, None])]
)
def test_a_length_that_depends_on_the_data_is_none(simplified, build, shape):
    interface = simplified(build())[2]
    assert [output["shape"] for output in interface["outputs"].values()] == [shape]
    assert interface["notes"] == []


def test_integer_inputs_and_outputs_tell_what_they_stand_for(simplified):
    network = onnx_files.qdq_net_on_integers()
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in network.graph.initializer}
    interface = simplified(network)[2]
    assert interface["quantized"]
    for side, name in (("inputs", "x"), ("outputs", "y")):
        (tensor,) = interface[side].values()
        expected = {key: stored[f"{name}_{key}"].item() for key in ("scale", "zero_point")}
        assert (tensor["dtype"], tensor["quantization"]) == ("uint8", expected)


def test_a_float_graph_with_a_quantized_input_is_not_quantized(simplified):
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "scale"], ["real"]),
        helper.make_node("MatMul", ["real", "w"], ["logit"]),
        helper.make_node("Sigmoid", ["logit"], ["score"]),
        helper.make_node("Flatten", ["score"], ["y"], axis=0),
    ]
    weights = {"scale": np.float32(0.5), "w": onnx_files.noise(4, 1)}
    network = networks.model(nodes, {"x": [2, 4]}, {"y": [1, 2], "logit": [2, 1]}, weights)
    interface = simplified(onnx_files.typed(network, x=TensorProto.UINT8))[2]
    assert not interface["quantized"]
    assert interface["inputs"]["x"]["quantization"] == {"scale": 0.5, "zero_point": 0}
    assert [output["sigmoid"] for output in interface["outputs"].values()] == [True, False]


def test_a_batch_of_images_is_one_whatever_the_output(simplified):
    nodes = [helper.make_node("Flatten", ["x"], ["y"], axis=3)]
    assert simplified(networks.model(nodes, {"x": [4, 3, 2, 7]}, {"y": [24, 7]}))[2]["batch"] == 4


@pytest.mark.parametrize(
    ("op", "expected"), [("Sigmoid", True), ("Softmax", True), ("Tanh", False)]
)
def test_a_probability_is_known_through_what_keeps_it_one(simplified, op, expected):
    nodes = [
        helper.make_node(op, ["x"], ["p"]),
        helper.make_node("Clip", ["p", "least"], ["clipped"]),
        helper.make_node("Gather", ["clipped", "second"], ["y"], axis=1),
    ]
    weights = {"least": np.float32(1e-6), "second": np.array([1])}
    interface = simplified(networks.model(nodes, {"x": [1, 2]}, {"y": [1, 1]}, weights))[2]
    assert interface["outputs"]["y"]["sigmoid"] == expected


@pytest.mark.parametrize(
    ("activation", "pads", "fill", "is_folded"),
    [
        ("Relu", [0, 0, 1, 0, 0, 0, 2, 1], 0, True),
        ("Neg", [0, 0, 1, 1, 0, 0, 1, 1], 0, False),
        ("Relu", [0, 0, 1, 1, 0, 0, 1, 1], 0.5, False),
        ("Relu", [0, 0, 3, 3, 0, 0, 3, 3], 0, False),
        ("Relu", [0, 1, 1, 1, 0, 0, 1, 1], 0, False),
    ],
)
def test_a_pad_joins_its_max_pooling_where_its_zeros_cannot_win(activation, pads, fill, is_folded):
    nodes = [
        helper.make_node(activation, ["x"], ["r"]),
        helper.make_node("Pad", ["r", "pads", "fill"], ["p"]),
        helper.make_node("MaxPool", ["p"], ["y"], kernel_shape=[3, 3], strides=[2, 2]),
    ]
    weights = {"pads": np.array(pads), "fill": np.array(fill, np.float32)}
    model = networks.model(nodes, {"x": [1, 2, 7, 7]}, {"y": None}, weights)
    inputs = {"x": np.random.default_rng(0).normal(size=(1, 2, 7, 7)).astype(np.float32)}
    expected = open_plain(model)(inputs)["y"]
    fold_pads_into_pools(model.graph, Path())
    assert len(model.graph.node) == 3 - is_folded
    assert np.array_equal(open_plain(model)(inputs)["y"], expected)
