"""The table of boards: dense peaks, from the units that a device has and the clocks it runs at."""

import re
from typing import Any, NamedTuple

from edgebench.api.profile import Peak

Facts = dict[str, Any]
Clocks = dict[str, float]  # any of `gpu_mhz`, `dla_mhz`, `accelerator_mhz` and `ddr_mts`
MacsPerCycle = dict[str, int]  # by precision

# Of one multiprocessor of a Jetson's GPU, by compute capability.
GPUS: dict[int, MacsPerCycle] = {
    53: {"fp32": 128, "fp16": 256},
    62: {"fp32": 128, "fp16": 256},
    72: {"fp32": 64, "fp16": 512, "int8": 1024},
    87: {"fp32": 512, "fp16": 1024, "int8": 2048},  # FP32 as TF32, which the runtimes allow
}
FIRST_SM_WITH_TF32 = 80
# Of one DLA, by the GPU beside it. NVIDIA gives no FP16 figure for Orin's.
DLAS: dict[int, MacsPerCycle] = {72: {"fp16": 1024, "int8": 2048}, 87: {"int8": 8192}}


class Module(NamedTuple):
    pattern: str  # of the device tree's model
    bus_bytes: int
    top: Clocks


JETSONS = (
    Module("Jetson Nano", 8, {"gpu_mhz": 921.6, "ddr_mts": 3200}),
    Module("Xavier NX", 16, {"gpu_mhz": 1100, "dla_mhz": 1100, "ddr_mts": 3733}),
    Module("AGX Xavier|Jetson-AGX$", 32, {"gpu_mhz": 1377, "dla_mhz": 1395, "ddr_mts": 4266}),
    Module("AGX Orin", 32, {"gpu_mhz": 1300, "dla_mhz": 1600, "ddr_mts": 6400}),
)
OTHER_JETSON = Module("", 0, {})


class Soc(NamedTuple):
    macs: int  # in 8 bits, of one C7x in a cycle; in 16 bits a quarter
    bus_bytes: int


# By k3conf's names.
TI_SOCS = {
    "AM62Ax": Soc(1024, 4),
    "J722S": Soc(1024, 4),
    "J721E": Soc(4096, 4),
    "J721S2": Soc(4096, 8),
    "J784S4": Soc(4096, 16),
}
TOP_C7X: Clocks = {"accelerator_mhz": 1000}


def is_listed(facts: Facts) -> bool:
    return bool(_jetson_gpu(facts) or _ti_soc(facts))


def board_peaks(facts: Facts, clocks: Clocks | None = None) -> list[Peak]:
    """Of the accelerators. `clocks` go before the facts', and those before a board's top ones."""
    known = {name: value for name, value in facts.items() if value} | (clocks or {})
    if soc := _ti_soc(facts):
        board = _Board(known, TOP_C7X, soc.bus_bytes)
        macs = {"int8": soc.macs, "int16": soc.macs // 4}
        return board.peaks("C7x", "one C7x", macs, "accelerator_mhz")
    if gpu := _jetson_gpu(facts):
        named = (each for each in JETSONS if re.search(each.pattern, facts.get("model") or ""))
        module, count = next(named, OTHER_JETSON), gpu["multiprocessors"]
        board = _Board(known, module.top, module.bus_bytes)
        macs = {precision: count * each for precision, each in GPUS[gpu["sm"]].items()}
        units = f"{count} SM{'s' * (count > 1)}"
        units += " (FP32 as TF32)" if gpu["sm"] >= FIRST_SM_WITH_TF32 else ""
        return [
            *board.peaks("GPU", units, macs, "gpu_mhz"),
            *board.peaks("DLA", "one DLA", DLAS.get(gpu["sm"], {}), "dla_mhz"),
        ]
    return []


class _Board(NamedTuple):
    clocks: Clocks
    top: Clocks
    bus_bytes: int

    def peaks(self, placement: str, units: str, macs: MacsPerCycle, clock: str) -> list[Peak]:
        mhz, at = self._rate(clock, "MHz")
        if not mhz:
            return []
        mts, memory_at = self._rate("ddr_mts", "MT/s")
        gb_per_s = self.bus_bytes * mts / 1000 or None
        source = f"from the table of boards: dense, {units} at {at}"
        source += f", memory at {memory_at}" if gb_per_s else ""
        return [
            Peak(
                placement=placement,
                precision=precision,
                gops=2 * count * mhz / 1000,
                gb_per_s=gb_per_s,
                source=source,
            )
            for precision, count in macs.items()
        ]

    def _rate(self, clock: str, unit: str) -> tuple[float, str]:
        if clock in self.clocks:
            return self.clocks[clock], f"{self.clocks[clock]:,.0f} {unit}"
        top = self.top.get(clock, 0)
        return top, f"its top {top:,.0f} {unit} (the clock in use is unknown)"


def _jetson_gpu(facts: Facts) -> Facts | None:
    gpu = facts.get("gpu")
    return gpu if gpu and gpu["sm"] in GPUS else None


def _ti_soc(facts: Facts) -> Soc | None:
    """The probe names the accelerator such as "2 x C7x (J722S)"."""
    return TI_SOCS.get((facts.get("accelerator") or "").rpartition("(")[2].rstrip(")"))
