"""examples/plugin, installed outside the tree, adds a backend and a task."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
import yaml
from uv import find_uv_bin

from edgebench.engine.environments import SCRIPTS, uv
from edgebench.graph.session import open_plain
from support.sshd import SshBoard
from support.studies import PROJECT, StudyFolder

EXAMPLE = PROJECT / "examples/plugin"
MODEL = "next-hour"
# As for an end-to-end timing, or a build on the device.
SEND_TWICE = """
import json, sys
from pathlib import Path
from edgebench.backends.registry import BACKENDS
from edgebench.devices.connection import connect
from edgebench.study.config.devices import build_device
from edgebench.study.probing import probe_device
device = build_device("board", json.loads(sys.argv[1]), {}, [Path()])
with connect(device.transport.settings(), probe_device(device)) as board:
    spec = board.interpreter(BACKENDS["numpy"].deployment())
    spec = board.with_plugins(spec, ["edgebench_example.device:Temperature"])
    for module in ("runtime", "device"):
        board.session.try_runtime(spec, f"edgebench_example.{module}")
"""


def install(package, site):
    # From a copy, as building may leave files behind.
    source = shutil.copytree(package, site.with_name(f"{site.name}-source"))
    uv(
        "no install",
        "pip",
        "install",
        "--python",
        sys.executable,
        "--target",
        str(site),
        str(source),
    )
    return site


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """With the plug-in's backend on the host, and on a board."""
    study = StudyFolder(tmp_path_factory.mktemp("plugin"))
    study.variables["PYTHONPATH"] = str(install(EXAMPLE, study.folder / "site"))
    subprocess.run([sys.executable, EXAMPLE / "make_inputs.py"], cwd=study.folder, check=True)
    with SshBoard(study.folder / "board") as board:
        study.config |= yaml.safe_load((EXAMPLE / "study.yaml").read_text())
        own = {"baseline": {"backend": "einsum", "precision": "fp32"}, "precisions": ["fp32"]}
        study.config["devices"] = {
            "local": {"threads": 1, "backends": ["onnxruntime", "numpy"], "precisions": ["fp32"]},
            "board": board.entry(backends=["einsum"], **own),
        }
        study.run()
        yield study


def test_its_rows_are_in_the_report_with_its_metric(finished):
    stored, run = (
        np.load(finished.folder / "weather.npz"),
        open_plain(finished.folder / "forecast.onnx"),
    )
    forecasts = np.array([run({"past": each[None]})["next"].item() for each in stored["past"]])
    expected = np.sqrt(np.mean((forecasts - stored["labels"]) ** 2))
    assert expected > 1  # and so no fraction
    rows = [
        finished.json(f"{MODEL}/{each}/metrics.json")
        for each in ("numpy/fp32/local", "einsum/fp32/board")
    ]
    for row in rows:
        assert (row["status"], row["metric"], row["precision_share"]) == ("ok", "rmse", 1)
        assert row["quality"] == pytest.approx(expected, rel=1e-4)
        assert row["latency_ms"] > 0
    assert {f"{MODEL}/numpy/fp32", f"{MODEL}/einsum/fp32"} <= finished.rows().keys()
    report = (finished.results / "summary.md").read_text()
    assert "einsum" in report and f"{expected:.3g}" in report and "°C" in report


def test_a_board_gets_its_device_code_and_nothing_else_of_it(finished):
    sent = {each.name for each in (finished.folder / "board").rglob("edgebench_example/*.py")}
    assert sent - {"device.py"} == {"__init__.py", "runtime.py"}


def test_its_deployment_runs_without_edgebench_or_the_plug_in(finished, tmp_path):
    deployed = shutil.copytree(finished.results / MODEL / "deploy/board", tmp_path / "deployed")
    assert json.loads((deployed / "artifact/model.json").read_text())["product"] == "einsum"
    past = np.load(finished.folder / "weather.npz")["past"][:1]
    np.savez(tmp_path / "in.npz", past=past)
    command = [sys.executable, "-E", deployed / "run.py", "in.npz", "out.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    expected = open_plain(finished.folder / "forecast.onnx")({"past": past})["next"]
    assert np.load(tmp_path / "out.npz")["next"] == pytest.approx(expected, rel=1e-4)


def test_a_worker_imports_parts_that_were_sent_one_after_the_other(finished):
    variables = os.environ | finished.variables
    variables["PYTHONPATH"] += f"{os.pathsep}{SCRIPTS}"
    command = [sys.executable, "-c", SEND_TWICE, json.dumps(finished.config["devices"]["board"])]
    subprocess.run(command, env=variables, check=True)


@pytest.mark.parametrize(
    ("module", "first", "spared"),
    [
        ("build", f"compile/{MODEL}/numpy/fp32/local", "(compile|run|quality)/.*/onnxruntime/"),
        ("scorer", f"quality/{MODEL}/numpy/fp32/local", "(compile|run|time|race)/"),
    ],
    ids=["build", "scorer"],
)
def test_an_edit_rebuilds_only_what_uses_it(finished, module, first, spared):
    file = finished.folder / f"site/edgebench_example/{module}.py"
    code = file.read_text()
    file.unlink()  # uv links it to its cache
    file.write_text(f"{code}# edited\n")
    try:
        planned = finished.planned_by()
    finally:
        file.write_text(code)
    assert first in planned
    assert not [job for job in planned if re.match(f"{spared}|(export|simplify|prepare)/", job)]


def test_installing_it_rebuilds_nothing_of_another_study(finished, built):
    built.variables["PYTHONPATH"] = finished.variables["PYTHONPATH"]
    assert built.planned_by() == set()


@pytest.mark.slow
def test_an_editable_install_passes_the_conformance_suite(tmp_path):
    """In an environment that also sees the packages of this one."""
    source, tools = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "tools"
    uv("no environment", "venv", "--python", sys.executable, str(tools))
    uv("no install", "pip", "install", "--python", str(tools), "--editable", str(source))
    (next(tools.glob("lib/*/site-packages")) / "ours.pth").write_text(sysconfig.get_path("purelib"))
    command = [tools / "bin/python", "-m", "pytest", "-p", "no:cacheprovider", "-v"]
    command += ["tests/backends/test_conformance.py", "-k", "numpy or mypy or traces"]
    command += ["--basetemp", tmp_path / "pytest"]
    variables = os.environ | {"EDGEBENCH_UV": find_uv_bin()}
    ran = subprocess.run(command, cwd=PROJECT, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert "at_each_precision[numpy] PASSED" in ran.stdout
