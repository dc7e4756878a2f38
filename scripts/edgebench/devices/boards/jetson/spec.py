"""The peaks of a Jetson's GPU and DLA."""

import re
from typing import NamedTuple

from edgebench.api.board import Board, Clocked, Clocks, MacsPerCycle
from edgebench.api.driver import Driver
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.profile import Peak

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


class Jetson(Board):
    driver = Ref[Driver]("edgebench.devices.boards.jetson.driver:DRIVER")
    accelerators = ("GPU", "DLA")

    def has_peaks(self, facts: Facts) -> bool:
        gpu = facts.get("gpu")
        return bool(gpu and gpu["sm"] in GPUS)

    def peaks(self, facts: Facts, clocks: Clocks) -> list[Peak]:
        gpu = facts["gpu"]
        assert gpu
        named = (each for each in JETSONS if re.search(each.pattern, facts.get("model") or ""))
        module, count = next(named, OTHER_JETSON), gpu["multiprocessors"]
        board = Clocked(clocks, module.top, module.bus_bytes)
        macs = {precision: count * each for precision, each in GPUS[gpu["sm"]].items()}
        units = f"{count} SM{'s' * (count > 1)}"
        units += " (FP32 as TF32)" if gpu["sm"] >= FIRST_SM_WITH_TF32 else ""
        return [
            *board.peaks("GPU", units, macs, "gpu_mhz"),
            *board.peaks("DLA", "one DLA", DLAS.get(gpu["sm"], {}), "dla_mhz"),
        ]


BOARD = Jetson()
