"""Which variants take turns with each other. Every heat has the baseline, where it can.

The host's analysis reads these constants too, and should not depend on the rest of the agent.
"""

from typing import Dict, List

BASELINE, YARDSTICK = "baseline", "yardstick"
MOST_IN_A_HEAT = 16  # more would put a block too long after the baseline's
MEMORY_SHARE = 0.8  # that more than a pair may take
# A round that shared this much of the CPUs with other work earns one more, up to half as many
# again. The ratios have no say in it, or the interval would be too narrow.
DISTURBING_LOAD = 0.15
FEWEST_ROUNDS = 3

Heat = List[str]


def fill(needs_mb: Dict[str, float], usable_mb: float) -> List[Heat]:
    """One that does not fit beside the baseline gets a heat without it."""
    first = [BASELINE] if BASELINE in needs_mb else []
    heats: List[Heat] = []
    alone: List[Heat] = []

    def fits(heat: Heat, limit_mb: float) -> bool:
        return len(heat) <= MOST_IN_A_HEAT and sum(map(needs_mb.__getitem__, heat)) <= limit_mb

    for name in variants_of(list(needs_mb)):
        if heats and fits([*heats[-1], name], MEMORY_SHARE * usable_mb):
            heats[-1].append(name)
        else:
            (heats if fits([*first, name], usable_mb) else alone).append([*first, name])
    return heats + [variants_of(heat) for heat in alone]


def split(heat: Heat) -> List[Heat]:
    """After a failure. Each has run alone, so they may only have been too many."""
    variants = variants_of(heat)
    if len(variants) < 2:
        return [variants] if variants and variants != heat else []
    first, middle = [BASELINE] if BASELINE in heat else [], len(variants) // 2
    return [first + variants[:middle], first + variants[middle:]]


def variants_of(heat: Heat) -> Heat:
    return [name for name in heat if name != BASELINE]
