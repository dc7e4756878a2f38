"""A whole study on the emulated aarch64 board, which starts with nothing but Python."""

import re

import pytest

from edgebench.backends.tvm.linker import missing_linker
from support import arm_board
from support.sshd import SshBoard

pytestmark = pytest.mark.slow

VARIANTS = ["onnxruntime/fp32", "onnxruntime/int8", "litert/int8", "tvm/int8"]


@pytest.fixture
def board(tmp_path_factory):
    if obstacle := arm_board.obstacle() or missing_linker({"arch": "aarch64"}):
        pytest.skip(obstacle)
    with SshBoard(tmp_path_factory.mktemp("board"), arm_board.python()) as started:
        yield started


def test_three_backends_classify_on_the_board(study, board):
    study.config |= {
        "backends": ["onnxruntime", "litert", "tvm"],
        "precisions": ["fp32", "int8"],
        # Emulation is slow. benchmarks/arm_board.py has these too.
        "exclude": [{"backend": each, "precision": "fp32"} for each in ("litert", "tvm")],
        "devices": {"pi": board.entry()},
    }
    study.run()

    facts = study.json("devices/pi.json")
    assert (facts["arch"], facts["cpu"], facts["emulated"]) == ("aarch64", "Cortex-A76", True)
    assert set(facts["runtimes"].values()) == {None}
    rows = study.rows()
    assert list(rows) == [f"net/{variant}" for variant in VARIANTS]
    for variant, row in rows.items():
        assert (row["status"], row["reason"]) == ("ok", ""), variant
        assert [float(row[key]) for key in ("quality", "agreement", "precision_share")] == [1, 1, 1]
        # Its outputs are its own: near the reference's, and at INT8 visibly rounded.
        least, most = (90, float("inf")) if variant.endswith("fp32") else (25, 60)
        assert least < float(row["sqnr_db"]) <= most, variant
        assert float(row["speedup"]) > 0
        assert float(row["peak_memory_mb"]) > 0
    target = study.json("net/tvm/int8/pi/artifact/model.json")["target"]
    assert (target["mtriple"], target["mcpu"]) == ("aarch64-linux-gnu", "cortex-a76")
    assert "pi (emulated)" in (study.results / "summary.md").read_text()
    assert not list(board.home.iterdir())


def test_a_missing_cross_linker_is_named_before_any_job(study, board):
    study.config["backends"] = ["tvm"]
    study.config["devices"]["pi"] = board.entry()
    study.variables["EDGEBENCH_LINKER_AARCH64"] = "no-such-linker"
    warnings = re.findall(r"the rows of (.*) will fail: (.*)", study.run("--dry-run"))
    ((rows, obstacle),) = warnings
    assert rows == "tvm on pi"
    assert "`apt install binutils-aarch64-linux-gnu`" in obstacle
