"""Where a device's peaks come from."""

import sys

import pytest

from edgebench.analysis.layers.peaks import MEASURED, STATED, combine, measured_peaks, peak_for
from edgebench.api.driver import load_driver
from edgebench.backends.registry import BACKENDS
from edgebench.devices.boards.registry import with_peaks
from edgebench.errors import Failed
from edgebench.files import read_json
from edgebench.stages.requests import PeaksRequest
from edgebench.study.probing import probe_device
from support.boards import NVPMODEL_CONF
from support.sshd import SshBoard

ONNX_RUNTIME = BACKENDS["onnxruntime"].deployment()
BROKEN_RUNTIME = {"runtime": "no_such_runtime", "python": sys.executable}


def board_peaks(facts, clocks=None):
    board = with_peaks("linux", facts)
    return board.load().peaks(facts, clocks or {}) if board else []


def jetson(model, sm, multiprocessors):
    return {"model": model, "gpu": {"sm": sm, "multiprocessors": multiprocessors}}


NANO = jetson("NVIDIA Jetson Nano Developer Kit", 53, 1)
XAVIER = jetson("Jetson-AGX", 72, 8)
ORIN = jetson("NVIDIA Jetson AGX Orin Developer Kit", 87, 16)
ORIN_NANO = jetson("NVIDIA Jetson Orin Nano Developer Kit", 87, 8)
AM62A = {"accelerator": "C7x (AM62Ax)", "accelerator_mhz": None, "ddr_mts": None}


@pytest.mark.parametrize(
    ("facts", "unit", "tops", "gb_per_s"),
    [
        (NANO, ("GPU", "fp16"), 0.472, 25.6),
        (jetson("NVIDIA Jetson Xavier NX Developer Kit", 72, 6), ("DLA", "int8"), 4.5, 59.7),
        (XAVIER, ("GPU", "fp16"), 11, 136.5),
        (XAVIER, ("GPU", "int8"), 22, 136.5),
        (ORIN, ("GPU", "int8"), 171 / 2, 204.8),
        (ORIN, ("DLA", "int8"), 52.5 / 2, 204.8),
        (AM62A, ("C7x", "int8"), 2.05, None),
        ({"accelerator": "2 x C7x (J721S2)"}, ("C7x", "int8"), 8, None),
    ],
)
def test_at_their_top_clocks_boards_have_their_dense_figures(facts, unit, tops, gb_per_s):
    peak = peak_for(board_peaks(facts), *unit)
    assert peak["gops"] == pytest.approx(1000 * tops, rel=0.03)
    assert peak["gb_per_s"] == (gb_per_s and pytest.approx(gb_per_s, rel=0.001))
    assert "the clock in use is unknown" in peak["source"]


def test_peaks_follow_the_clocks_and_the_units_in_use():
    at_30_w = jetson(ORIN["model"], 87, 8)
    peak = peak_for(board_peaks(at_30_w, {"gpu_mhz": 612, "ddr_mts": 6400}), "GPU", "int8")
    assert peak["gops"] == pytest.approx(41_000 / 2, rel=0.03)
    assert "612 MHz" in peak["source"]
    assert "unknown" not in peak["source"]
    as_shipped = AM62A | {"accelerator_mhz": 850, "ddr_mts": 3733}
    peak = board_peaks(as_shipped)[0]
    assert (peak["gops"], peak["gb_per_s"]) == pytest.approx((1740.8, 14.932))
    assert board_peaks(as_shipped, {"accelerator_mhz": 500})[0]["gops"] == 1024


def test_what_the_table_lacks_is_absent():
    assert peak_for(board_peaks(NANO), "GPU", "int8") is None
    assert board_peaks(ORIN_NANO) == []
    assert {p["placement"] for p in board_peaks(ORIN_NANO, {"gpu_mhz": 625})} == {"GPU"}
    assert board_peaks(jetson(None, 90, 132), {"gpu_mhz": 1000}) == []
    assert board_peaks({"gpu": None, "accelerator": None}) == []


def test_the_entry_goes_before_the_table_and_the_measurement():
    measured = measured_peaks({"fp32": 10, "int8": 20}, 5)
    entry = {"GPU": {"fp16": 400}, "CPU": {"int8": 30}}
    peaks = combine(entry, board_peaks(NANO), measured)
    assert {(p["placement"], p["precision"]): (p["gops"], p["gb_per_s"]) for p in peaks} == {
        ("GPU", "fp16"): (400, 25.6),
        ("CPU", "int8"): (30, 25.6),
        ("GPU", "fp32"): (pytest.approx(235.9, abs=0.1), 25.6),
        ("CPU", "fp32"): (10, 5),
    }
    assert peaks[0]["source"] == f"{STATED}; bandwidth from the table of boards"
    assert {p["gb_per_s"] for p in combine({"gb_per_s": 7}, board_peaks(NANO), measured)} == {7}


def test_the_cpus_copy_stands_for_a_boards_memory_but_not_for_a_cards():
    measured = measured_peaks({"fp32": 10}, 5)
    c7x = combine({}, board_peaks(AM62A), measured)[0]
    assert (c7x["gb_per_s"], "measured with a copy" in c7x["source"]) == (5, True)
    assert combine({"GPU": {"fp16": 400}}, [], measured)[0]["gb_per_s"] is None
    card, cpu = combine({"GPU": {"fp16": 400}, "gb_per_s": 936}, [], measured)
    assert (card["gb_per_s"], cpu["gb_per_s"], cpu["source"]) == (936, 5, MEASURED)


@pytest.fixture
def nano(made_up_board):
    limited = "NAME=5W >\n# EMC MAX_FREQ 1\nEMC MAX_FREQ 800000000\nDLA_CORE MAX_FREQ -1"
    made_up_board.as_jetson().write(
        "etc/nvpmodel.conf", NVPMODEL_CONF.replace("NAME=5W >", limited)
    )
    made_up_board.write("sys/class/devfreq/57000000.gpu/max_freq", 640_000_000)
    return made_up_board


def peaks_of(folder, facts, manifest, stated=None, transport=None, **clocks):
    device = {"facts": facts, "threads": 1, "cpus": None, "clocks": {"board": "linux"} | clocks}
    PeaksRequest(
        peaks=folder / "peaks.json",
        device=device,
        stated=stated or {},
        manifest=manifest,
        transport=transport,
        board=with_peaks("linux", facts),
    ).run()
    return read_json(folder / "peaks.json")


def test_clocks_are_read_in_the_power_mode_of_a_timing_and_outlive_a_broken_runtime(nano, tmp_path):
    before = nano.state()
    assert load_driver("jetson").clock_limits() == {"gpu_mhz": 640}
    peaks = peaks_of(tmp_path, NANO, BROKEN_RUNTIME, board="jetson", power_mode="5W")
    assert [(p["placement"], p["gops"], p["gb_per_s"]) for p in peaks] == [
        ("GPU", 163.84, 12.8),
        ("GPU", 327.68, 12.8),
    ]
    assert nano.state() == before


def test_a_cpu_is_measured_unless_its_entry_has_it_all(made_up_board, tmp_path):
    with pytest.raises(Failed, match="no_such_runtime"):
        peaks_of(tmp_path, {}, BROKEN_RUNTIME)
    stated = {"CPU": {"fp32": 1, "int8": 2}, "gb_per_s": 3}
    assert len(peaks_of(tmp_path, {}, {}, stated)) == 2


def test_a_board_is_measured_over_ssh(tmp_path):
    with SshBoard(tmp_path / "board") as board:
        device = board.device()
        peaks = peaks_of(
            tmp_path, probe_device(device), ONNX_RUNTIME, transport=device.transport.settings()
        )
    assert [(p["precision"], p["source"]) for p in peaks] == [
        ("fp32", MEASURED),
        ("int8", MEASURED),
    ]
    assert all(p["gops"] > 0 and p["gb_per_s"] > 0 for p in peaks)
