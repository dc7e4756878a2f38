"""A device's stable facts. A change in any of them makes its measurements stale."""

import json
import platform
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Optional, cast

from edgebench.agent import processor
from edgebench.agent.installed import c_library
from edgebench.agent.journal import Journal
from edgebench.agent.processor import architecture
from edgebench.agent.programs import Hung
from edgebench.agent.system import memory_field_mb, read_fields, usable_cores
from edgebench.api.driver import DEFAULT_BOARD, load_driver
from edgebench.errors import Failed, Transient

if TYPE_CHECKING:
    from edgebench.api.facts import Facts, Gpu

CUDA_DRIVER = "libcuda.so.1"
TIME_LIMIT_S = 20
# In a process of its own: a driver that has been started keeps threads and memory for good.
ASK = """\
import ctypes, json, sys
cuda = ctypes.CDLL(sys.argv[1])
def ask(function, *arguments):
    value = ctypes.c_int()
    getattr(cuda, function)(ctypes.byref(value), *arguments) and sys.exit(1)
    return value.value
cuda.cuInit(0) and sys.exit(1)
gpu, name, size = ask("cuDeviceGet", 0), ctypes.create_string_buffer(256), ctypes.c_size_t()
cuda.cuDeviceGetName(name, 256, gpu) and sys.exit(1)
cuda.cuDeviceTotalMem_v2(ctypes.byref(size), gpu) and sys.exit(1)
attributes = [ask("cuDeviceGetAttribute", int(number), gpu) for number in sys.argv[2:]]
print("\\n" + json.dumps([name.value.decode(), size.value, ask("cuDriverGetVersion"), attributes]))
"""
# CUdevice_attribute
MULTIPROCESSORS, INTEGRATED, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 18, 75, 76


def describe_gpu() -> Optional["Gpu"]:
    """The first GPU that CUDA offers, if any."""
    asked = (MULTIPROCESSORS, INTEGRATED, CAPABILITY_MAJOR, CAPABILITY_MINOR)
    command = [sys.executable, "-I", "-S", "-c", ASK, CUDA_DRIVER, *map(str, asked)]
    quiet = subprocess.DEVNULL
    try:
        printed = subprocess.check_output(command, stdin=quiet, stderr=quiet, timeout=TIME_LIMIT_S)
    except subprocess.CalledProcessError:
        return None
    except subprocess.TimeoutExpired:
        raise Transient(f"CUDA's driver did not start within {TIME_LIMIT_S} s") from None
    name, size, driver, attributes = json.loads(printed.decode().splitlines()[-1])
    multiprocessors, integrated, major, minor = attributes
    return {
        "name": name,
        "sm": 10 * major + minor,
        "multiprocessors": multiprocessors,
        "integrated": bool(integrated),
        "memory_mb": int(round(size / 1e6, -2)),
        "cuda": f"{driver // 1000}.{driver % 1000 // 10}",
    }


# How simulators of a whole machine name their CPU, unless told to pass for a real one.
SIMULATED_CPUS = (
    {"model name": "QEMU TCG CPU"},
    {"CPU implementer": "0x00", "CPU part": "0x051"},
)
ELF_MACHINE = slice(18, 20)


def is_emulated(proc: Path = Path("/proc")) -> bool:
    """False in ordinary virtual machines and containers, which run on the real CPU."""
    cpu = read_fields(str(proc / "cpuinfo"))
    return _runs_in_translator(proc) or any(
        all(cpu.get(field, "").startswith(value) for field, value in signs.items())
        for signs in SIMULATED_CPUS
    )


def _runs_in_translator(proc: Path) -> bool:
    """qemu-user answers for self/exe with its guest, but leaves thread-self/exe to the kernel."""
    try:
        guest, real = proc / "self/exe", proc / "thread-self/exe"
        return real.resolve().name.startswith("qemu-") or _machine(guest) != _machine(real)
    except OSError:
        return False


def _machine(program: Path) -> bytes:
    with program.open("rb") as file:
        return file.read(ELF_MACHINE.stop)[ELF_MACHINE]


BOARD_FACTS = ("model", "accelerator", "power_mode", "accelerator_mhz", "ddr_mts")


def probe(board: str = DEFAULT_BOARD, journal_folder: Optional[Path] = None) -> "Facts":
    """With the journal's folder, settings that a measurement holds do not show."""
    # A probe takes no lock, so a measurement may end, or begin, while it looks.
    resting = _resting_facts(journal_folder)
    driver = load_driver(board)
    facts: "Facts" = {
        "cpu": processor.describe_cpu(),
        "arch": architecture(),
        "isa": processor.instruction_sets(),
        "cores": usable_cores(),
        # Rounded, because the kernel's own share differs from boot to boot.
        "memory_mb": int(round(memory_field_mb("/proc/meminfo", "MemTotal"), -2)),
        "os": " ".join([platform.system(), c_library()]).strip(),
        "python": platform.python_version(),
        "emulated": is_emulated(),
        "gpu": describe_gpu(),
        "board": driver.name,
    }
    facts.update(cast("Facts", dict.fromkeys(BOARD_FACTS)))
    for reader in driver.fact_readers:
        facts.update(_if_known(reader))
    resting.update(_resting_facts(journal_folder))
    held = {key: value for key, value in resting.items() if facts.get(key) is not None}
    return cast("Facts", dict(facts, **held))


def _resting_facts(folder: Optional[Path]) -> "Facts":
    return _if_known(Journal(folder).resting_facts) if folder else {}


def _if_known(reader: Callable[[], "Facts"]) -> "Facts":
    try:
        return reader()
    except Hung:
        raise  # a fact that went missing for a moment would make every result stale
    except Failed:
        return {}  # `clock_settings.problems` tells why
