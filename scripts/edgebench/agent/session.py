"""A job's end on a device. It needs only the standard library; workers load the runtimes."""

import fcntl
import os
import platform
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, List, Optional

from edgebench.agent import installed, lock, race, system
from edgebench.agent.channel import Channel, Message, Runner, load_artifact, serve, start_worker
from edgebench.agent.checkup import checkup, try_runtime
from edgebench.agent.clock_limits import clock_limits
from edgebench.agent.clock_settings import folder_in, recover, tuned
from edgebench.agent.outside import start_under
from edgebench.agent.probe import probe
from edgebench.agent.store import Listing, Store, root_in, workdir_of
from edgebench.agent.watchdog import Lifeline
from edgebench.errors import Failed, Transient

TASKS = (
    *("probe", "digest_files", "ask_python", "claim", "share", "settle", "find", "receive"),
    *("expect", "make_room", "hire", "start", "relay", "stop", "measure", "alone", "clocks"),
    "try_runtime",
)
UNTUNED = {"board": "linux"}


class Session:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._locks = [lock.open_lock()]
        self.requests = Lifeline(channel, self._locks).requests()
        self._running = ExitStack()
        self._is_board = False

    def probe(self, board: str, modules: List[str], workdir: str) -> Message:
        """While a board is `busy`, another job may have changed its clocks and its power mode."""
        busy = lock.is_taken()
        facts = probe(board, folder_in(root_in(workdir)))
        facts.update(
            host=platform.node(),
            runtimes=installed.versions(modules),
            builds=installed.builds(modules),
        )
        return {"facts": facts, "busy": busy or lock.is_taken()}

    def digest_files(self, paths: List[str]) -> Message:
        return {"files": installed.file_digests(paths)}

    def ask_python(self, python: str, source: str, modules: List[str]) -> Message:
        return {"found": installed.under(python, source, modules)}

    def claim(self, workdir: str) -> Message:
        """Take the board, and its store, which containers with locks of their own may share."""
        root = root_in(workdir)
        self._locks.append(_open_folder(root))
        for descriptor in self._locks:
            self._take(descriptor, "another job")
        self._is_board = True
        self._store = Store(root)
        self._tuning_folder = folder_in(root)
        recover(self._tuning_folder)
        return {}

    def share(self, locks: List[int], tuning_folder: str) -> Message:
        """Instead of `claim` on the host, where the job holds the `locks` already."""
        self._locks.extend(locks)
        self._tuning_folder = Path(tuning_folder)
        return {}

    def settle(self, code: str) -> Message:
        """Let workers find the `code` that was sent, and write only in the store."""
        root, scratch = self._store.root, str(self._store.scratch)
        os.chdir(scratch)
        os.environ.update(
            PYTHONPATH=os.pathsep.join(filter(None, [code, os.environ.get("PYTHONPATH")])),
            PYTHONUNBUFFERED="1",
            PYTHONIOENCODING="utf-8",
            TMPDIR=scratch,
            XDG_CACHE_HOME=str(root / "cache"),
            CUDA_CACHE_PATH=str(root / "cache" / "cuda"),  # else ~/.nv
        )
        if sys.version_info < (3, 8):
            os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
        else:
            os.environ["PYTHONPYCACHEPREFIX"] = str(root / "cache" / "bytecode")
        return {"python": sys.executable}

    def find(self, digest: str, size: int, pin: bool) -> Message:
        entry = self._store.find(digest, size, pin)
        return {"path": entry and str(entry)}

    def receive(self, digest: str, listing: Listing) -> Message:
        return {"path": str(self._store.receive(digest, listing, self._chunks()))}

    def expect(self, digests: List[str]) -> Message:
        self._store.expect(digests)
        return {}

    def make_room(self, size: int) -> Message:
        self._store.make_room(size)
        return {}

    def hire(self, interpreter: Message) -> Message:
        """Start the worker that `relay` talks to."""
        self.stop()
        self._worker = self._running.enter_context(start_worker(interpreter))
        return {}

    def start(self, side: Message, cpus: Optional[List[int]]) -> Message:
        """Hire a worker, and load the artifact."""
        # Others may come online only under the power mode of a timing, which checks them all.
        _confine(sorted(os.sched_getaffinity(0).intersection(cpus or [])) or None)
        self.hire(side)
        return load_artifact(self._worker, side)

    def relay(self, request: Message) -> Message:
        return self._forward(self._worker, self._worker.ask(**request))

    def stop(self) -> Message:
        self._running.close()
        return {}

    def measure(self, plan: Message, cpus: Optional[List[int]], tuning: Message) -> Message:
        """`plan` has the arguments of `race.measure`."""
        with self._held(cpus, tuning) as settings:
            threads = plan["sides"][plan["rows"][0]]["load"]["threads"] or system.usable_cores()
            measured = race.measure(**plan)
            return dict(measured, threads=threads, cpus=cpus, settings=settings)

    def alone(
        self,
        side: Message,
        request: Message,
        cpus: Optional[List[int]],
        tuning: Optional[Message],
        command: Optional[List[str]] = None,
    ) -> Message:
        """One task of a new worker, under the conditions of a timing, and under any `command`."""
        with tempfile.TemporaryDirectory() as folder:
            kept = Path(folder)
            with ExitStack() as running:
                with self._held(cpus, tuning) as settings:
                    started = start_under(command, side, kept) if command else start_worker(side)
                    worker = running.enter_context(started)
                    if "load" in side:
                        load_artifact(worker, side)
                    reply = worker.ask(**request)
                # The work is over by its first reply, and sending need hold up nobody.
                reply = self._forward(worker, reply)
            self._channel.send_files(kept.rglob("*"), kept, "kept")
        return dict(reply, settings=settings)

    def clocks(self, tuning: Message) -> Message:
        """The limits of the accelerators' and the memory's clocks during a timing."""
        with self._held(None, tuning) as settings:
            return dict(clock_limits(), **settings)

    def try_runtime(self, interpreter: Message, runtime: str) -> Message:
        return try_runtime(interpreter, runtime)

    def _forward(self, worker: Runner, reply: Message) -> Message:
        while reply.get("more"):
            self._channel.send(reply)
            reply = worker.receive()
        return reply

    @contextmanager
    def _held(self, cpus: Optional[List[int]], tuning: Optional[Message]) -> Iterator[Message]:
        recover(self._tuning_folder)  # on the host, only these tasks have the machine to themselves
        with self._alone(), tuned(tuning or UNTUNED, self._tuning_folder, self._locks) as settings:
            # Only now: a power mode decides which cores there are.
            _confine(cpus)
            yield settings

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """A board may be some workflow's host, whose jobs must not run during a timing."""
        gate, host = (lock.lock_folder() / name for name in (lock.GATE, lock.HOST_LOCK))
        if not (self._is_board and gate.exists() and host.exists()):
            yield
            return
        with host.open("rb") as machine:
            with gate.open("rb") as turn:
                for file in (turn, machine):
                    self._take(file.fileno(), "a workflow's jobs")
            yield

    def _take(self, descriptor: int, holder: str) -> None:
        if not lock.try_lock(descriptor):
            self._channel.send({"waiting": holder})
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._channel.send({"waiting": None})

    def _chunks(self) -> Iterator[bytes]:
        while True:
            self._channel.send({"ready": True})
            yield next(self.requests)["payload"]


def _open_folder(root: Path) -> int:
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / "cache").mkdir(exist_ok=True)
    except OSError as error:
        cause = f"the workdir {workdir_of(root)} cannot be written: {error.strerror}"
        raise Transient(cause) from None
    return os.open(str(root), os.O_RDONLY)


def _confine(cpus: Optional[List[int]]) -> None:
    """Workers inherit the mask."""
    if cpus is None:
        return
    usable = os.sched_getaffinity(0)
    if not usable.issuperset(cpus):
        raise Failed(f"`cpus` is {cpus}, and the device offers {sorted(usable)}")
    os.sched_setaffinity(0, cpus)


def main() -> None:
    channel = Channel.to_parent()
    session = Session(channel)
    tasks = {name: getattr(session, name) for name in TASKS}
    serve(session.requests, dict(tasks, checkup=checkup), channel)


if __name__ == "__main__":
    main()
