"""A team's way through the wheel: init, a verdict, the deployment, the gate and the report."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from edgebench.engine.environments import LOCKS, uv
from support.deployed import run_deployed
from support.studies import PROJECT, QUICK_TIMING, StudyFolder

pytestmark = pytest.mark.slow

VARIANT = "net/onnxruntime/int8/local"
# docs/architecture.md gives the reasons.
LINT_EXCEPTIONS = {
    "Specify a conda environment or container for each rule.",
    "No log directive defined",
}


class Team(StudyFolder):
    def __init__(self, folder, tools):
        super().__init__(folder)
        self._tools = tools

    def call(self, program, *arguments, status=0):
        variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | self.variables
        command = [self._tools / "bin" / program, *arguments]
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        run = subprocess.run(command, cwd=self.folder, env=variables, **merged)
        assert run.returncode == status and "Traceback" not in run.stdout, run.stdout
        return run.stdout

    def configure(self, **settings):
        file = self.folder / "config.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | settings))


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    uv("no environment", "venv", "--python", sys.executable, str(tools))
    uv("no wheel", "build", "--wheel", "--out-dir", str(tools), str(PROJECT))
    wanted = [*map(str, tools.glob("*.whl")), "--constraints", str(LOCKS / "workflow.txt")]
    uv("no install", "pip", "install", "--python", str(tools), *wanted)

    team = Team(tmp_path_factory.mktemp("a team's repository"), tools)
    team.call("edgebench", "init", "net.onnx", "images")
    config = team.folder / "config.yaml"
    config.write_text(config.read_text().replace("# scale: 255", "scale: 255"))
    team.configure(
        precisions=["fp32", "int8"],
        timing=QUICK_TIMING | {"yardstick": True},
        explain=[],
        max_drop=0.5,
        requirements={"max_size_mb": 1, "min_quality": 0.5},
        end_to_end=True,
        background_command="sleep 600",
        sustained="0.2s",
        scenario="single_stream",
    )
    team.output = team.call("snakemake")
    return team


def test_the_module_builds_the_reports_and_ends_with_the_answer(team):
    assert re.search("net on local: (Ship|Probably ship) onnxruntime/", team.output)
    assert "Nothing to be done" in team.call("snakemake", "results/summary.pdf")
    page = (team.results / "summary.html").read_text()
    assert re.findall(r"<summary>(\w+) ", page)[:3] == ["export", "simplify", "compile"]
    assert str(PROJECT) not in page


def test_a_row_has_the_applications_figures_and_its_provenance(team):
    row = team.json(f"{VARIANT}/metrics.json")
    assert row["detail"]["not_measured"] == {}
    for column in ("preprocess_ms", "postprocess_ms", "contention", "sustained_ms", "yardsticks"):
        assert row[column] > 0
    assert row["loadgen_p90_ms"] > 0 and row["format_version"] == 1
    listed = subprocess.check_output(["sha256sum", team.folder / "net.onnx"], text=True)
    assert row["model_sha256"] == listed.split()[0]
    assert row["toolchain"]["onnxruntime"] == row["toolchain"]["run with onnxruntime"]
    assert row["detail"]["config"]["precisions"] == {"int8": {}}
    assert row["detail"]["config"]["models"]["net"]["preprocess"]["scale"] == 255


def test_the_deployment_runs_elsewhere_and_without_edgebench(team, tmp_path):
    folder = shutil.copytree(team.results / "net/deploy/local", tmp_path / "shipped")
    images = [next((team.folder / "images" / name).iterdir()) for name in ("1-green", "2-blue")]
    assert [e["answer"][0]["name"] for e in run_deployed(folder, *images)] == ["1-green", "2-blue"]
    assert "is not an image" in run_deployed(folder, folder / "README.md", status=1)
    provenance = json.loads((folder / "provenance.json").read_text())
    assert provenance["recommendation"]["headline"] in team.output
    assert (folder / "requirements.txt").read_text().startswith("onnxruntime==")


def test_snakemakes_own_report_has_captions_and_its_lint_only_the_known_exceptions(team):
    team.call("snakemake", "--report", "report.zip")
    page = zipfile.ZipFile(team.folder / "report.zip").read("report/report.html").decode()
    assert "Quality against latency, with the Pareto front" in page
    assert "as the network receives them" in page
    lints = team.call("snakemake", "--lint", status=1)
    assert set(re.findall(r"^    \* (.*):$", lints, re.M)) == LINT_EXCEPTIONS
    assert lints.count("No log directive") == len(["all", "gate", "device"])


def test_the_gate_passes_the_same_run_and_fails_a_worse_one(team):
    assert "set `compare_to" in team.call("snakemake", "gate", status=2)
    earlier = shutil.copy(team.results / "summary.csv", team.folder / "old.csv")
    team.configure(compare_to="old.csv")
    assert "The gate passes" in team.call("snakemake", "gate")

    size = team.json(f"{VARIANT}/metrics.json")["size_bytes"]
    earlier.write_text(earlier.read_text().replace(f",{size},", f",{size / 2},"))
    assert f"{VARIANT}: size +100.0 %" in team.call("snakemake", "gate", status=1)
    assert "The gate fails" in (team.results / "compare.md").read_text()


def test_a_new_requirement_measures_nothing_and_can_empty_the_deployment(team):
    timing = (team.results / VARIANT / "timing.json").read_bytes()
    team.configure(requirements={"max_size_mb": 1e-6})
    team.call("snakemake", "results/net/deploy/local", "results/summary.csv")
    assert (team.results / VARIANT / "timing.json").read_bytes() == timing
    assert [row["misses"] for row in team.rows().values()] == ["max_size_mb"] * 2
    (readme,) = (team.results / "net/deploy/local").glob("[!.]*")
    assert "No variant is known to meet the requirements" in readme.read_text()
