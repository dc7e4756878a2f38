"""What `./run doctor` asks a device about itself. Nothing is changed."""

import os
import tempfile
from pathlib import Path
from typing import Optional

from edgebench.agent import clock_settings, lock, sensors
from edgebench.agent.channel import Message, start_worker
from edgebench.agent.sensors.clocks import Clocks
from edgebench.agent.store import free_bytes, root_in, workdir_of
from edgebench.errors import Failed, Transient, failure


def checkup(workdir: Optional[str], settings: Message, sensing: Message) -> Message:
    return {
        "busy": lock.is_taken(),
        "disk": workdir and _disk(root_in(workdir)),
        "cpus": sorted(os.sched_getaffinity(0)),
        "clocks": Clocks(with_gpu=sensing["board"] == "jetson").records(),
        "tuning": clock_settings.problems(settings),
        "sensors": sensors.survey(sensing),
    }


def try_runtime(interpreter: Message, runtime: str) -> Message:
    """What the worker prints is kept from the terminal, where it would bury the advice."""
    with tempfile.TemporaryFile() as printed, start_worker(interpreter, stderr=printed) as worker:
        try:
            return worker.ask("import_runtime", runtime=runtime, threads=1)
        except Failed as error:
            printed.seek(0)
            last = printed.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
            if worker.process.poll() is None or not last:
                raise
            raise failure(f"{error}: {last}", isinstance(error, Transient)) from None


def _disk(root: Path) -> Message:
    existing = next(folder for folder in [root, *root.parents] if os.access(str(folder), os.F_OK))
    return {
        "workdir": str(workdir_of(root)),
        "free_bytes": free_bytes(existing),
        "runs_code": not os.statvfs(str(existing)).f_flag & os.ST_NOEXEC,
    }
