"""Studies on a real SLURM, which these tests start on loopback."""

import csv
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.studies import PROJECT, StudyFolder
from support.waiting import wait_until

pytestmark = pytest.mark.slow

SCRIPT = PROJECT / "tests/support/one-node-slurm"
ON_SLURM = ("--workflow-profile", "slurm", "--slurm-init-seconds-before-status-checks", "1")
QUEUED = {"index", "export", "simplify", "prepare", "calibrate", "quantize", "compile"}
MEASURED = re.compile(r".*_(ms|percent|mb|w|mj)|speedup.*|throughput|gops")
OF_TIMING = {"noisy", "throttled", "no_speedup", "launch_bound"}
ODD_NAME = "a $(net) `é`"


class Cluster:
    def __init__(self, folder):
        path = f"{folder}/bin:{os.environ['PATH']}"
        self.variables = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": path}

    def ask(self, *command):
        return subprocess.check_output(command, env=os.environ | self.variables, text=True)

    def jobs(self, study, states="all"):
        """The rule, threads, memory and time limit of each of the study's jobs, by its id."""
        listed = self.ask("squeue", "--noheader", f"--states={states}", "-o%i|%Z|%k|%C|%m|%l")
        return {
            number: (comment.split("_")[1], *asked)
            for number, folder, comment, *asked in csv.reader(listed.splitlines(), delimiter="|")
            if Path(folder).is_relative_to(study.folder)
        }

    def unfinished(self, study):
        return self.jobs(study, "pending,running,completing")


@pytest.fixture(scope="module")
def cluster():
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            pytest.skip(f"{program} is not installed")
    with tempfile.TemporaryDirectory() as folder:  # pytest's are too long for a socket
        subprocess.run([SCRIPT, "start", folder], check=True)
        try:
            yield Cluster(folder)
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


@pytest.fixture
def study(tmp_path, cluster):
    made = StudyFolder(tmp_path)
    made.is_preloaded = False  # the SLURM plugin looks at the cluster as it loads
    made.variables |= cluster.variables
    return made


@contextmanager
def running(study, *arguments):
    with (study.folder / "output").open("a") as output:
        process = study.start(*arguments, stdout=output)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def without_times(results):
    with (results / "summary.csv").open(newline="", encoding="utf-8") as file:
        return [
            {key: value for key, value in row.items() if not MEASURED.fullmatch(key)}
            | {"findings": set(row["findings"].split(";")) - OF_TIMING - {""}}
            for row in csv.DictReader(file)
        ]


def test_a_study_on_slurm_has_the_rows_of_a_local_one_and_is_then_finished(study, cluster):
    study.config |= {"models": {ODD_NAME: study.model("net.onnx")}, "precisions": ["int8"]}
    study.variables["PWD"] = str(study.folder)  # the model is here, not in the folder of -d
    overrides = ("--config", """timeouts={"compile": '2h'}""")
    elsewhere = ("-d", "on slurm", *overrides)
    study.run(*overrides)
    study.run(*ON_SLURM, "--set-resources", "export:mem_mb=1500", "--cores", "3", *elsewhere)

    local, study.results = study.results, study.folder / "on slurm/results"
    (row,) = without_times(study.results)
    assert [row] == without_times(local)
    assert (row["model"], row["status"], row["quality"]) == (ODD_NAME, "ok", "1.0")
    assert float(row["sqnr_db"]) > 20

    asked = {rule: rest for rule, *rest in cluster.jobs(study).values()}
    assert set(asked) == QUEUED
    assert asked["export"] == ["1", "1500M", "3:05:00"]
    assert asked["calibrate"] == ["3", "4000M", "3:05:00"]
    assert asked["compile"] == ["1", "4000M", "5:05:00"]

    assert study.rebuilt_by(*ON_SLURM, "--set-threads", "compile=2", *elsewhere) == set()
    assert study.rebuilt_by(*elsewhere) == set()


def test_jobs_end_with_snakemake_and_one_that_is_preempted_and_cancelled_costs_one_row(
    study, cluster
):
    study.config["backends"] = ["onnxruntime", "null"]
    study.set_fault("hang")
    hanging = study.folder / "hanging"
    study.run("results/net/onnxruntime/fp32/local/metrics.json")

    def hung_job(run):
        wait_until(lambda: hanging.exists() or run.poll() is not None)
        hanging.unlink()
        (number,) = cluster.jobs(study, "running")
        return number

    with running(study, *ON_SLURM) as run:
        hung_job(run)
    wait_until(lambda: not study.processes(), limit_s=120)
    assert not cluster.unfinished(study)

    with running(study, *ON_SLURM) as run:
        attempts = [hung_job(run)]
        cluster.ask("sbatch", "--partition=urgent", "--exclusive", "-o/dev/null", "--wrap=true")
        attempts.append(hung_job(run))
        cluster.ask("scancel", attempts[-1])
        assert run.wait() == 0, (study.folder / "output").read_text()
    assert [cluster.jobs(study)[each][2] for each in attempts] == ["4000M", "8000M"]
    assert study.statuses() == {"net/onnxruntime/fp32": "ok", "net/null/fp32": "failed"}
    assert "PREEMPTED (the next run tries again" in study.rows()["net/null/fp32"]["reason"]
    assert study.json("_logs/compile/net/null/fp32/local.json")["retry"] == "next_run"
    assert (study.results / "summary.pdf").stat().st_size > 0


def test_start_up_cancels_what_a_crashed_host_left_and_a_refused_job_says_why(study, cluster):
    left = ["sbatch", "--job-name=left", "--comment=rule_export", "--hold", "--wrap=true"]
    cluster.ask(*left, f"--chdir={study.folder}")
    (study.results / "_work/queued").mkdir(parents=True)
    (study.results / "_work/queued/left").touch()
    assert cluster.unfinished(study)

    too_much = ("--set-resources", "export:mem_mb=100000000")
    study.run("results/net/exported.onnx", *ON_SLURM, *too_much, status=1)
    assert not cluster.unfinished(study)
    assert "SLURM refused the job: Memory" in study.json("_logs/export/net.json")["reason"]


def test_a_job_that_is_killed_for_its_memory_says_so(study):
    glutton = """python3 -c 'held = b"x" * 10**8; import time; time.sleep(3600)'"""
    limits = ("--set-resources", "export:mem_mb=50", "--retries", "0")
    study.run("results/net/exported.onnx", *ON_SLURM, *limits, "--precommand", glutton, status=1)
    record = study.json("_logs/export/net.json")
    assert "for its memory; raise its mem_mb" in record["reason"]
    assert record["retry"] == "next_run"


def test_a_name_that_would_not_reach_a_node_is_refused(study, cluster):
    study.config["models"] = {"a,b": study.model("net.onnx")}
    assert "models.a,b: on a cluster" in study.run(*ON_SLURM, status=2)
    assert not cluster.jobs(study)


def test_the_profile_is_found_from_any_folder_and_needs_a_cluster(tmp_path):
    StudyFolder(tmp_path)
    (tmp_path / "slurm").mkdir()

    def complaint(profile):
        command = [PROJECT / "run", "--workflow-profile", profile, "--config", "model=net.onnx"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert run.returncode == 2, run.stderr
        return run.stderr

    assert "this profile needs SLURM" in complaint("slurm")
    assert "this profile needs SLURM" in complaint("profiles/slurm")
    assert "there is no profile 'slrum'" in complaint("slrum")
