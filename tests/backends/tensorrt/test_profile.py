"""Layers' times from the fake's profiler, traced to the graph's nodes."""

import pytest

from edgebench.analysis.layers.layers_csv import tabulate
from edgebench.analysis.layers.network import Network
from edgebench.backends.tensorrt.profile import read_profile
from edgebench.devices.connection import connect
from edgebench.devices.deployment import Deployment, Inputs
from support import engines, networks
from support.nvidia import FakeNvidia


@pytest.fixture
def profiled(tmp_path, monkeypatch):
    def table(model, version, precision, **options):
        it = FakeNvidia(tmp_path / "nvidia", version, "agx-orin")
        for name, value in it.variables.items():
            monkeypatch.setenv(name, value)
        facts = engines.made_up_facts(it.version)
        facts["own"] = {"python": str(it.python), "runtimes": facts["runtimes"]}
        artifact, device = model.build(facts, precision, **options), {"threads": 1, "cpus": None}
        with connect(None, facts) as connection:
            inputs = Inputs(connection, model.folder / "calibration")
            deployment = Deployment.of_artifact(connection, artifact, inputs, device)
            deployment.profile(tmp_path, None, None, tmp_path)
        network = Network(model.graph)
        return tabulate(read_profile(tmp_path, artifact, network), network, [])

    return table


def row_of(table, node):
    (row,) = (row for row in table["rows"] if node in (row["nodes"] or ()))
    return row


@pytest.mark.parametrize(
    "version, precision, options, told, note",
    [
        ("7.1", "fp16", {}, None, "does not tell a layer's precision"),
        ("10.3", "int8", {"cuda_graph": True}, "int8", "without the CUDA graph"),
    ],
)
def test_every_product_is_in_a_timed_layer(
    residual, profiled, version, precision, options, told, note
):
    table = profiled(residual, version, precision, **options)
    stem = row_of(table, "stem")
    assert table["attributed_macs"] == 1
    assert (stem["macs"], stem["precision"], stem["placement"]) == (2 * 8**3 * 27, told, "GPU")
    assert 0 < table["layers_ms"] <= table["run_ms"]
    assert note in table["notes"][0]


def test_a_subgraph_on_the_dla_is_one_row_and_copies_have_their_own(residual, profiled):
    table = profiled(residual, "8.5", "fp16", dla_core=0)
    subgraph = row_of(table, "stem")
    assert {"stem", "relu", "inner", "sum"} <= set(subgraph["nodes"])
    assert (subgraph["placement"], subgraph["precision"]) == ("DLA", "fp16")
    assert table["attributed_macs"] == 1
    copies = [row for row in table["rows"] if row["op"] == "Reformat"]
    assert copies
    assert {(row["macs"], row["placement"]) for row in copies} == {(0, "GPU")}


def test_an_operator_that_was_spelt_out_is_traced_to_its_node(profiled, tmp_path_factory):
    nodes = [engines.node("Conv", "x w", "conv"), engines.node("HardSwish", "CONV", "gate")]
    shape, weights = [1, 3, 4, 4], engines.random_weights(w=(3, 3, 1, 1))
    graph = networks.model(nodes, {"x": shape}, {"GATE": shape}, weights)
    table = profiled(engines.Network(tmp_path_factory.mktemp("gate"), graph), "8.2", "fp32")
    assert {node for row in table["rows"] for node in row["nodes"] or ()} == {"conv", "gate"}
