"""No job stays in SLURM's queue once its run has ended, even by `kill -9`.

A file named after a run's jobs stands for as long as some may be left. A guard process cancels
them when Snakemake ends, and the next start-up does if the guard died too.
"""

import subprocess
import sys
import time
from pathlib import Path

from edgebench import paths
from edgebench.engine.environments import child_variables
from edgebench.errors import ConfigError

QUEUED = Path(paths.WORK, "queued")
PATIENCE_S = 180  # SLURM gives a cancelled job 30 s by default

_guards: list[subprocess.Popen[bytes]] = []  # a guard acts when its pipe closes


def guard(job_name: str) -> None:
    try:
        _ask(job_name, "squeue")
    except (OSError, subprocess.SubprocessError):
        raise ConfigError("this profile needs SLURM, and `squeue` does not work here.") from None
    QUEUED.mkdir(parents=True, exist_ok=True)
    (QUEUED / job_name).touch()
    process = subprocess.Popen(
        [sys.executable, "-m", __name__, job_name],
        env=child_variables(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    _guards.append(process)


def cancel_leftovers() -> None:
    """They would write over this run's files."""
    for mark in QUEUED.glob("*"):
        try:
            _cancel(mark.name)
        except (OSError, subprocess.SubprocessError):
            raise ConfigError(
                f"an earlier run may have left jobs, and `scancel --name {mark.name}` does not "
                f"end them; when none is left, delete {mark.absolute()}."
            ) from None


def states(job_name: str) -> dict[str, str] | None:
    """Of the jobs that SLURM still remembers, by id. None while it does not answer."""
    listing = ("squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i %T")
    try:
        return dict(line.split() for line in _ask(job_name, *listing).decode().splitlines())
    except (OSError, subprocess.SubprocessError):
        return None


def _cancel(job_name: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while _ask(job_name, "squeue", "--noheader", "--all"):
        if time.monotonic() > deadline:
            raise TimeoutError
        _ask(job_name, "scancel", "--quiet")
        time.sleep(1)
    (QUEUED / job_name).unlink(missing_ok=True)


def _ask(job_name: str, *command: str) -> bytes:
    return subprocess.check_output([*command, f"--name={job_name}"], timeout=PATIENCE_S)


if __name__ == "__main__":
    sys.stdin.read()
    time.sleep(1)  # an sbatch may still be on its way
    _cancel(sys.argv[1])
