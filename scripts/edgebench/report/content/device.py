"""What a device is, and how it was set up for the timing."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from edgebench.analysis.quantities import counted, listed, whole
from edgebench.analysis.rows import distinct, gather, is_ok
from edgebench.api.row import Detail, Row
from edgebench.report.document import Block, Facts, Heading

SETTINGS = {
    "governor": "{} governor",
    "power_mode": "power mode {}",
    "accelerator_mhz": "accelerator at {} MHz",
    "gpu_mhz": "GPU at {} MHz",
    "ddr_mts": "DDR at {} MT/s",
}
GPU = "{name}, sm_{sm}, {multiprocessors} multiprocessors, CUDA {cuda}"

Pairs = list[tuple[str, str]]


def devices(rows: list[Row]) -> Iterator[Block]:
    described: dict[tuple[tuple[str, str], ...], str] = {}
    for device, members in gather(rows, lambda row: row["device"]).items():
        yield Heading(f"Device {device}", level=3)
        facts = next(filter(None, (row["detail"]["device_facts"] for row in members)), None)
        if not facts:
            yield Facts([("Hardware", "Unknown: the board was never reached.")])
            continue
        details = [row["detail"] for row in members if is_ok(row)]
        # What the board had before would mislead beside what was set for the timing.
        was_set = {key for detail in details for key in detail.get("settings") or {}}
        hardware = _hardware({key: value for key, value in facts.items() if key not in was_set})
        # Two entries may be one board under different settings.
        if (first := described.setdefault(tuple(hardware), device)) != device:
            hardware = [("Hardware and system", f"as for {first}")]
        yield Facts.known([*hardware, *_runtimes(facts, details), *_conditions(details)])


def _hardware(facts: dict[str, Any]) -> Pairs:
    def told(key: str, form: str = "{}") -> str:
        return form.format(_text(facts[key])) if facts.get(key) else ""

    cores = facts.get("cores") and counted(facts["cores"], "core")
    return [
        ("Board", told("model")),
        ("Host name", told("host")),
        ("Emulated", "yes: its times are not real hardware's" if facts.get("emulated") else ""),
        ("Processor", listed(told("cpu"), told("arch"), cores)),
        ("Instruction sets", listed(*facts.get("isa") or [])),
        ("GPU", GPU.format(**facts["gpu"]) if facts.get("gpu") else ""),
        ("Accelerator", listed(told("accelerator"), told("accelerator_mhz", "{} MHz"))),
        ("Memory", listed(told("memory_mb", "{} MB"), told("ddr_mts", "DDR at {} MT/s"))),
        ("Power mode", told("power_mode")),
        ("System", listed(told("os"), told("sdk", "SDK {}"), told("python", "Python {}"))),
    ]


def _conditions(details: list[Detail]) -> Pairs:
    return [
        *(("Set for the timing", listed(*_settings(detail))) for detail in details),
        *(("Power reading", detail.get("power_source") or "") for detail in details),
    ]


def _runtimes(facts: Mapping[str, object], details: list[Detail]) -> Iterator[tuple[str, str]]:
    def label(detail: Detail) -> str:
        if not facts.get("host"):
            return "Runtimes"
        # By version, since a package and its module may differ in name.
        found = detail["device_facts"].get("runtimes", {})
        own = {version for name, version in found.items() if name != "numpy"}
        is_own = any(version in own for version in detail["runtime"].values() if version)
        return "Runtimes, the board's own" if is_own else "Runtimes, brought by edgebench"

    for text, members in gather(details, label).items():
        used = distinct(pair for detail in members for pair in detail["runtime"].items())
        yield text, listed(*(f"{package} {version}" for package, version in used if version))


def _settings(detail: Detail) -> Iterator[str]:
    for key, value in (detail.get("settings") or {}).items():
        if value is True:
            yield key
        elif value is not None:
            yield SETTINGS[key].format(_text(value)) if key in SETTINGS else f"{key} {value}"
    if cpus := detail["timing"].get("cpus"):
        yield f"only on CPU{'s' * (len(cpus) > 1)} {_ranges(cpus)}"


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else whole(value)


def _ranges(numbers: list[int]) -> str:
    """As taskset writes them: 0,4-7."""
    steps = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in run] for _, run in steps)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
