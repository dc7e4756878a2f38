"""The default target explains its rows."""

import csv

import onnx
import pytest
from onnx import numpy_helper

from support import networks

pytestmark = pytest.mark.slow


def spoil(file):
    """A channel of huge numbers, which nothing reads, leaves the others no resolution at INT8."""
    model = onnx.load(file)
    weights = {each.name: each for each in model.graph.initializer}
    for name, value in (("w", 1e4), ("d", 0)):
        array = numpy_helper.to_array(weights[name]).copy()
        array[15] = value
        weights[name].CopyFrom(numpy_helper.from_array(array, name))
    model.graph.node[0].name = "spoilt"
    networks.save(model, file)


def test_the_report_tells_where_time_and_quality_went(study):
    spoil(study.folder / "net.onnx")
    del study.config["explain"]
    study.config["precisions"] = ["int8"]
    study.run()

    variant = study.results / "net/onnxruntime/int8/local"
    with (variant / "layers.csv").open() as file:
        layers = list(csv.DictReader(file))
    assert sum(int(layer["macs"] or 0) for layer in layers) == networks.COLOUR_NET_MACS
    report = (study.results / "summary.md").read_text()
    assert "harm the outputs most: spoilt (" in report
    for figure in ("layers-net-local.png", "roofline-local.png"):
        assert figure in report
        assert (study.results / "figures" / figure).stat().st_size
