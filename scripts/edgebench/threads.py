"""How many threads a job may use."""

import os

from edgebench.agent.system import usable_cores


def job_threads() -> int:
    """Its rule's `threads`, which Snakemake passes in OpenMP's variable. A cluster need not
    confine a job to the CPUs that it asked for."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(given), usable_cores()) if given.isdecimal() and int(given) else usable_cores()
