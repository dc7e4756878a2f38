"""The profiling pass: its conditions, its refusals, and `profile_command`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from edgebench.analysis.layers.peaks import stated_peaks, with_own
from edgebench.errors import Failed, Transient, Unsupported
from edgebench.files import read_json, sha256_of, write_json
from edgebench.stages.requests import ProfileRequest
from edgebench.study.probing import probe_device
from support import networks
from support.sshd import SshBoard
from support.studies import PROJECT

FAKE = "support.fake_profiler"
# Like nsys, it prints, keeps its input and its descriptors to itself, and reports at the end.
WRAPPER = """\
import os, pathlib, subprocess, sys
print("found", os.listdir(), flush=True)
status = subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL)
pathlib.Path("deep/er").mkdir(parents=True)
pathlib.Path("deep/er/empty").touch()
pathlib.Path(sys.argv[1]).write_bytes(b"x" * 1_500_000 + str(status).encode())
"""


@pytest.fixture
def profile(tmp_path, monkeypatch, made_up_board):
    """Runs the stage with relative paths, as the wrapper does, and returns layers.json."""
    python = tmp_path / "python"  # that finds the fake
    paths = f"{PROJECT / 'tests'}:$PYTHONPATH"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{paths}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    node = helper.make_node("MatMul", ["x", "w"], ["y"], "product")
    network = networks.model([node], {"x": [1, 4]}, {"y": [1, 4]}, {"w": np.eye(4, dtype="f")})
    networks.save(network, tmp_path / "simplified.onnx")
    (tmp_path / "inputs/test").mkdir(parents=True)
    np.save(shard := tmp_path / "inputs/test/x.npy", np.zeros((2, 1, 4)))
    samples = {"count": 2, "batch": 1, "inputs": {"x": {"shards": ["x.npy"]}}}
    write_json(shard.with_name("samples.json"), samples | {"sha256": {"x.npy": sha256_of(shard)}})
    (tmp_path / "profile").mkdir()
    monkeypatch.chdir(tmp_path)

    def run(plan=None, device=None, runtime=FAKE, **more):
        manifest = {"runtime": runtime, "python": str(python), "files": {}, "plan": plan or {}}
        write_json(tmp_path / "artifact/manifest.json", manifest)
        write_json(tmp_path / "artifact/plan.json", {})
        files = {name: Path(name) for name in ("artifact", "inputs", "profile")}
        files |= {"simplified": Path("simplified.onnx"), "table": Path("layers.csv")}
        usual = {"facts": {}, "threads": 1, "cpus": None, "clocks": {"board": "linux"}}
        ProfileRequest(**files, device=usual | (device or {}), reader=FAKE, **more).run()
        return read_json(tmp_path / "profile/layers.json")

    return run


def test_it_runs_tuned_and_confined_and_uses_the_peaks(profile, made_up_board, tmp_path):
    before, cpus = made_up_board.state(), sorted(os.sched_getaffinity(0))[-1:]
    write_json(tmp_path / "peaks.json", stated_peaks({"CPU": {"fp32": 100}, "gb_per_s": 1}))
    device = {"cpus": cpus, "clocks": {"board": "linux", "pin_clocks": True}}
    found = profile(device=device, peaks=tmp_path / "peaks.json")
    assert [(r["layer"], r["bound"]) for r in found["rows"]] == [
        (f"performance on {cpus}", "memory")
    ]
    assert (found["settings"], found["notes"]) == ({"governor": "performance"}, [])
    assert made_up_board.state() == before
    assert [each.name for each in (tmp_path / "profile").iterdir()] == ["layers.json"]


def test_a_roof_that_the_runtime_measured_yields_to_a_stated_one():
    known = stated_peaks({"CPU": {"fp32": 100, "fp16": 150}, "gb_per_s": 7})
    found = with_own(known, {"fp16": 1, "bf16": 190})
    roofs = {each["precision"]: (each["gops"], each["gb_per_s"]) for each in found}
    assert roofs == {"fp32": (100, 7), "fp16": (150, 7), "bf16": (190, 7)}


def test_peaks_that_failed_cost_only_the_bound(profile, tmp_path):
    (tmp_path / "peaks.json").touch()
    found = profile(peaks=tmp_path / "peaks.json", missing="peaks failed.")
    assert [(row["macs"], row["bound"]) for row in found["rows"]] == [(16, None)]
    assert found["notes"] == ["There is no roofline: peaks failed."]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"plan": {"refusal": "it was built without timers"}}, "built without timers"),
        ({"plan": {"layers": 0}}, "the fake lists no layers"),
        ({"runtime": "support.fake_runtime"}, "has no profiler"),
    ],
)
def test_what_cannot_be_profiled_is_unsupported(profile, settings, reason):
    with pytest.raises(Unsupported, match=reason):
        profile(**settings)


def assert_wrapped(found, folder):
    assert found["rows"][0]["macs"] == 16
    assert "were taken under" in found["notes"][0]
    assert (folder / "command.log").read_text() == "found []\nruntimes print what they like\n"
    assert (folder / "command/a; $b").read_bytes() == b"x" * 1_500_000 + b"0"
    assert (folder / "command/deep/er/empty").exists()


def test_a_commands_files_and_words_are_kept(profile, tmp_path):
    (tmp_path / "my wrapper").write_text(f"#!{sys.executable}\n{WRAPPER}")
    (tmp_path / "my wrapper").chmod(0o755)
    assert_wrapped(profile(command=["./my wrapper", "{output}/a; $b"]), tmp_path / "profile")


def test_on_a_board_too(profile, tmp_path):
    with SshBoard(tmp_path / "remote") as board:
        device, command = board.device(), [sys.executable, "-c", WRAPPER, "a; $b"]
        found = profile(
            device={"facts": probe_device(device)},
            command=command,
            transport=device.transport.settings(),
        )
        assert not [*board.store.rglob("command.log"), *board.home.iterdir()]
    assert_wrapped(found, tmp_path / "profile")


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_under_strace(profile, tmp_path):
    profile(command=shlex.split("strace -f -e trace=openat -o calls"))
    calls = (tmp_path / "profile/command/calls").read_text()
    assert "artifact/manifest.json" in calls
    assert calls.endswith("exited with 0 +++\n")


@pytest.mark.parametrize(
    ("command", "kind", "message"),
    [
        ("no-such-profiler -o x", Transient, "no-such-profiler, which the device does not have"),
        ("true", Failed, "status 0 before it started the run: it printed nothing"),
        ("sh -c 'echo no rights; exit 3'", Failed, "status 3 before it started the run: no rights"),
        ("""sh -c '"$@"; echo no report; exit 4' -""", Failed, r"\(sh\) .* status 4: .*no report"),
        ("""sh -c '"$@"; "$@"' -""", Failed, "status 1: .*may start the run only once"),
    ],
)
def test_a_command_that_fails(profile, command, kind, message):
    with pytest.raises(kind, match=message):
        profile(command=shlex.split(command))


def test_a_worker_that_dies_under_a_command_leaves_its_words_in_the_log(profile, capfd):
    with pytest.raises(Failed, match="exited with status 9"):
        profile({"exit": 9}, command=["env"])
    assert "runtimes print what they like" in capfd.readouterr().err


def test_a_study_has_its_layers_with_their_bounds(study):
    study.config["devices"]["local"] |= {
        "peaks": {"CPU": {"fp32": 50, "int8": 100}, "gb_per_s": 10},
        "profile_command": ["sh", "-c", '"$@" && echo done > report', "-"],
    }
    variant = "net/onnxruntime/fp32/local"
    study.run(f"results/{variant}/layers.csv")
    found = study.json(f"{variant}/profile/layers.json")
    assert sum(row["macs"] or 0 for row in found["rows"]) == networks.COLOUR_NET_MACS
    assert all(row["bound"] for row in found["rows"] if row["macs"])
    assert (study.results / variant / "profile/command/report").read_text() == "done\n"
