"""IREE compiles for the device's CPU, and tells what each dispatch computes."""

import struct

import numpy as np
import pytest
from onnx.helper import make_node

from edgebench.analysis.layers.network import Network
from edgebench.api.precision import FP32
from edgebench.backends.iree.device.profiler import TRANSFER, mean_steps
from edgebench.backends.registry import BACKENDS
from edgebench.engine import environments
from edgebench.errors import Failed
from edgebench.files import read_json
from quantization.sensitivity.variants import sqnr_of_outputs
from support import networks, onnx_cases
from support.apart import run_apart
from support.block import block_net, check_block
from support.onnx_cases import run_python
from support.onnx_files import noise

EM_AARCH64 = 183
BUILD_FOR_A_PI = """
import sys
from pathlib import Path
from edgebench.backends.iree.build import build
from edgebench.api.backend import BuildRequest
facts = {"arch": "aarch64", "cpu": "Cortex-A72", "isa": ["asimd"]}
build(BuildRequest(*map(Path, sys.argv[1:]), facts))
"""


def twins_net():
    """Products of one shape, which share a function."""
    names = ("first", "second", "third")
    nodes = [
        make_node("MatMul", [source, f"{name}.w"], [result], name)
        for name, source, result in zip(names, "xab", "aby", strict=True)
    ]
    weights = {f"{name}.w": noise(8, 8, seed=seed) for seed, name in enumerate(names)}
    return networks.model(nodes, {"x": [1, 8]}, {"y": [1, 8]}, weights)


def foreign_net():
    node = make_node("Inverse", ["x"], ["y"], "undo", domain="com.microsoft")
    model = networks.model([node], {"x": [1, 3, 3]}, {"y": [1, 3, 3]})
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    root = tmp_path_factory.mktemp("iree")
    for name, build in {"block": block_net, "twins": twins_net, "odd": foreign_net}.items():
        onnx_cases.run_shared_stages(networks.save(build(), root / f"{name}.onnx"), root / name)
    (root / "twins/keep_float").write_text("second")
    wanted = [("block", "int8"), ("twins", "fp32"), ("twins", "fp16"), ("twins", "int8")]
    return run_apart("iree", [(root / name, each) for name, each in [*wanted, ("odd", "fp32")]])


def sqnr_db(variant):
    outputs = np.load(variant.found["outputs"], allow_pickle=True)
    return sqnr_of_outputs(variant.folder, outputs)["y"]


@pytest.mark.slow
def test_a_quantized_block_multiplies_integers(variants):
    assert sqnr_db(variants["block", "int8"]) > 20
    profile = check_block(variants["block", "int8"], "int8")
    assert any(layer.only_moves_data and layer.bytes for layer in profile.layers)


@pytest.mark.parametrize(
    ("precision", "ran_in", "least_db"),
    [
        ("fp16", ["fp32"] * 3, 50),  # its products widen their factors
        ("int8", ["int8", "fp32", "int8"], 25),
    ],
)
def test_each_product_has_its_own_layer_and_precision(variants, precision, ran_in, least_db):
    variant = variants["twins", precision]
    assert sqnr_db(variant) > least_db
    assert variant.found["macs"] == {each: 64 * ran_in.count(each) for each in ran_in}
    layers = variant.profile(Network(variant.folder / "simplified.onnx")).layers
    products = [layer for layer in layers if layer.nodes]
    assert [layer.nodes for layer in products] == [("first",), ("second",), ("third",)]
    assert [layer.precision for layer in products] == ran_in
    assert len({layer.name for layer in layers}) == len(layers)


def test_an_operator_that_it_cannot_convert_is_named(variants):
    assert variants["odd", "fp32"].found == {
        "status": "unsupported",
        "reason": "IREE cannot convert the Inverse at the node undo",
    }


def test_it_compiles_for_the_facts_and_not_for_the_host(variants, tmp_path):
    graph = variants["twins", "fp32"].folder / "simplified.onnx"
    run_python(environments.python("iree"), "-c", BUILD_FOR_A_PI, graph, tmp_path)
    module = (tmp_path / "model.vmfb").read_bytes()
    assert struct.unpack_from("<H", module, module.index(b"\x7fELF") + 18) == (EM_AARCH64,)
    flags = " ".join(read_json(tmp_path / "model.json")["flags"])
    assert "cpu=cortex-a72" in flags
    assert "-dotprod" in flags
    assert "not for riscv64" in BACKENDS["iree"].why_not(FP32, {"arch": "riscv64"})


def dispatch(run, index, name, start_ms, end_ms):
    times = {"start_host_time_ns": start_ms * 1e6, "end_host_time_ns": end_ms * 1e6}
    place = {"submission_id": run, "command_buffer_id": 1, "command_index": index}
    return {"record_type": "host_execution_event", "op": "dispatch", "key": name, **place, **times}


def test_concurrent_dispatches_share_their_time_and_a_fill_gets_its_pause():
    fill = {"record_type": "command_operation", "op": "fill", "command_buffer_id": 1}
    records = [fill | {"command_index": 2}]
    for run, pace in enumerate([100, 1, 3]):  # the first only warms up
        spans = {("b", 1): (2, 3), ("a", 0): (0, 4), ("c", 4): (6, 7), ("c", 6): (8, 10)}
        for (name, index), span in spans.items():
            records.append(dispatch(run, index, name, *(1000 * run + pace * at for at in span)))
    steps = [(step["name"], step["time_ms"]) for step in mean_steps(records, 1, 2)]
    assert steps == [("a", 7), ("b", 1), (TRANSFER, 4), ("c", 2), ("c", 4)]
    with pytest.raises(Failed, match="the same dispatches in each run"):
        mean_steps(records[:-1], 1, 2)
