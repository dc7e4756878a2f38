"""Logs become rows without a board."""

import json
import os

from support.records import check_records

PROFILE = "imports/profiled/metrics.json"


def write_profile(file, total_ms):
    rows = [{"name": "Conv_7 + Relu_8", "timeMs": total_ms, "averageMs": total_ms / 10}]
    file.write_text(json.dumps([{"count": 10}, *rows]))


def test_a_log_becomes_a_row_and_is_read_again_when_it_changes(study):
    write_profile(study.folder / "profile.json", 20)
    (study.folder / "notes.txt").write_text("It ran in 3 ms.\n")
    study.config["imports"] = {
        "profiled": {"profile": "profile.json", "model": "net", "batch": 4},
        "unknown": {"log": "notes.txt", "precision": "fp16"},
    }
    targets = [f"results/imports/{name}/layers.csv" for name in study.config["imports"]]
    study.run(*targets, status=1)
    row, failed = study.json(PROFILE), study.json("imports/unknown/metrics.json")
    assert (row["status"], row["model"], row["latency_ms"]) == ("ok", "net", 2)
    assert row["gops"] == 2 * row["macs"] * 2000 / 1e9
    assert (failed["status"], failed["detail"]["imported"]["name"]) == ("failed", "unknown")
    assert "notes.txt is not a log of trtexec" in failed["reason"]
    check_records(study.results)

    write_profile(study.folder / "profile.json", 30)
    os.utime(study.folder / "profile.json", (1, 1))  # as an older file that was copied over it
    assert study.rebuilt_by("results/imports/profiled/layers.csv") == {"import/profiled"}
    assert study.json(PROFILE)["latency_ms"] == 3
