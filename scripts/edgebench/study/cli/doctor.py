"""`./run doctor`: what stands between a study and its devices, before anything is compiled."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from typing import Literal, NoReturn

from edgebench.agent.channel import Message
from edgebench.analysis.throttling import is_unpinned
from edgebench.api.backend import Backend
from edgebench.devices import runtimes
from edgebench.devices.transports.base import Transport
from edgebench.devices.transports.local import open_local, own_python
from edgebench.devices.transports.ssh.sharing import share_connections
from edgebench.devices.transports.ssh.transport import Board, open_board
from edgebench.engine.progress import plain_text, stop
from edgebench.errors import Failed
from edgebench.study.entities import Device, Study
from edgebench.study.probing import Facts, probe_device

Line = tuple[Literal["ok", "note", "FIX"], str]

ASKED_VARIABLE = "EDGEBENCH_DOCTOR"  # so that Snakemake reads the config as ever
LIMIT_S = 1800  # for one board, sending its runtimes included
SMALL_DISK_BYTES = 500_000_000


def examine(study: Study) -> NoReturn:
    """Print what was found, and exit with 1 if anything needs fixing."""
    share_connections()
    terminal, faults = sys.stdout, 0
    for name, device in study.devices.items():
        print(f"{name} ({device.access['ssh'] if device.access else 'this machine'})", flush=True)
        with redirect_stdout(StringIO()):  # what a job would log
            for mark, text in _lines(device, study.backends_on(name)):
                print(f"  {mark:4}  {plain_text(text).rstrip('.')}.", file=terminal, flush=True)
                faults += mark == "FIX"
    if faults:
        stop(f"what is marked FIX ({faults}) would cost rows or columns.", 1)
    raise SystemExit(0)


def _lines(device: Device, backends: dict[str, Backend]) -> Iterator[Line]:
    try:
        facts = probe_device(device, known=backends.values())
        yield from _identity(device.described(facts))
        refused = {name: why for name, each in backends.items() if (why := _refusal(each, facts))}
        yield from (("FIX", f"{name}: {why}") for name, why in refused.items())
        backends = {name: each for name, each in backends.items() if name not in refused}
        for name, backend in backends.items():
            if obstacle := backend.host_obstacle(facts):
                yield "FIX", f"{name}: {obstacle}"
        asked = {"settings": device.tuning, "sensing": device.sensing}
        if device.access is None:
            with open_local(facts) as host:
                yield from _state(device, host.ask("checkup", workdir=None, **asked))
                for name, backend in backends.items():
                    yield from _own_runtime(name, backend, facts, host)
            return
        with open_board(device.access, LIMIT_S) as board:
            found = board.ask("checkup", workdir=device.access["workdir"], **asked)
            yield from _state(device, found)
            if found["busy"]:
                yield "note", "another job is using it, so its runtimes were not tried"
            else:
                board.claim(facts)
            for name, backend in backends.items():
                yield from _runtime(name, backend, facts, None if found["busy"] else board)
    except Failed as error:
        yield "FIX", str(error)


def _refusal(backend: Backend, facts: Facts) -> str | None:
    refusals = [backend.why_not(each, facts) for each in backend.precisions]
    return refusals[0] if all(refusals) else None


def _identity(facts: Facts) -> Iterator[Line]:
    facts = facts | {"gpu": facts["gpu"] and "{name} (sm_{sm}, CUDA {cuda})".format(**facts["gpu"])}
    keys = ("model", "cpu", "arch", "gpu", "accelerator", "power_mode", "os")
    named = (facts[key] for key in keys)
    sizes = f"{facts['cores']} cores, {facts['memory_mb']:,} MB, Python {facts['python']}"
    yield "ok", ", ".join([*map(str, filter(None, named)), sizes])
    if facts["emulated"]:
        yield "note", "it is emulated: its quality is real, and its times are not"


def _state(device: Device, found: Message) -> Iterator[Line]:
    if found["disk"]:
        yield _disk(found["disk"])
    if device.cpus and not set(device.cpus) <= set(found["cpus"]):
        # A power mode may bring them online.
        lacking = f"`cpus` is {device.cpus}, and it offers {found['cpus']}"
        yield "FIX" if device.tuning["power_mode"] is None else "note", lacking
    usable = len(device.cpus or found["cpus"])
    if device.threads and device.threads > usable:
        yield "note", f"{device.threads} `threads` will share {usable} CPUs"
    yield from _clocks(device, found)
    sensors = found["sensors"]
    yield "ok", f"sensors: {', '.join(sensors['found'])}"
    yield from (("note", problem) for problem in sensors["problems"])
    if not sensors["power_source"]:
        if device.sensing["power_command"]:
            yield "FIX", "`power_command` gives no reading"
        else:
            yield "note", "power is not measured; a meter can be read with `power_command`"


def _disk(disk: Message) -> Line:
    workdir = f"workdir {disk['workdir']}"
    if not disk["runs_code"]:
        return "FIX", f"{workdir} is mounted noexec, so no library loads from it; name another"
    room = f"{workdir} has room for {disk['free_bytes'] / 1e6:,.0f} MB"
    if disk["free_bytes"] < SMALL_DISK_BYTES:
        return "note", f"{room}; what does not fit of a data set is sent again for each variant"
    return "ok", room


def _clocks(device: Device, found: Message) -> Iterator[Line]:
    settings = device.tuning | {"board": None, "pin_clocks": device.tuning["pin_clocks"] or None}
    asked = [key for key, value in settings.items() if value is not None]  # a power mode may be 0
    yield from (("FIX" if asked else "note", problem) for problem in found["tuning"])
    if asked and not found["tuning"]:
        yield "ok", f"may set {' and '.join(asked)}"
    scaling = {clock["governor"] for clock in found["clocks"] if is_unpinned(clock)}
    if scaling and not device.tuning["pin_clocks"]:
        governors = " and ".join(sorted(scaling))
        yield "note", f"its clocks are left to {governors}; `pin_clocks: true` holds them"


def _own_runtime(name: str, backend: Backend, facts: Facts, host: Transport) -> Iterator[Line]:
    """Says nothing of a runtime that the workflow installs by itself."""
    try:
        if python := backend.python or own_python(backend.runtimes, facts):
            _try_runtime(backend, {"python": python}, host)
            yield "ok", f"{name}: the runtime of {python}"
    except Failed as error:
        yield "FIX", f"{name}: {error}"


def _runtime(name: str, backend: Backend, facts: Facts, board: Board | None) -> Iterator[Line]:
    if backend.python:
        yield from _own_runtime(name, backend, facts, board) if board else ()
        return
    try:
        plan, warning = runtimes.assess(backend, facts)
        if board:
            _try_import(
                backend, runtimes.choose(backend.runtimes, backend.environment, facts), board
            )
    except Failed as error:
        yield "FIX", f"{name}: {error}"
    else:
        yield ("note", f"{name}: {plan}; {warning}") if warning else ("ok", f"{name}: {plan}")


def _try_runtime(backend: Backend, interpreter: Message, device: Transport) -> None:
    runtime = backend.module("runtime")
    device.ask(
        "try_runtime", interpreter=device.with_plugins(interpreter, [runtime]), runtime=runtime
    )


def _try_import(backend: Backend, runtime: runtimes.Choice, board: Board) -> None:
    interpreter = board.install(runtime)
    try:
        _try_runtime(backend, interpreter, board)
    except Failed as error:
        raise Failed(
            f"{runtime} does not import ({error}); repair it, or name another Python in `python`"
        ) from None
