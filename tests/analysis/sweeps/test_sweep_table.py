"""Made-up rows of a GPU and a DLA, through sweep.csv to the pages."""

import csv
from pathlib import Path

import pytest

from edgebench import paths
from edgebench.analysis import findings
from edgebench.api.row import as_row, with_findings
from edgebench.files import read_json, write_json
from edgebench.report.content.sweep import compose
from edgebench.report.document import Chart, Paragraph
from edgebench.stages.requests import SweepRequest
from report.drawn import figure_of, pages_of

PEAKS = [
    {"placement": unit, "precision": precision, "gops": gops, "gb_per_s": 10, "source": "made up"}
    for unit, precision, gops in [("DLA", "int8", 80), ("DLA", "fp16", 40), ("GPU", "int8", 400)]
]
NUMBERS = 3 * 100 * 100


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    square = {"x": {"shape": [100, 100]}}
    interface = {"inputs": square, "outputs": square, "quantized": False}
    write_json(Path(paths.INTERFACE.format(model="p")), interface)
    Path("results/p").mkdir()
    Path(paths.OPS.format(model="p")).write_text("node,weight_bytes\ngemm,40000\n")


def point(offloaded=1.0, ran_in="int8", emulated=False, **changes):
    left = {"gemm": "too wide"} if offloaded != 1 else {}
    row = as_row(
        {
            "model": "p",
            "backend": "dla",
            "precision": "int8",
            "device": "d",
            "status": "ok",
            "batch": 100,
            "macs": 10_000,
            "latency_ms": 0.1,
            "gops": 20.0,
            "offload_share": offloaded,
            "precision_share": ran_in and float(ran_in == "int8"),
            "precision_kind": "int8",
            "macs_by_precision": {ran_in: 10**6} if ran_in else {},
            "placement": {"accelerator": "DLA", "offload_share": offloaded, "fallback": left},
            "device_facts": {"emulated": emulated},
            "data": {"calibration_samples": 2},
            **changes,
        }
    )
    checks = (findings.fallback, findings.precision_not_applied)
    told = [{"code": each.__name__, "evidence": each(row)} for each in checks if each(row)]
    return with_findings(row, told)


def table_of(rows, peaks=PEAKS):
    files = [Path(f"{number}/metrics.json") for number in range(len(rows))]
    for file, row in zip(files, rows, strict=True):
        write_json(file, row)
    Path("peaks.json").touch()
    if peaks:
        write_json(Path("peaks.json"), peaks)
    about = {"name": "s", "op": "gemm", "model": None, "keys": ["n"], "devices": ["d"]}
    points = [[row["precision"], 10 * number] for number, row in enumerate(rows, 1)]
    SweepRequest(
        metrics=files,
        peaks=[Path("peaks.json")],
        table=Path("sweep.csv"),
        summary=Path("sweep.json"),
        about=about,
        points=points,
    ).run()
    with Path("sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def pages():
    return pages_of(compose(read_json(Path("sweep.json"))))


def plots():
    """Without the lanes below them."""
    charts = [each for each in compose(read_json(Path("sweep.json"))) if isinstance(each, Chart)]
    return [axes for chart in charts for axes in figure_of(chart).axes[:-1]]


def test_rates_are_set_against_the_unit_and_precision_that_did_the_work():
    rows = table_of([point(), point(ran_in="fp16"), point(offloaded=0.25), point(offloaded=0.0)])
    assert [row["placement"] for row in rows] == ["DLA", "DLA", "GPU+DLA", "GPU"]
    assert [float(row["peak_share"]) for row in rows] == [0.25, 0.5, 0.05, 0.05]
    assert [int(row["bytes"]) for row in rows] == [NUMBERS, 2 * NUMBERS, NUMBERS, NUMBERS]
    assert [row["fallback"] for row in rows] == ["", "", "gemm", "gemm"]
    assert float(rows[0]["gb_per_s"]) == pytest.approx(0.3)
    assert (rows[0]["macs"], rows[0]["bound"]) == ("1000000", "compute")


def test_what_is_not_known_is_empty():
    untold, unplaced, emulated = table_of([point(ran_in=None), point(None), point(emulated=True)])
    assert untold["gb_per_s"] == untold["peak_share"] == ""
    assert unplaced["placement"] == unplaced["peak_share"] == emulated["peak_share"] == ""


def test_failed_peaks_cost_only_the_share():
    (row,) = table_of([point()], peaks=None)
    assert (row["peak_share"], row["gops"]) == ("", "20.0")
    assert len(plots()) == 3


def test_no_speedup_compares_latencies_and_not_the_speedups_of_one():
    alone = {"speedup": 1.0, "speedup_low": 1.0}
    fp32 = point(precision="fp32", precision_kind="fp32", **alone)
    rows = table_of([fp32, point(latency_ms=0.05, **alone), point(latency_ms=0.2, **alone)])
    assert [row["findings"] for row in rows] == ["", "", "no_speedup"]


def test_the_page_shows_a_fallback_a_wrong_precision_and_a_failure():
    failed = point(status="failed", reason="compile failed: no room.", latency_ms=None, gops=None)
    rows = table_of([point(), point(ran_in="fp16"), failed, point(offloaded=0.0)])
    assert [row["status"] for row in rows] == ["ok", "ok", "failed", "ok"]
    (page,) = pages()
    for expected in ("DLA int8", "DLA fp16", "× failed", "GPU int8"):
        assert expected in page
    assert "At n=30: compile failed: no room." in page
    shares = plots()[3].lines[0].get_ydata()
    assert list(shares) == pytest.approx([25, 50, float("nan"), 5], nan_ok=True)


def test_a_variant_without_any_result_has_its_lane_and_no_line():
    table_of([point(), point(precision="fp16", status="failed", latency_ms=None, gops=None)])
    sweep = read_json(Path("sweep.json"))
    sweep["rows"][1]["n"] = 10
    (page,) = pages_of(compose(sweep))
    assert "× failed" in page
    assert "dla fp16" in page


def test_a_sweep_without_any_result_still_has_a_page():
    table_of([point(status="unsupported", reason="no DLA")])
    (page,) = pages()
    assert not plots()
    assert "At n=10: no DLA" in page


@pytest.mark.parametrize("higher_is_better", [True, False, None])
def test_the_page_says_where_a_lower_quality_is_better(higher_is_better):
    table_of([point()])
    sweep = read_json(Path("sweep.json"))
    sweep["rows"][0] |= {"metric": "mae", "higher_is_better": higher_is_better}
    said = Paragraph("Quality is mae: lower is better.") in compose(sweep)
    assert said == (higher_is_better is False)
