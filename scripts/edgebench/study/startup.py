"""What happens once, before Snakemake plans any job."""

import fcntl
import gc
import os
import sys
from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.engine import ownership
from edgebench.engine.records import remove
from edgebench.errors import ConfigError
from edgebench.study import config, engine, shell, terminal
from edgebench.study.build import build_study
from edgebench.study.cli import doctor
from edgebench.study.cluster import slurm
from edgebench.study.config_file import read_config
from edgebench.study.entities import Study
from edgebench.study.jobs.every import Jobs
from edgebench.study.probing import Survey
from edgebench.study.resources import has_queue
from edgebench.study.routes import Routes


def start(workflow: Any) -> tuple[Study, Routes, Jobs]:
    """Ends the process, with no traceback, when the study cannot start."""
    gc.freeze()  # walking Snakemake's imports again and again is a fifth of a no-op run
    gc.set_threshold(100_000)  # and walking the jobs planned so far is much of a large dry run
    settings = workflow.config_settings
    may_write = not workflow.output_settings.dryrun
    try:
        # Of two equal keys, Snakemake has kept the last. A pipe cannot be read again.
        for file in filter(Path.is_file, map(Path, settings.configfiles)):
            read_config(file)
        from_files = settings.overwrite_config if settings.configfiles else None
        # Snakemake has changed directory by now, and only the shell's variable remembers.
        started_in = Path(os.environ.get("PWD", ".")) if workflow.overwrite_workdir else None
        study = build_study(*config.load(from_files, dict(settings.config), started_in))
        if doctor.ASKED_VARIABLE in os.environ:
            doctor.examine(study)
        if may_write:
            _claim_results()
            slurm.cancel_leftovers()
            remove([Path(paths.STAGING)])
            ownership.adopt()
        survey = Survey.take(study)
    except ConfigError as error:
        terminal.stop(str(error), 2)
    except OSError as error:
        terminal.stop(f"{error.filename} cannot be used: {error.strerror}.", 2)
    terminal.quieten(workflow)
    survey.warn()
    _warn_of_obstacles(study, survey, has_queue(workflow))
    if may_write:
        survey.save()
    shell.export_variables()
    routes = Routes(study, survey.facts)
    jobs = Jobs(study, survey, routes)
    for slot in jobs.variant.slots():
        workflow.register_resource(slot, 1)
    engine.attach(workflow, study, jobs)
    return study, routes, jobs


def drop_rate_limit(workflow: Any) -> None:
    """Local jobs need none, and no option turns it off. Its timers would wake Snakemake during
    measurements, and hold up its exit for a second."""
    if workflow.local_exec:
        workflow.scheduler.job_rate_limiter = None


def _claim_results() -> None:
    """Stands in for Snakemake's own lock, which `kill -9` would leave behind."""
    Path(paths.RESULTS).mkdir(exist_ok=True)
    Path(paths.WORK).mkdir(exist_ok=True)
    # A file open for writing: NFS shows no other lock to other hosts. It stays open until the end.
    descriptor = os.open(Path(paths.WORK, "lock"), os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ConfigError(
            f"another run is using {Path(paths.RESULTS).absolute()}; wait for it, "
            "or give this study a folder of its own with -d."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"{Path(paths.RESULTS).absolute()} cannot be locked ({error.strerror}); "
            "use -d for a folder on a file system that has flock."
        ) from None


def _warn_of_obstacles(study: Study, survey: Survey, has_queue: bool) -> None:
    for name, device in dict.fromkeys((each.backend, each.device) for each in study.measured):
        facts = survey.facts[device]
        if facts and (obstacle := study.backends[name].host_obstacle(facts)):
            rows = f"the rows of {name} on {device}"
            where = " if they are built on this machine" if has_queue else ""
            print(f"edgebench: {rows} will fail{where}: {obstacle}.", file=sys.stderr)
