"""Latency and speedup from seeded simulations of a race."""

from statistics import median

import numpy as np
import pytest

from edgebench.analysis.speed import latency_ms, speedup
from edgebench.analysis.timing_file import timing_of
from support.timings import CONDITIONS

TURNS = 12


def simulated(generator, rounds, ratio, busy_share=0.0):
    """Other work, which comes and goes, slows the variant three times and the baseline twice."""

    def one_round():
        drift = generator.lognormal(0, 0.1, (TURNS, 1))
        busy = np.repeat(generator.random(TURNS // 4) < busy_share, 4)

        def side(latency, slowed):
            noise = generator.lognormal(0, 0.03) * generator.lognormal(0, 0.05, (TURNS, 3))
            blocks = latency * drift * noise * np.where(busy, slowed, 1)[:, None]
            return {"blocks_ms": blocks.tolist(), "blocks_s": []}

        sides = {"variant": side(10 / ratio, 3), "baseline": side(10, 2)}
        loads = {"turn_loads": (0.5 * busy).tolist(), "other_load": 0, "sampling_load": 0}
        return {"processes": sides, "seconds": 1, **loads}

    alone = {"alone_s": [0, 0], "application": {}, "usage": {}, "parts": {}}
    race = {"rows": {"variant": alone}, "unpaired": {}, **CONDITIONS}
    race |= {"state": {"series": {}}, "rounds": [one_round() for _ in range(rounds)]}
    timing = timing_of(race, "variant")
    counted = [each for each in timing["rounds"] if each["counted"]]
    return latency_ms(counted), speedup(counted, median(timing["baseline_blocks_ms"]))


@pytest.mark.parametrize(("rounds", "ratio"), [(3, 1), (6, 2.5)])
def test_the_speedups_interval_covers(rounds, ratio):
    generator = np.random.default_rng(0)
    intervals = [simulated(generator, rounds, ratio)[1] for _ in range(500)]
    assert 0.94 <= np.mean([each.low <= ratio <= each.high for each in intervals]) <= 0.99


def test_a_load_that_comes_and_goes_moves_neither_figure():
    generator = np.random.default_rng(0)
    trials = [simulated(generator, 9, 2, busy_share=0.45) for _ in range(40)]
    assert [latency for latency, _ in trials] == pytest.approx([5] * 40, rel=0.1)
    assert [each.value for _, each in trials] == pytest.approx([2] * 40, rel=0.1)


def test_a_load_that_stays_is_measured_as_it_is():
    latency, ratio = simulated(np.random.default_rng(0), 9, 2, busy_share=1)
    assert (latency, ratio.value) == pytest.approx((15, 4 / 3), rel=0.1)
