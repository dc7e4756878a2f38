"""A real preemption is in workflow/test_slurm.py."""

import asyncio
from types import SimpleNamespace

import pytest

from edgebench.engine import slurm
from edgebench.engine.snakemake import OverlookedJobs

GONE, SILENT = {}, None
PREEMPTED, PENDING, SUSPENDED = ({"7": state} for state in ("PREEMPTED", "PENDING", "SUSPENDED"))


@pytest.mark.parametrize(
    ("polls", "resources", "told"),
    [
        ([PREEMPTED] * 3, {}, ["SLURM status is: 'PREEMPTED'"]),
        ([PENDING, GONE, GONE, GONE], {}, [OverlookedJobs.FORGOTTEN]),
        ([PREEMPTED, PREEMPTED, PENDING, PREEMPTED], {}, []),
        ([SUSPENDED] * 4, {}, []),
        ([SILENT] * 4, {}, []),
        ([GONE] * 4, {"clusters": "other"}, []),
    ],
)
def test_only_a_job_that_will_never_run_again_is_given_up(monkeypatch, polls, resources, told):
    async def waits_for_ever(jobs):
        for job in jobs:
            yield job

    reported = []
    executor = SimpleNamespace(
        run_uuid="run",
        check_active_jobs=waits_for_ever,
        report_job_error=lambda job, msg: reported.append(msg),
    )
    overlooked = OverlookedJobs(executor)

    async def poll():
        active = [SimpleNamespace(external_jobid="7", job=SimpleNamespace(resources=resources))]
        for states in polls:
            monkeypatch.setattr(slurm, "states", lambda _, states=states: states)
            active = [job async for job in overlooked.check(active)]
        return active

    assert len(asyncio.run(poll())) == 1 - len(told)
    assert reported == told
