"""The timing.json of one variant, from real processes."""

from edgebench.agent import race
from edgebench.analysis.timing_file import timing_of

# What the session and the stage add to a race.
CONDITIONS = {"device": {}, "threads": 1, "cpus": None, "settings": {}}


def timed(variant, baseline, rounds, seconds, sensors=None, then=None, **more):
    specs = {"variant": variant} | ({"baseline": baseline} if baseline else {})
    then = then and {"variant": then}
    measured = race.measure(specs, ["variant"], rounds, seconds, sensors, then=then, **more)
    return timing_of(measured | CONDITIONS, "variant")
