"""The timing.json of one variant, from real processes."""

from edgebench.agent import race
from edgebench.analysis.timing_file import timing_of


def timed(variant, baseline, rounds, seconds, sensing=None, then=None, **more):
    sides = {"variant": variant} | ({"baseline": baseline} if baseline else {})
    then = then and {"variant": then}
    measured = race.measure(sides, ["variant"], rounds, seconds, sensing, then=then, **more)
    return timing_of(measured, "variant")
