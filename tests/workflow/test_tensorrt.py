"""A whole study on two made-up Jetsons behind real sshds."""

import pytest

from edgebench.analysis.findings import launch_bound
from support import networks
from support.nvidia import FakeNvidia
from support.sshd import SshBoard

pytestmark = pytest.mark.slow

# Far longer than the network takes, as on a Nano with a tiny one.
ENQUEUE_MS = 20


def test_a_study_on_an_old_and_a_new_jetson(study):
    networks.save(networks.colour_net(last_op="Softplus"), study.folder / "net.onnx")
    old = FakeNvidia(study.folder / "old", "7.1", "nano", enqueue_ms=ENQUEUE_MS)
    new = FakeNvidia(study.folder / "new", "10.3", "agx-orin")
    new.plugin(plugin := study.folder / "plugin.so", "Round")
    with (
        SshBoard(study.folder / "nano", old.python, old.variables) as nano,
        SshBoard(study.folder / "orin", new.python, new.variables) as orin,
    ):
        study.config["backends"] = {
            "trt": {"use": "tensorrt"},
            "dla": {"use": "tensorrt", "dla_core": 1, "plugins": [str(plugin)]},
        }
        study.config["devices"] = {
            "nano": nano.entry(backends=["trt"], precisions=["fp16", "int8"]),
            "orin": orin.entry(backends=["trt", "dla"], precisions=["int8"]),
        }
        study.run("results/summary.csv")
        plugin.write_bytes(plugin.read_bytes() + bytes(1))
        rebuilt = study.rebuilt_by("results/summary.csv")
    assert {"compile/net/dla/int8/orin", "run/net/dla/int8/orin"} <= rebuilt
    assert "compile/net/trt/fp16/nano" not in rebuilt

    def row(variant):
        return study.json(f"net/{variant}/metrics.json")

    def findings(row):
        return {each["code"]: each["evidence"] for each in row["detail"]["findings"]}

    assert row("trt/int8/nano")["status"] == "unsupported"
    assert "has no INT8" in row("trt/int8/nano")["reason"]
    rows = tiny, gpu, dla = [*map(row, ["trt/fp16/nano", "trt/int8/orin", "dla/int8/orin"])]
    for each in rows:
        assert each["status"] == "ok", each["reason"]
        assert (each["quality"], each["agreement"], each["offload_share"]) == (1, 1, 1)
        assert each["copy_ms"] > 0 and each["compute_ms"] > 0 and each["speedup"] > 0
    assert [each["precision_share"] for each in rows] == [None, 1, 1]
    assert 25 < gpu["sqnr_db"] < 60 and 25 < dla["sqnr_db"] < 60
    assert gpu["macs"] == networks.COLOUR_NET_MACS
    assert tiny["detail"]["parts"]["enqueue_ms"] >= ENQUEUE_MS
    # How long the fake computes depends on this machine, so that is set.
    assert "Enqueueing takes" in launch_bound(tiny | {"compute_ms": ENQUEUE_MS})
    assert "fallback" not in findings(gpu)
    assert "the DLA has no Softplus" in findings(dla)["fallback"]
    assert {load["dla_core"] for load in new.journal("load")} == {None, 1}
    engine = study.results / "net/dla/int8/orin/artifact/model.engine"
    assert dla["size_bytes"] == engine.stat().st_size
