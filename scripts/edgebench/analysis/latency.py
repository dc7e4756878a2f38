"""What a measured latency and an imported one share. Logs are read without scipy."""

import numpy as np

TAILS = {90: 64, 99: 662}  # the fewest samples with which each percentile is given
COPIES = ("copy_in_ms", "copy_out_ms")


def tails_ms(samples: list[float]) -> dict[int, float]:
    known = (percent for percent, fewest in TAILS.items() if len(samples) >= fewest)
    return {percent: float(np.percentile(samples, percent)) for percent in known}


def copy_ms(parts: dict[str, float]) -> float | None:
    copies = [parts[name] for name in COPIES if name in parts]
    return sum(copies) if copies else None
