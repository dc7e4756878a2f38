"""The reference stage holds the exported graph against the source's framework."""

import sys

import numpy as np
import pytest

from edgebench.agent.feeds import Feeds
from edgebench.engine import environments
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from edgebench.graph.comparison import read_outputs
from edgebench.graph.session import open_plain
from edgebench.graph.simplify import simplify
from edgebench.stages.requests import PrepareRequest, ReferenceRequest
from support import networks
from support.tasks import ground_truth


@pytest.fixture
def checked(tmp_path, monkeypatch):
    monkeypatch.setattr(environments, "python", lambda name: sys.executable)

    def check(framework_model, quantized=False):
        """The "framework" is ONNX Runtime on a graph of its own."""
        source, inputs, reference = (tmp_path / name for name in ("source", "inputs", "reference"))
        simplified, interface = tmp_path / "simplified.onnx", tmp_path / "interface.json"
        write_json(source / "source.json", {"preprocess": {}, "random_weights": False})
        inputs.mkdir()
        reference.mkdir()
        networks.save(framework_model, source / "model.onnx")
        exported = networks.save(networks.colour_net(), tmp_path / "exported.onnx")
        shape = {"batch": None, "shapes": {}, "size": None, "layout": None}
        simplify(exported, simplified, tmp_path / "ops.csv", interface, shape)
        write_json(interface, read_json(interface) | {"quantized": quantized})
        PrepareRequest(interface=interface, source=source, inputs=inputs, preprocess={}).run()
        test_set = ground_truth(tmp_path, read_json(interface))
        original = {"runtime": "edgebench.backends.onnxruntime.runtime", "environment": "onnx"}
        ReferenceRequest(
            source=source,
            simplified=simplified,
            interface=interface,
            inputs=inputs,
            reference=reference,
            original=original,
            ground_truth=test_set.folder,
        ).run()
        outputs = [batch["scores:0"] for batch in read_outputs(reference, ["scores:0"])]
        return read_json(reference / "reference.json")["export_check"], np.array(outputs)

    return check


def test_a_faithful_export_passes_and_the_figure_is_kept(checked):
    check, outputs = checked(networks.colour_net())
    assert check["framework"].startswith("onnxruntime 1.")
    assert check["sqnr_db"] > 100
    assert (check["samples"], len(outputs)) == (8, 16)


def test_an_export_with_other_weights_is_refused(checked):
    with pytest.raises(Failed, match=r"does not compute what onnxruntime .* \d+ dB, under 50 dB"):
        checked(networks.colour_net(seed=1))


def test_a_quantized_source_is_its_own_reference(checked, tmp_path):
    original = networks.colour_net(seed=1)
    check, outputs = checked(original, quantized=True)
    assert check["sqnr_db"] < 50
    first = next(Feeds(tmp_path / "inputs/test").batches())
    assert outputs[0] == pytest.approx(open_plain(original)(first)["scores:0"], rel=1e-5)
