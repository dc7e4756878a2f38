"""Fits Snakemake's executor to the workflow, once it is known that jobs will leave the host."""

import asyncio
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgebench.engine.environments import child_variables
from edgebench.engine.job import leave_request, read_request
from edgebench.engine.records import remove
from edgebench.errors import ConfigError
from edgebench.privacy import redact
from edgebench.study import terminal
from edgebench.study.cluster import slurm
from edgebench.study.cluster.overlooked import OverlookedJobs
from edgebench.study.entities import Study

# Snakemake splits a job's wildcards at commas and quotes them badly; SLURM expands % in a path.
UNSAFE_IN_NAMES = re.compile(r"""[,'"%]""")


def adapt(workflow: Any, study: Study) -> None:
    executor = workflow.scheduler._executor
    try:
        _refuse_unsafe_names(study)
        if type(executor).__module__ == "snakemake_executor_plugin_slurm":
            slurm.guard(executor.run_uuid)
            # It backs off to three minutes, which each short job of a chain would then cost.
            interval = workflow.executor_settings.init_seconds_before_status_checks
            executor.sleep = lambda: asyncio.sleep(interval)
            executor.check_active_jobs = OverlookedJobs(executor).check
    except ConfigError as error:
        terminal.stop(str(error), 2)
    executor.report_job_error = LostJobs(executor).report


class LostJobs:
    """A job that is killed or refused records nothing, and Snakemake would stop the study.

    After its last attempt the host records the failure for it, so that it costs only its rows.
    """

    def __init__(self, executor: Any) -> None:
        self._scheduler = executor.workflow.scheduler
        self._report_as_error = executor.report_job_error
        self._accounts: dict[Any, list[str]] = {}

    def report(self, submitted: Any, msg: str | None = None, **details: Any) -> None:
        job, scheduler = submitted.job, self._scheduler
        if job.is_group():
            self._report_as_error(submitted, msg, **details)
            return
        # Of an earlier run, if the job never started. Snakemake would now note them as current.
        remove(map(Path, job.output))
        accounts = self._accounts.setdefault(job, [])
        accounts.append("\n".join([msg or "", *map(_content, details.get("aux_logs", []))]))
        # The first is the cause: a later attempt may only have been refused its larger memory.
        cause = _cause(accounts[0])
        if job.attempt <= job.restart_times:
            print(f"{job.name} {'/'.join(job.wildcards)}: trying again: {cause}", file=sys.stderr)
            scheduler.error_callback(job)
        elif _record_failure(job, cause, accounts):
            scheduler.finish_callback(job)
        else:
            scheduler.error_callback(job)


def _record_failure(job: Any, cause: str, accounts: list[str]) -> bool:
    log = Path(job.log[0])
    so_far = _content(log)
    log.parent.mkdir(parents=True, exist_ok=True)
    asked, call = read_request(job.output.record)
    leave_request(replace(asked, passing_fault=cause), call)
    wrapper = [sys.executable, "-m", "edgebench.engine", call.record]
    status = subprocess.run(wrapper, env=child_variables(), check=False).returncode
    log.write_text(redact("\n".join([so_far, *accounts]), call.private), encoding="utf-8")
    return status == 0


def _cause(account: str) -> str:
    if refusal := re.findall(r"sbatch: error: (.*?)(?:'\.)?$", account, re.M):
        return f"SLURM refused the job: {'; '.join(refusal)}"
    if re.search(r"oom.kill|out.of.memory|exceeded .*memory limit", account, re.I):
        return "the cluster ended the job for its memory; raise its mem_mb with --set-resources"
    if state := re.search(r"SLURM status is: '(\w+)'", account):
        return f"its SLURM job ended as {state[1]}"
    return f"its job on the cluster failed: {account}"


def _content(log: Path | str | None) -> str:
    try:
        return Path(str(log)).read_text(encoding="utf-8", errors="replace")
    except OSError:  # the job never started
        return ""


def _refuse_unsafe_names(study: Study) -> None:
    for key in ("datasets", "models", "backends", "precisions", "devices"):
        for name in getattr(study, key):
            if UNSAFE_IN_NAMES.search(name) or not name.isprintable():
                problem = "on a cluster, a name must be printable and have none of , ' \" %"
                raise ConfigError(f"{key}.{name}: {problem}; choose another.")
