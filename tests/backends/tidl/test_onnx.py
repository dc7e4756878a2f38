"""Compiling with TI's ONNX Runtime, and running with its provider, against the fakes."""

import sys

import numpy as np
import pytest
from onnx.helper import make_node

from edgebench.backends.tidl.options import SCALE_TYPE
from edgebench.errors import Failed, Unsupported
from edgebench.files import read_json
from support import networks, onnx_files
from support.networks import COLOUR_NET_MACS
from support.ti.machines import TiBoard, TiTools
from support.ti.variants import Model


def asked_of_ti(artifact):
    return read_json(artifact / "records/request.json")["options"]


@pytest.fixture(scope="module")
def built(tmp_path_factory, images):
    """A model in an opset that TI's runtime does not know, and its INT8 artifact."""
    folder = tmp_path_factory.mktemp("built")
    network = networks.colour_net(batch=1, opset=21, last_op="Relu")
    network.ir_version = 10
    del network.graph.node[4:]  # Flatten has changed since opset 19
    network.graph.output[0].CopyFrom(networks.model([], {}, {"p": [1, 16, 1, 1]}).graph.output[0])
    model = Model(folder / "net", network, images)
    return model, model.compile(TiTools(folder).options, TiBoard(folder / "board").facts)


def test_both_precisions_run_wholly_on_the_c7x_and_sixteen_bits_are_closer(model, tools, board):
    errors = {}
    for precision in ("int8", "int16"):
        artifact = model.compile(tools.options, board.facts, precision)
        ran = model.run(artifact, board.python)
        assert ran.macs == {precision: COLOUR_NET_MACS}
        assert (ran.accelerator, ran.offload_share, ran.fallback) == ("C7x", 1, {})
        assert (ran.told["Subgraphs"], ran.told["Offloaded nodes"]) == (1, 7)
        errors[precision] = ran.error
    assert 0 < 20 * errors["int16"] < errors["int8"] < 0.03
    assert (ran.parts["ddr_read_mb"], ran.parts["ddr_write_mb"]) == (3, 1)
    assert ran.parts["compute_ms"] == pytest.approx(5 * ran.parts["copy_in_ms"])
    manifest = read_json(artifact / "manifest.json")
    assert sorted(manifest["files"]) == [
        *("artifacts/allowedNode.txt", "artifacts/onnxrtMetaData.txt"),
        *("artifacts/subgraph_0_tidl_io_1.bin", "artifacts/subgraph_0_tidl_net.bin"),
        *("model.onnx", "tidl.json"),
    ]
    assert "Offloaded Nodes - 7" in (artifact / "records/compile.log").read_text()
    assert manifest["notes"] == []


def test_only_the_first_samples_calibrate_in_as_many_frames_as_they_fill(tmp_path, tools, board):
    bright = np.random.default_rng(0).random((3, 2, 3, 16, 16), np.float32)
    dark_at_first = bright * np.float32([0.1, 0.1, 1]).reshape(3, 1, 1, 1, 1)
    inputs = {"in/put:0": dark_at_first}, {"in/put:0": bright}
    model = Model(tmp_path / "net", networks.colour_net(batch=2), *inputs)
    few, all_ = (model.compile(tools.options, board.facts, size=size) for size in (3, 200))
    frames = [asked_of_ti(each)["advanced_options:calibration_frames"] for each in (few, all_)]
    assert frames == ["2", "3"]
    assert model.run(all_, board.python).error < 0.1 < 0.5 < model.run(few, board.python).error


def test_nodes_on_the_cpu_are_named_though_the_runtime_orders_them_anew(tmp_path, tools, board):
    nodes = [
        make_node("Gemm", ["x", "small"], ["a"], "small"),
        make_node("Gemm", ["x", "large"], ["b"], "large"),
        make_node("Relu", ["a"], ["r"]),
        make_node("Sin", ["b"], ["s"]),
        make_node("Concat", ["r", "s"], ["y"], axis=1),
    ]
    weights = {"small": onnx_files.noise(8, 2), "large": onnx_files.noise(8, 6)}
    network = networks.model(nodes, {"x": [1, 8]}, {"y": [1, 8]}, weights)
    model = Model(tmp_path / "net", network, {"x": onnx_files.noise(4, 1, 8)})
    options = {
        "deny_layers": ["small"],
        "deny_list": ["Relu", "Resize"],
        "accuracy_level": 0,
        "core_number": 1,
        "extra_options": {"debug_level": 1},
    }
    artifact = model.compile(tools.options | options, board.facts)
    assert asked_of_ti(artifact)["accuracy_level"] == "0"
    ran = model.run(artifact, board.python)
    assert ran.fallback == {
        "small": "Gemm: Node in deny list",
        "r": "Relu: Node in deny list",
        "s": "Sin: Unsupported layer",
    }
    assert (ran.offload_share, ran.macs) == (0.75, {"int8": 48, "fp32": 16})
    assert (ran.told["Subgraphs"], ran.told["Offloaded nodes"]) == (2, 2)
    assert ran.error < 0.05
    # Only the one run for the evidence has the debug level, and prints a table for each subgraph.
    assert (ran.told["C7x cycles"], ran.printed.count("Network Cycles")) == (1400, 2)


def test_the_share_of_a_mixed_precision_is_unknown(model, tools, board):
    mixed = {"extra_options": {"advanced_options:mixed_precision_factor": 1.2}}
    ran = model.run(model.compile(tools.options | mixed, board.facts), board.python)
    assert (ran.macs, ran.offload_share) == ({}, 1)


def test_a_quantized_source_keeps_its_scales(tmp_path, tools, board):
    model = Model(tmp_path / "net", onnx_files.qdq_net(), {"x": onnx_files.noise(2, 1, 3, 8, 8)})
    compiled = model.compile(tools.options, board.facts)
    ran = model.run(model.compile({"artifacts": str(compiled)}, board.facts), board.python)
    assert {why.split(":")[0] for why in ran.fallback.values()} == {"MaxPool", "Sigmoid"}
    assert (list(ran.macs), ran.offload_share) == (["int8"], 1)


def test_a_meta_architecture_is_for_detectors_and_must_name_their_tensors(
    tmp_path, tools, board, images
):
    model = Model(tmp_path / "net", networks.colour_net(batch=1, last_op="Sin"), images)
    file = tmp_path / "my detector.prototxt"
    options = tools.options | {"meta_architecture": {"type": 6, "file": str(file)}}
    file.write_text('tidl_yolo {\n  yolo_param {\n    input: "714"\n  }\n}')
    with pytest.raises(Failed, match=r"prototxt names 714, which simplified\.onnx lacks"):
        model.compile(options, board.facts, float_head=True)
    file.write_text(file.read_text().replace("714", "g"))
    offloaded = [
        read_json(model.compile(options, board.facts, float_head=each) / "tidl.json")["subgraphs"]
        for each in (False, True)
    ]
    assert offloaded == [[list(range(6))], [list(range(7))]]


def test_nothing_offloaded_is_no_artifact(model, tools, board):
    every = {"deny_list": ["Conv", "Relu", "GlobalAveragePool", "Flatten", "Gemm", "Identity"]}
    with pytest.raises(Unsupported, match="offloads none of the model's nodes"):
        model.compile(tools.options | every, board.facts)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", r"compiler crashed \(SIGSEGV\): ERROR: TIDL_E_QUANT_STATS_NOT_AVAILABLE$"),
        ("writes nothing", r"has 0 \*_tidl_net.bin for 1 offloaded subgraphs"),
        ("errors", "found errors in the model"),
        ("no library", "TIDLCompilationProvider did not load"),
    ],
)
def test_a_compilation_that_goes_wrong_fails(model, tools, board, fault, message):
    tools.misbehave(fault)
    with pytest.raises(Failed, match=message):
        model.compile(tools.options, board.facts)


def test_a_crash_after_the_last_file_costs_nothing(model, tools, board):
    tools.misbehave("crash at exit")
    assert model.run(model.compile(tools.options, board.facts), board.python).error < 0.1


@pytest.mark.parametrize(
    ("soc", "precision", "stated", "expected"),
    [
        ("AM62A", "int8", {}, "4"),
        ("AM62A", "int8", {SCALE_TYPE: 0}, "0"),
        ("AM62A", "int16", {}, None),
        ("AM68PA", "int8", {}, None),
    ],
)
def test_int8_is_asymmetric_where_the_soc_can(tmp_path, model, soc, precision, stated, expected):
    options = TiTools(tmp_path, soc).options | {"extra_options": stated}
    artifact = model.compile(options, {"accelerator": f"C7x ({soc})", "sdk": "10.1"}, precision)
    given = read_json(artifact / "records/request.json")["options"]
    assert (given.get(SCALE_TYPE), given["max_num_subgraphs"]) == (expected, "16")


def test_a_python_without_tis_build_fails(model, tools, board):
    with pytest.raises(Failed, match="has no TIDLCompilationProvider, so it is not TI's build"):
        model.compile(tools.options | {"python": sys.executable}, board.facts)


def test_tools_for_another_soc_are_refused_before_they_run(tmp_path, model, board):
    for soc in ("AM68PA", "AM67A"):
        tools = TiTools(tmp_path / soc, soc)
        tools.misbehave("crash")
        with pytest.raises(Unsupported, match=f"are for the {soc}, and the board has the AM62A"):
            model.compile(tools.options, board.facts)
    moved = str((tmp_path / "AM68PA/tools/AM68PA/tidl_tools").rename(tmp_path / "moved"))
    with pytest.raises(Unsupported, match="are for the AM68PA"):
        model.compile(tools.options | {"tools_path": moved}, board.facts)
    with pytest.raises(Failed, match=r"has no tidl_model_import_onnx\.so"):
        model.compile(tools.options | {"tools_path": str(tmp_path)}, board.facts)


def test_what_tools_of_another_sdk_compile_is_refused(tmp_path, model, board):
    with pytest.raises(Unsupported, match=r"for SDK 9\.2 .*the board has SDK 10\.1"):
        model.compile(TiTools(tmp_path / "old", sdk="9.2").options, board.facts)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no library", "TIDLExecutionProvider did not load"),
        ("off", "the C7x ran 0 of the 1"),
        ("hiccup", "the C7x ran 0 of the 1"),
        ("not verified", "printed 'TIDL_RT_OVX: ERROR: Verify OpenVX graph failed'"),
    ],
)
def test_a_board_that_does_not_use_its_c7x_fails(built, board, fault, message):
    model, artifact = built
    board.misbehave(fault)
    with pytest.raises(RuntimeError, match=message):
        model.run(artifact, board.python)


def test_a_board_with_the_usual_onnxruntime_fails(built):
    model, artifact = built
    with pytest.raises(RuntimeError, match="has no TIDLExecutionProvider"):
        model.run(artifact, sys.executable)


def test_an_artifact_that_lost_its_list_of_nodes_does_not_run_on_the_cpu(built, board):
    model, artifact = built
    listing = artifact / "artifacts/allowedNode.txt"
    aside = listing.rename(artifact / "aside")
    try:
        with pytest.raises(RuntimeError, match="the C7x ran 0 of the 1"):
            model.run(artifact, board.python)
    finally:
        aside.rename(listing)


def test_ddr_counters_that_stand_still_give_no_figure(built, board):
    model, artifact = built
    board.misbehave("no DDR counters")
    parts = model.run(artifact, board.python).parts
    assert sorted(parts) == ["compute_ms", "copy_in_ms", "copy_out_ms"]
