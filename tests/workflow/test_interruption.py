"""Runs that are killed, and runs that meet."""

import os
import signal
import subprocess

import pytest

from support.waiting import wait_until

# One on the host, one on the device, and one that writes what people read.
THREE_STAGES = {"simplify", "run", "report"}


@pytest.mark.parametrize("every_stage", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_after_kill_9_the_same_command_finishes_the_study(study, every_stage):
    stages = THREE_STAGES
    if every_stage:
        study.config |= {"backends": ["litert", "onnxruntime"], "precisions": ["int8"]}
        stages = {job.partition("/")[0] for job in study.planned_by()}
        assert stages > THREE_STAGES | {"convert", "quantize", "race"}
    killed_in = set()

    def running():
        """Stages with a job that has begun, in this run, and not ended."""
        logs = (study.results / "_logs").rglob("*.log")
        begun = (log for log in logs if not log.with_suffix(".json").exists())
        return {log.relative_to(study.results).parts[1] for log in begun} & stages

    for number in range(len(stages)):
        # One job at a time, so that no stage slips by while another is being killed.
        run = study.start("--cores", "1", process_group=0, stdout=subprocess.DEVNULL)
        wait_until(lambda run=run: running() - killed_in or run.poll() is not None)
        killed_in.update(running())
        # Snakemake alone, whose jobs would live on, or all of it at once, as a terminal would.
        (os.killpg if number % 2 else os.kill)(run.pid, signal.SIGKILL)
        run.wait()
        wait_until(lambda: not study.processes(), limit_s=60)
    assert killed_in == stages

    study.run()
    assert [row["quality"] for row in study.rows().values()] == ["1.0"] * (1 + every_stage)
    assert (study.results / "summary.pdf").read_bytes().rstrip().endswith(b"%%EOF")


def test_a_second_run_on_the_same_results_is_refused_and_a_hung_job_dies_with_snakemake(built):
    built.config["backends"] = ["null"]
    built.set_fault("hang")
    first = built.start(stdout=subprocess.DEVNULL)
    try:
        wait_until((built.folder / "hanging").exists)
        assert "another run is using" in built.run(status=2)
    finally:
        first.kill()
        first.wait()
    wait_until(lambda: not built.processes(), limit_s=60)
