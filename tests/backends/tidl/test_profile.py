"""Subgraphs, copies and the CPU's nodes as layers, against the fakes."""

import os
import subprocess

import pytest
from onnx.helper import make_node

from edgebench.analysis.layers.layers_csv import tabulate
from edgebench.analysis.layers.network import Network
from edgebench.api.profile import Layer
from edgebench.backends.tidl import formats, profile
from edgebench.engine.environments import SCRIPTS
from edgebench.files import write_json
from support import networks, onnx_files
from support.studies import PROJECT
from support.ti.variants import Model

PROFILE = """
import sys, pathlib
from edgebench.backends.tidl.runtime import Session
from edgebench.agent.feeds import Feeds
artifact, samples, evidence = map(pathlib.Path, sys.argv[1:])
Session(artifact, 1).write_profile(evidence, next(Feeds(samples).batches()), 5)
"""


@pytest.fixture
def dense(tmp_path):
    """The C7x has no sine, so there are two subgraphs."""
    nodes = [
        make_node("Gemm", ["x", "a"], ["h"], "first", transB=1),
        make_node("Relu", ["h"], ["r"], "relu"),
        make_node("Sin", ["r"], ["s"], "sine"),
        make_node("Gemm", ["s", "b"], ["y"], "second", transB=1),
    ]
    weights = {"a": onnx_files.noise(6, 8), "b": onnx_files.noise(2, 6)}
    graph = networks.model(nodes, {"x": [1, 8]}, {"y": [1, 2]}, weights)
    return Model(tmp_path / "net", graph, {"x": onnx_files.noise(2, 1, 8)})


@pytest.fixture
def profiled(dense, tools, board, tmp_path):
    def table(**options):
        artifact = dense.compile(tools.options | options, board.facts)
        command = [board.python, "-c", PROFILE, artifact, dense.folder / "test", tmp_path]
        variables = os.environ | {"PYTHONPATH": f"{SCRIPTS}:{PROJECT / 'tests'}"}
        subprocess.run(command, env=variables, check=True)
        network = Network(dense.graph)
        found = tabulate(profile.read_profile(tmp_path, artifact, network), network, [])
        return {row["layer"]: row for row in found["rows"]}

    return table


def test_subgraphs_copies_and_the_cpus_nodes_have_rows(profiled):
    rows = profiled()
    told = {name: (row["nodes"], row["macs"], row["placement"]) for name, row in rows.items()}
    assert told["subgraph_0"] == (["first", "relu"], 48, "C7x")
    assert told["subgraph_1"] == (["second"], 12, "C7x")
    assert told["sine"] == (["sine"], 0, "CPU")
    assert told["subgraph_1 copy out"] == ([], 0, "CPU")
    assert (rows["subgraph_0"]["precision"], rows["sine"]["precision"]) == ("int8", "fp32")
    assert rows["subgraph_0"]["time_ms"] == pytest.approx(5 * rows["subgraph_0 copy in"]["time_ms"])


def test_cycles_share_a_subgraphs_time_among_its_layers(profiled):
    rows = profiled(extra_options={"debug_level": 1})
    layer, rest = (rows[f"subgraph_1 {name}"]["time_ms"] for name in ("layer 1", "between layers"))
    assert layer == pytest.approx(6 * rest)  # 600 of the fake's 700 cycles
    assert layer + rest == pytest.approx(5 * rows["subgraph_1 copy in"]["time_ms"])


def test_a_layer_is_traced_back_from_the_tensor_that_it_stores(dense):
    subgraph = Layer("s", 2.0, ("first", "relu"), "Subgraph", "int8", "C7x")
    listed = {
        1: formats.Listed("DataConvert", "x_netFormat"),
        2: formats.Listed("InnerProduct", "r"),
    }
    table = formats.Cycles(100, {1: 25, 2: 75})
    convert, product = profile.split(subgraph, table, listed, Network(dense.graph))
    assert (convert.only_moves_data, convert.nodes, convert.time_ms) == (True, (), 0.5)
    assert (product.name, product.nodes) == ("s layer 2: r", ("first", "relu"))


def test_a_real_list_of_layers_is_read(shared_data):
    listed = formats.listed_layers(shared_data / "vendor-logs/tidl-yolox-netLog.txt")
    assert listed[3] == ("Convolution", "941")
    assert [each.kind for each in listed.values()].count("Convolution") == 84


@pytest.mark.parametrize("names, macs", [(["one"], [60]), (["one", "two"], [None, None])])
def test_under_the_delegate_only_a_lone_subgraph_has_macs(dense, tmp_path, names, macs):
    times = [{"name": name, "copy_in_ms": 1, "proc_ms": 4, "copy_out_ms": 1} for name in names]
    write_json(tmp_path / "subgraphs.json", {"runs": 5, "run_ms": 20, "subgraphs": times})
    write_json(tmp_path / "operators.json", [{"op": "FULLY_CONNECTED"}, {"op": "SIN"}])
    write_json(tmp_path / "tidl.json", {"subgraphs": [[0]], "precision": "int8"})
    network = Network(dense.graph)
    table = tabulate(profile.read_profile(tmp_path, tmp_path, network), network, [])
    assert [row["macs"] for row in table["rows"] if row["placement"] == "C7x"] == macs
    assert profile.UNTIMED in table["notes"]
