"""The one module that touches Snakemake's objects. Check all of it when Snakemake is upgraded.

Snakemake has no interface for these things:
- Its notes in .snakemake/ do not travel with results/, and it takes a file without them to be up
  to date. The records decide instead.
- It deletes whatever lies where an output goes, and calls no handler when it has nothing to do.
  The supervisor is called before, between and after the jobs.
- It puts parameters on the command line. A job finds its request in a private file.

A plugin of our own would not serve. Snakemake looks for plugins before it reads the Snakefile, and
uses one only if the command or profile names it, so another scheduler or executor would switch it
off. A logger plugin cannot keep anything out of Snakemake's own log file. The executor in use is
changed through the methods of the executors' interface, and log records are told by their events.
"""

import asyncio
import logging
import math
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import snakemake.jobs
from snakemake.io import is_flagged
from snakemake.logging import logger
from snakemake.persistence import PersistenceBase
from snakemake_interface_logger_plugins.common import LogEvent

from edgebench.engine import cluster, shell, slurm
from edgebench.engine.job import Call, leave_request
from edgebench.engine.records import remove, why_stale
from edgebench.engine.supervisor import Hopeless, Outline, Supervisor
from edgebench.engine.terminal import stop
from edgebench.errors import ConfigError

TESTED_RELEASE = "9.27"
# For a job of ours, the record alone decides.
IGNORED_NOTES = {
    "has_metadata": True,
    "has_outdated_metadata": False,
    "input_changed": (),
    "code_changed": (),
}
JOB_EVENTS = {LogEvent.JOB_INFO, LogEvent.JOB_STARTED, LogEvent.JOB_FINISHED}
CHATTER = (  # these have no event of their own
    "Select jobs to execute",
    "Provided resources",
    "Elapsed time",
    "Removing temporary output",
)


class Engine:
    """Snakemake's `workflow`, as the Snakefile and the study may use it."""

    def __init__(self, workflow: Any) -> None:
        if not snakemake.__version__.startswith(f"{TESTED_RELEASE}."):
            stop(f"this needs Snakemake {TESTED_RELEASE}, not {snakemake.__version__}.", 2)
        self._workflow = workflow
        self.is_main_process: bool = workflow.is_main_process
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.config_files = list(map(Path, workflow.config_settings.configfiles))
        self.config_from_files: dict[str, Any] | None = (
            workflow.config_settings.overwrite_config if self.config_files else None
        )
        self.config_overrides: dict[str, Any] = dict(workflow.config_settings.config)
        # With -d, Snakemake has changed directory by now, and only the shell's variable remembers.
        self.started_in = Path(os.environ.get("PWD", ".")) if workflow.overwrite_workdir else None
        # Snakemake chooses its executor only after the Snakefile, but a cluster's needs --jobs.
        # With that it counts no cores, and --cores only caps the threads of one job.
        self.has_queue: bool = workflow.resource_settings.nodes is not None
        self.local_cores: int | None = workflow.resource_settings.local_cores

    @property
    def cores(self) -> int:
        return self._workflow.cores

    @property
    def targets(self) -> frozenset[str]:
        return self._workflow.dag_settings.targets

    @property
    def executes(self) -> bool:
        """False for --report, --lint and the like."""
        return self._workflow.execution_settings is not None

    @property
    def builds_all(self) -> bool:
        return any(job.name == "all" for job in self._workflow.dag.jobs)

    def allow(self, resource: str, amount: int) -> None:
        """As --resources would, unless the user has."""
        if resource not in self._workflow.global_resources:
            self.limit(resource, amount)

    def limit(self, resource: str, amount: int) -> None:
        self._workflow.register_resource(resource, amount)

    def quieten(self) -> None:
        """Unlike --quiet, this leaves errors, dry runs, -p and Snakemake's log file as they are."""
        logger.addFilter(_is_shareable)
        if not (self.is_dry_run or self._workflow.output_settings.verbose):
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(_is_news)

    def supervise(self, outline: Outline) -> None:
        @cache
        def call_of(job: Any) -> Call:
            folders = [name for name, file in job.output.items() if is_flagged(file, "directory")]
            return outline.call(job.params.job, job.wildcards, job.input, job.output, folders)

        _ask_the_records(call_of, outline.retry_failed)
        _call_the_supervisor(self._workflow, call_of, Supervisor(outline))
        self._workflow.configfiles.clear()  # which --report would embed, secrets and all

    def before_jobs(self, plan: object, names: dict[str, list[str]]) -> None:
        """Once the executor is known. `plan` is for `resume`; `names` are the config's, by key."""
        workflow = self._workflow
        if workflow.local_exec:
            # Local jobs need no rate limit, and no option turns it off. Its timers would wake
            # Snakemake during measurements, and hold up its exit for a second.
            workflow.scheduler.job_rate_limiter = None
            return
        try:
            cluster.refuse_unsafe_names(names)
            _adapt_executor(workflow)
        except ConfigError as error:
            stop(str(error), 2)
        cluster.publish((self.cores, plan))
        workflow.register_envvars(cluster.RUN_VARIABLE)
        # Snakemake would pass these on, and its quoting of --config does not survive a shell.
        workflow.config_settings.configfiles = []
        workflow.config_settings.config_args = []

    def resume(self) -> Any:
        """On a node: the host's plan."""
        cores, plan = cluster.published()
        self.limit("_cores", cores)  # or a job's threads could exceed its allocation
        shell.export_variables()
        return plan


def _is_shareable(record: logging.LogRecord) -> bool:
    """Snakemake's log would begin with the user's name and command line, and end with a path."""
    is_start = getattr(record, "event", None) == LogEvent.WORKFLOW_STARTED
    return not is_start and not str(record.msg).startswith("Complete log(s)")


def _is_news(record: logging.LogRecord) -> bool:
    is_job_event = getattr(record, "event", None) in JOB_EVENTS
    return not is_job_event and not str(record.msg).startswith(CHATTER)


def _is_ours(job: Any) -> bool:
    return bool(job.rule.shellcmd == shell.STAGE)


def _ask_the_records(call_of: Callable[[Any], Call], retry_failed: bool) -> None:
    def changed(job: Any) -> str | None:
        earlier = [each.output.record for each in job.dag.dependencies[job] if _is_ours(each)]
        return why_stale(job.params.job, call_of(job), earlier, retry_failed)

    def ask(answer: Any, original: Callable[..., Any], job: Any, **options: Any) -> Any:
        if options or not _is_ours(job):
            return original(job, **options)
        return answer(job) if callable(answer) else answer

    for method, answer in (IGNORED_NOTES | {"params_changed": changed}).items():
        _around(PersistenceBase, method, partial(ask, answer))

    oldest = snakemake.jobs.Job.output_mintime.fget

    async def output_mintime(job: Any) -> float | None:
        """Dates tell nothing: a copy of results/ has them in any order."""
        return math.inf if _is_ours(job) else await oldest(job)

    snakemake.jobs.Job.output_mintime = property(output_mintime)


def _call_the_supervisor(
    workflow: Any, call_of: Callable[[Any], Call], supervisor: Supervisor
) -> None:
    # Here, as it loads every executor's plugin, and with them pandas.
    from snakemake.scheduling.job_scheduler import JobScheduler

    def schedule(original: Callable[[], bool]) -> bool:
        dag = workflow.dag
        if not workflow.dryrun:
            planned = map(call_of, filter(_is_ours, dag.needrun_jobs()))
            supervisor.begin(list(planned), any(job.name == "all" for job in dag.targetjobs))
        return original()

    def run(original: Callable[..., None], batch: list[Any], executor: Any = None) -> None:
        if not workflow.dryrun:
            supervisor.require_hope()
            members = (each for job in batch for each in (job.jobs if job.is_group() else [job]))
            for job in filter(_is_ours, members):
                leave_request(job.params.job, call_of(job))
        original(batch, executor)

    def execute(*arguments: Any, original: Any = workflow.execute, **options: Any) -> None:
        try:
            original(*arguments, **options)
        except ConfigError as error:
            stop(str(error), 2)
        except Hopeless as error:
            stop(str(error), 1)
        finally:
            if not workflow.output_settings.dryrun:
                supervisor.tidy()
        if not workflow.dryrun:
            targets = filter(_is_ours, workflow.dag.targetjobs)
            supervisor.end(
                [(job.params.job, call_of(job)) for job in targets], workflow.dag.targetfiles
            )

    _around(JobScheduler, "schedule", schedule)
    _around(JobScheduler, "run", run)
    workflow.execute = execute


def _around(owner: type, method: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, method)

    def wrapped(self: Any, *arguments: Any, **options: Any) -> Any:
        return wrapper(partial(original, self), *arguments, **options)

    setattr(owner, method, wrapped)


def _adapt_executor(workflow: Any) -> None:
    executor = workflow.scheduler._executor
    if type(executor).__module__ == "snakemake_executor_plugin_slurm":
        slurm.guard(executor.run_uuid)
        # It backs off to three minutes, which each short job of a chain would then cost.
        interval = workflow.executor_settings.init_seconds_before_status_checks
        executor.sleep = lambda: asyncio.sleep(interval)
        executor.check_active_jobs = OverlookedJobs(executor).check
    executor.report_job_error = LostJobs(executor).report


class LostJobs:
    """A job that is killed or refused records nothing, and Snakemake would stop the study.

    After its last attempt the host records the failure for it, so that it costs only its rows.
    """

    def __init__(self, executor: Any) -> None:
        self._executor, self._report_as_error = executor, executor.report_job_error
        self._accounts: dict[Any, list[str]] = {}

    def report(self, submitted: Any, msg: str | None = None, **details: Any) -> None:
        job, scheduler = submitted.job, self._executor.workflow.scheduler
        if job.is_group():
            self._report_as_error(submitted, msg, **details)
            return
        # Of an earlier run, if the job never started. Snakemake would now note them as current.
        remove(map(Path, job.output))
        accounts = self._accounts.setdefault(job, [])
        accounts.append("\n".join([msg or "", *map(cluster.content, details.get("aux_logs", []))]))
        # The first is the cause: a later attempt may only have been refused its larger memory.
        cause = cluster.cause(accounts[0])
        if job.attempt <= job.restart_times:
            print(f"{job.name} {'/'.join(job.wildcards)}: trying again: {cause}", file=sys.stderr)
            scheduler.error_callback(job)
        elif cluster.record_failure(job.output.record, cause, accounts):
            scheduler.finish_callback(job)
        else:
            scheduler.error_callback(job)


class OverlookedJobs:
    """Jobs that have ended, and that Snakemake's SLURM plugin would wait for without end.

    It expects SLURM to resume a preempted job, which it does not under --no-requeue or
    PreemptMode=CANCEL, and it takes a job that SLURM has forgotten for one that is not listed yet.
    """

    POLLS = 3  # in a row, so that a requeue or the accounting can catch up
    FORGOTTEN = "SLURM no longer lists the job, and never told how it ended"

    def __init__(self, executor: Any) -> None:
        self._executor, self._plugins_check = executor, executor.check_active_jobs
        self._polls: Counter[str] = Counter()

    async def check(self, submitted: list[Any]) -> AsyncIterator[Any]:
        """Yields those that are still active, as `check_active_jobs` does."""
        active = [each async for each in self._plugins_check(submitted)]
        states = await asyncio.to_thread(slurm.states, self._executor.run_uuid) if active else None
        for each in active:
            number, resources = each.external_jobid, each.job.resources
            # squeue lists only the jobs of its own cluster.
            is_here = not any(map(resources.get, ("cluster", "clusters", "slurm_cluster")))
            if states is not None and is_here and states.get(number) in ("PREEMPTED", None):
                self._polls[number] += 1
            else:
                self._polls.pop(number, None)
            if states is None or self._polls[number] < self.POLLS:
                yield each
            else:
                account = "SLURM status is: 'PREEMPTED'" if number in states else self.FORGOTTEN
                self._executor.report_job_error(each, msg=account)
