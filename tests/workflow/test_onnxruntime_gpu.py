"""A study with the GPU providers, on a fake for a Jetson behind a real sshd."""

import pytest

from support.nvidia import FakeNvidia
from support.ort_gpu import python_with_gpu_build
from support.ort_gpu.partition import TENSORRT
from support.sshd import SshBoard

pytestmark = pytest.mark.slow


def test_a_study_tells_where_each_provider_ran(study):
    jetson = FakeNvidia(study.folder / "jetson", tensorrt=None, module="agx-orin")
    journal = study.folder / "engines built"
    python = python_with_gpu_build(
        study.folder / "venv", "1.11.0", declines={TENSORRT: ["Gemm"]}, journal=journal
    )
    with SshBoard(study.folder / "board", python=python, variables=jetson.variables) as board:
        study.config |= {
            "backends": {
                f"ort-{provider}": {"use": "onnxruntime", "provider": provider}
                for provider in ("cuda", "tensorrt")
            },
            "precisions": ["int8"],
            "devices": {"orin": board.entry()},
        }
        study.run("results/summary.csv")
        assert not any(board.home.iterdir())

    assert study.statuses() == {"net/ort-cuda/int8": "unsupported", "net/ort-tensorrt/int8": "ok"}
    row = study.json("net/ort-tensorrt/int8/orin/metrics.json")
    assert row["quality"] == row["agreement"] == 1
    assert row["precision_share"] is None
    assert 0.99 < row["offload_share"] < 1
    assert "fallback" in row["findings"]
    assert all(row[column] for column in ("speedup", "copy_ms", "compute_ms"))
    # Only `compile` built any: the test set, the read-back and each round loaded these.
    kept = (study.results / "net/ort-tensorrt/int8/orin/artifact").glob("*.engine")
    assert sorted(journal.read_text().split()) == sorted(file.name for file in kept) != []
