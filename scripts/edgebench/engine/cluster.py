"""What a run needs when some of its jobs go to other machines.

Snakemake loads the Snakefile again for each job on a node. The config cannot be read again there:
the node knows nothing of -d or the devices, and the file may have been edited since. So the host
publishes its plan.
"""

import os
import pickle
import re
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.engine.environments import child_variables
from edgebench.engine.job import leave_request, read_request
from edgebench.engine.terminal import stop
from edgebench.errors import ConfigError
from edgebench.privacy import redact

RUN_VARIABLE = "EDGEBENCH_RUN"
# Snakemake splits a job's wildcards at commas and quotes them badly; SLURM expands % in a path.
UNSAFE_IN_NAMES = re.compile(r"""[,'"%]""")


def refuse_unsafe_names(by_key: dict[str, list[str]]) -> None:
    for key, names in by_key.items():
        for name in names:
            if UNSAFE_IN_NAMES.search(name) or not name.isprintable():
                problem = "on a cluster, a name must be printable and have none of , ' \" %"
                raise ConfigError(f"{key}.{name}: {problem}; choose another.")


def publish(plan: object) -> None:
    os.environ[RUN_VARIABLE] = uuid.uuid4().hex
    _plan_file().parent.mkdir(parents=True, exist_ok=True)
    _plan_file().write_bytes(pickle.dumps(plan))


def published() -> Any:
    """A job of an earlier run ends here, before it does harm."""
    try:
        return pickle.loads(_plan_file().read_bytes())
    except FileNotFoundError:
        stop(f"{_plan_file().absolute()} is missing: this job's run has been replaced.", 1)


def _plan_file() -> Path:
    # Each start-up empties the staging folder.
    return Path(paths.STAGING, f"{os.environ.get(RUN_VARIABLE)}.plan")


def record_failure(record: str, cause: str, accounts: list[str]) -> bool:
    """For a job that the cluster lost. `accounts` are what it told of each attempt."""
    job, call = read_request(record)
    so_far = content(call.log)
    leave_request(replace(job, transient_failure=cause), call)
    wrapper = [sys.executable, "-m", "edgebench.engine", record]
    status = subprocess.run(wrapper, env=child_variables(), check=False).returncode
    call.log.write_text(redact("\n".join([so_far, *accounts]), call.private), encoding="utf-8")
    return status == 0


def cause(account: str) -> str:
    if errors := re.findall(r"sbatch: error: (.*?)(?:'\.)?$", account, re.M):
        return f"SLURM refused the job: {'; '.join(errors)}"
    if re.search(r"oom.kill|out.of.memory|exceeded .*memory limit", account, re.I):
        return "the cluster ended the job for its memory; raise its mem_mb with --set-resources"
    if state := re.search(r"SLURM status is: '(\w+)'", account):
        return f"its SLURM job ended as {state[1]}"
    return f"its job on the cluster failed: {account}"


def content(log: Path | str | None) -> str:
    try:
        return Path(str(log)).read_text(encoding="utf-8", errors="replace")
    except OSError:  # the job never started
        return ""
