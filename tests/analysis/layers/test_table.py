"""layers.csv from a profile: work, traffic, roofs, and what is missing."""

import csv

import numpy as np
import pytest
from onnx import helper

from edgebench.analysis.layers.layers_csv import COLUMNS, UNATTRIBUTED, tabulate, write_table
from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.peaks import stated_peaks
from edgebench.api.profile import Layer, Profile
from support import networks

ROWS, WIDTH = 4, 8
ACTIVATION, WEIGHTS, MACS = ROWS * WIDTH, WIDTH * WIDTH, ROWS * WIDTH * WIDTH


@pytest.fixture
def network(tmp_path):
    """`first` is read on both branches, and `relu` is an output too."""
    wiring = [
        ("MatMul", "first", ["x", "w"]),
        ("Relu", "relu", ["first"]),
        ("MatMul", "second", ["relu", "w"]),
        ("Add", "add", ["second", "first"]),
        ("Gather", "row", ["w", "index"]),
    ]
    nodes = [helper.make_node(op, inputs, [name], name) for op, name, inputs in wiring]
    weights = {"w": np.ones((WIDTH, WIDTH), np.float32), "index": np.array([0])}
    outputs = dict.fromkeys(["relu", "add", "row"])
    model = networks.model(nodes, {"x": [ROWS, WIDTH]}, outputs, weights)
    return Network(networks.save(model, tmp_path / "simplified.onnx"))


def layer(name, time_ms, *nodes, **more):
    return Layer(name, time_ms, nodes, **{"precision": "fp32", "placement": "CPU"} | more)


def table(network, *layers, run_ms=None, peaks=()):
    return tabulate(Profile("a profiler", list(layers), run_ms), network, list(peaks))


@pytest.mark.parametrize(
    ("nodes", "elements"),
    [
        (["first"], 2 * ACTIVATION + WEIGHTS),
        (["first", "relu"], 3 * ACTIVATION + WEIGHTS),
        (["second", "add"], 3 * ACTIVATION + WEIGHTS),
        (["first", "relu", "second", "add"], 3 * ACTIVATION + WEIGHTS),
    ],
)
def test_traffic_is_what_crosses_a_layers_edge(network, nodes, elements):
    moved = [network.traffic(nodes, each) for each in ("fp32", "fp16", "int8", None)]
    assert moved == [4 * elements, 2 * elements, elements, None]


def test_a_look_up_reads_one_row_and_its_index_keeps_its_type(network):
    assert network.traffic(["row"], "fp16") == 2 * 2 * WIDTH + 8


def test_rows_are_sorted_and_the_rest_of_the_run_is_one(network, tmp_path):
    layers = [
        layer("=a", 1, "first", "relu"),
        layer("copy", 0.5, only_moves_data=True),
        layer("b", 4, "second", "add", precision="int8"),
        layer("b again", 0.25, "second"),
        layer("mystery", 0.25),
    ]
    found = table(network, *layers, run_ms=8)
    assert found["attributed_macs"] == 1
    write_table(found["rows"], tmp_path / "layers.csv")
    with (tmp_path / "layers.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == COLUMNS
    assert [(row["layer"], row["op"], row["share"], row["macs"]) for row in rows] == [
        ("b", "MatMul+Add", "0.5", str(MACS)),
        (UNATTRIBUTED, "", "0.25", ""),
        ("'=a", "MatMul+Relu", "0.125", str(MACS)),
        ("copy", "Reformat", "0.0625", "0"),
        ("b again", "MatMul", "0.03125", "0"),
        ("mystery", "", "0.03125", ""),
    ]
    assert (rows[0]["nodes"], float(rows[0]["gops"])) == ("second;add", 2 * MACS / 4e6)


def test_an_excess_of_time_and_macs_without_a_layer_are_told(network):
    found = table(network, layer("a", 3, "first"), run_ms=2)
    excess, lost = found["notes"]
    assert "50 % more than the run" in excess
    assert lost == "No layer has 50 % of the MACs, those of second."
    assert [row["share"] for row in found["rows"]] == [1]


@pytest.mark.parametrize(("run_ms", "notes"), [(2.2, 0), (2.5, 1)])
def test_a_large_rest_is_told_with_its_time_for_each_layer(network, run_ms, notes):
    found = table(network, layer("a", 1, "first"), layer("b", 1, "second"), run_ms=run_ms)
    told = "20 % of the profiled run is in no layer, which is 250 µs a layer."
    assert [note[: len(told)] for note in found["notes"]] == [told] * notes


def test_macs_that_cannot_be_counted_are_empty_and_told(network):
    network.macs["second"] = None
    found = table(network, layer("a", 1, "first"), layer("b", 2, "second"))
    assert [row["macs"] for row in found["rows"]] == [None, MACS]
    assert found["notes"] == ["The MACs of second cannot be counted."]


@pytest.mark.parametrize(
    ("entry", "bound"),
    [
        ({"CPU": {"fp32": 9}, "gb_per_s": 10}, "compute"),
        ({"CPU": {"fp32": 11}, "gb_per_s": 10}, "memory"),
        ({"CPU": {"fp32": 11}}, None),
        ({"CPU": {"int8": 11}, "GPU": {"fp32": 11}, "gb_per_s": 10}, None),
    ],
)
def test_a_layer_of_one_operation_a_byte_is_bound_by_the_lower_roof(network, entry, bound):
    (row,) = table(network, layer("a", 1, "first"), peaks=stated_peaks(entry))["rows"]
    assert (2 * row["macs"] / row["bytes"], row["bound"]) == (1, bound)
