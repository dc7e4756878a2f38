"""A study on a made-up AM62A, over SSH."""

import pytest

from support.sshd import SshBoard
from support.ti.machines import TiBoard, TiTools

pytestmark = pytest.mark.slow


def test_a_model_is_compiled_on_the_host_and_measured_against_the_boards_cpu(study, tmp_path):
    tools, am62a = TiTools(tmp_path / "ti"), TiBoard(tmp_path / "am62a")
    with SshBoard(tmp_path / "board", python=am62a.python, variables=am62a.variables) as board:
        study.config |= {
            "backends": {"tidl": {**tools.options, "soc": "am62a", "deny_list": ["Gemm"]}},
            "precisions": ["fp16", "int8"],
            "devices": {"am62a": board.entry(board="ti")},
        }
        study.run("results/summary.csv")
    assert study.statuses() == {"net/tidl/fp16": "unsupported", "net/tidl/int8": "ok"}
    row = study.json("net/tidl/int8/am62a/metrics.json")
    detail = row["detail"]
    assert (row["quality"], row["agreement"]) == (1, 1)
    assert 20 < row["sqnr_db"] < 60
    assert 0.99 < row["offload_share"] < 1
    assert row["precision_share"] == pytest.approx(row["offload_share"])
    assert "fallback" in row["findings"]
    assert list(detail["placement"]["fallback"].values()) == ["Gemm: Node in deny list"]
    assert detail["placement"]["told"]["Subgraphs"] == 1
    assert min(row[key] for key in ("latency_ms", "speedup", "copy_ms", "compute_ms")) > 0
    assert (detail["parts"]["ddr_read_mb"], detail["parts"]["ddr_write_mb"]) == (3, 1)
    assert (detail["baseline"], detail["runtime"]) == (
        "onnxruntime/fp32",
        {"onnxruntime": "1.15.0"},
    )
    assert detail["device_facts"]["sdk"] == "10.1"
    assert list(board.home.iterdir()) == []
