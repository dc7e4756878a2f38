"""Where the workflow reaches into Snakemake, which has no interface for these four things.

Its notes in .snakemake/ do not travel with results/, and it takes a file without them to be up to
date. It deletes whatever lies where an output goes. It puts parameters on the command line. And it
calls no handler when it has nothing to do.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import snakemake.jobs
from snakemake.io import is_flagged
from snakemake.persistence import PersistenceBase

from edgebench.engine.job import Call, leave_request
from edgebench.engine.records import why_stale
from edgebench.errors import ConfigError
from edgebench.study import terminal
from edgebench.study.entities import Study
from edgebench.study.jobs.every import Jobs
from edgebench.study.shell import STAGE
from edgebench.study.supervisor import Hopeless, Supervisor, withdraw_leftovers

# For a job of ours, the record alone decides.
IGNORED_NOTES = {
    "has_metadata": True,
    "has_outdated_metadata": False,
    "input_changed": (),
    "code_changed": (),
}


def attach(workflow: Any, study: Study, jobs: Jobs) -> None:
    # Here, as it loads every executor's plugin, and with them pandas.
    from snakemake.scheduling.job_scheduler import JobScheduler

    supervisor = Supervisor(study, jobs)

    @cache
    def call_of(job: Any) -> Call:
        folders = [name for name, file in job.output.items() if is_flagged(file, "directory")]
        return jobs.call(job.params.job, job.wildcards, job.input, job.output, folders)

    def changed(job: Any) -> str | None:
        earlier = [each.output.record for each in job.dag.dependencies[job] if _is_ours(each)]
        return why_stale(job.params.job, call_of(job), earlier, study.retry_failed)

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
            terminal.stop(str(error), 2)
        except Hopeless as error:
            terminal.stop(str(error), 1)
        finally:
            if not workflow.output_settings.dryrun:
                supervisor.tidy()
        if not workflow.dryrun:
            withdraw_leftovers(study)  # also where there was nothing to do
            dag = workflow.dag
            targets = filter(_is_ours, dag.targetjobs)
            supervisor.require_built(list(map(call_of, targets)), dag.targetfiles)

    for method, answer in IGNORED_NOTES.items():
        _for_our_jobs(method, partial(_constant, answer))
    _for_our_jobs("params_changed", changed)
    _ignore_dates()
    _around(JobScheduler, "schedule", schedule)
    _around(JobScheduler, "run", run)
    workflow.execute = execute
    workflow.configfiles.clear()  # which --report would embed, secrets and all


def _is_ours(job: Any) -> bool:
    return bool(job.rule.shellcmd == STAGE)


def _ignore_dates() -> None:
    """A copy of results/ has them in any order."""
    oldest = snakemake.jobs.Job.output_mintime.fget

    async def output_mintime(job: Any) -> float | None:
        return math.inf if _is_ours(job) else await oldest(job)

    snakemake.jobs.Job.output_mintime = property(output_mintime)


def _for_our_jobs(method: str, answer: Callable[[Any], Any]) -> None:
    def choose(original: Callable[..., Any], job: Any, **options: Any) -> Any:
        return answer(job) if _is_ours(job) and not options else original(job, **options)

    _around(PersistenceBase, method, choose)


def _around(owner: type, method: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, method)

    def wrapped(self: Any, *arguments: Any, **options: Any) -> Any:
        return wrapper(partial(original, self), *arguments, **options)

    setattr(owner, method, wrapped)


def _constant(value: Any, job: Any) -> Any:
    return value
