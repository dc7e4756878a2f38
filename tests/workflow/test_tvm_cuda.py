"""A study with TVM for CUDA, on a made-up GPU behind a real sshd."""

import pytest

from support.cuda_on_cpu import NVCC, CudaOnCpu
from support.sshd import SshBoard

pytestmark = pytest.mark.slow


def test_kernels_run_on_a_board(study):
    gpu = CudaOnCpu(study.folder)
    with SshBoard(study.folder / "board", variables=gpu.variables) as board:
        study.config |= {
            "backends": {"tvm-cuda": {"use": "tvm", "target": "cuda", "device_nvcc": NVCC}},
            "precisions": ["int8"],
            "devices": {"orin": board.entry()},
        }
        study.run("results/net/tvm-cuda/int8/orin/metrics.json")
        assert not any(board.home.iterdir())

    row = study.json("net/tvm-cuda/int8/orin/metrics.json")
    assert row["status"] == "ok", row["reason"]
    assert row["quality"] == row["agreement"] == row["precision_share"] == row["offload_share"] == 1
    assert all(row[column] for column in ("speedup", "copy_ms", "compute_ms"))
    manifest = study.json("net/tvm-cuda/int8/orin/artifact/manifest.json")
    assert set(manifest["files"]) == {"model.so", "model.json", "kernels.cubin"}
