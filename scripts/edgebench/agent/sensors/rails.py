"""Which of a board's power rails make up its total. Rails nest, so only known sets are added."""

from typing import Collection, NamedTuple, Optional, Tuple


class Total(NamedTuple):
    rails: Tuple[str, ...]
    covers: str

    def __str__(self) -> str:
        return f"{' + '.join(self.rails)}: {self.covers}"


MODULE = "the module, without its carrier board"
TOTALS = [
    Total(("POM_5V_IN",), MODULE),  # Nano
    Total(("VDD_IN",), MODULE),  # Xavier NX, Orin NX and Orin Nano
    Total(("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), MODULE),  # AGX Orin; the last feeds VDDQ
    Total(("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"), MODULE),  # AGX Xavier
    Total(("VIN",), "the board's input"),  # Thor
]


def total_among(rails: Collection[str]) -> Optional[Total]:
    return next((total for total in TOTALS if set(total.rails) <= set(rails)), None)
