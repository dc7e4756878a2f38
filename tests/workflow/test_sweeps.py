"""Sweeps through Snakemake."""

import csv
import re

import pytest

pytestmark = pytest.mark.slow


def rows_of(study, name):
    with (study.results / f"sweeps/{name}/sweep.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_study_of_one_sweep_builds_it_and_then_only_a_new_point(study):
    del study.config["models"], study.config["datasets"]
    study.config["devices"]["local"]["peaks"] = {"CPU": {"fp32": 1000}, "gb_per_s": 100}
    sweep = {"op": "conv", "channels": 6, "size": 8, "groups": [2, 4]}
    study.config["sweeps"] = {"conv": sweep}
    assert "Sweep conv (1 ok, 1 unsupported)" in study.run()
    assert not (study.results / "summary.csv").exists()
    assert (study.results / "sweeps/conv/sweep.pdf").read_bytes().startswith(b"%PDF")
    measured, impossible = rows_of(study, "conv")
    assert "6 channels do not divide into 4 groups" in impossible["reason"]
    assert (impossible["groups"], impossible["latency_ms"]) == ("4", "")
    assert (measured["placement"], measured["ran_in"]) == ("CPU", "fp32")
    macs, moved, ms = (float(measured[key]) for key in ("macs", "bytes", "latency_ms"))
    assert (macs, moved) == (8 * 8 * 6 * 3 * 9, 4 * (2 * 6 * 8 * 8 + 6 * 3 * 9))
    assert float(measured["peak_share"]) == pytest.approx(2 * macs / ms / 1e6 / 1000)
    assert "synthetic_inputs" not in measured["findings"]

    sweep["groups"].insert(0, "depthwise")
    planned = study.run("--dry-run", "--quiet", "rules")
    counts = dict(re.findall(r"^(\w+) +(\d+)$", planned, re.M))
    assert counts.pop("total") == "13"
    assert set(counts.values()) == {"1"}


def test_calibration_sizes_are_set_against_quality(study):
    study.config["precisions"] = ["fp32", "int8"]
    study.config["devices"]["local"]["peaks"] = {"CPU": {"int8": 1000}, "gb_per_s": 100}
    study.config["sweeps"] = {"sizes": {"model": "net", "calibration_size": [1, 3]}}
    study.run("results/sweeps/sizes/sweep.csv")
    rows = rows_of(study, "sizes")
    assert [(row["precision"], row["calibration_samples"]) for row in rows] == [
        ("int8", "1"),
        ("int8", "3"),
    ]
    assert all(float(row["quality"]) > 0.5 for row in rows)
    assert rows[0]["sqnr_db"] != rows[1]["sqnr_db"]
