"""Jobs that have ended, and that Snakemake's SLURM plugin would wait for without end.

It expects SLURM to resume a preempted job, which it does not under --no-requeue or
PreemptMode=CANCEL, and it takes a job that SLURM has forgotten for one that is not listed yet.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

from edgebench.study.cluster import slurm

POLLS = 3  # in a row, so that a requeue or the accounting can catch up
FORGOTTEN = "SLURM no longer lists the job, and never told how it ended"


class OverlookedJobs:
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
            if states is None or self._polls[number] < POLLS:
                yield each
            else:
                account = "SLURM status is: 'PREEMPTED'" if number in states else FORGOTTEN
                self._executor.report_job_error(each, msg=account)
