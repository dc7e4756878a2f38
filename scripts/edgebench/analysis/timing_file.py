"""One variant's timing.json, from what `agent.race` measured."""

from bisect import bisect
from statistics import median
from typing import Any

from edgebench.agent.heats import BASELINE
from edgebench.agent.race import DISTURBING_LOAD, FEWEST_ROUNDS
from edgebench.agent.rounds import YARDSTICK
from edgebench.files import sha256_of_json

# With fewer, the median lies firmly among the disturbed turns, for every side alike.
FEWEST_CALM_TURNS = 0.25
# These follow whichever side has its turn.
OF_THE_RUNNING_SIDE = ("cpu_mhz", "busy_cpu", "gpu_mhz")

Json = dict[str, Any]


def timing_of(race: Json, name: str) -> Json:
    own, unpaired = dict(race["rows"][name]), race["unpaired"].get(name)
    every = _with_counted_turns(race["rounds"])
    is_paired = name != BASELINE and not unpaired
    roles = {name: "variant", YARDSTICK: "yardstick"} | (
        {BASELINE: "baseline"} if is_paired else {}
    )
    rounds = [
        {key: value for key, value in each.items() if key != "sides"}
        | {roles[side]: blocks for side, blocks in each["sides"].items() if side in roles}
        for each in every
        if name in each["sides"]
    ]
    alone_s = own.pop("alone_s")
    spans = [alone_s, *(span for each in rounds for span in each["variant"]["blocks_s"])]
    state = _while_it_ran(race["state"], spans) | {"alone_s": alone_s}
    if sustained := own["application"].get("sustained"):
        state, sustained = _followed_by(state, sustained, race["ended_s"])
        own["application"] = own["application"] | {"sustained": sustained}
    return {
        **{key: race[key] for key in ("device", "threads", "cpus", "settings") if key in race},
        **own,
        "rounds": rounds,
        # Of every heat, as in the baseline's own row.
        "baseline_blocks_ms": _block_medians(every, BASELINE) if is_paired else [],
        "heat": sha256_of_json([each["seconds"] for each in rounds])[:12],
        "unpaired": unpaired,
        "state": state,
    }


def _with_counted_turns(rounds: list[Json]) -> list[Json]:
    """Under a load that comes and goes, one side's median could fall among the slow turns and
    another's among the fast. So only the calm turns count, where every side has enough of them."""
    calm = [
        [turn for turn, load in enumerate(each["turn_loads"]) if load <= DISTURBING_LOAD]
        for each in rounds
    ]

    def has_enough(side: str) -> bool:
        own = [(t, each) for t, each in zip(calm, rounds, strict=True) if side in each["sides"]]
        share = sum(len(t) for t, _ in own) / sum(len(each["turn_loads"]) for _, each in own)
        calm_rounds = sum(bool(turns) for turns, _ in own)
        return share >= FEWEST_CALM_TURNS and calm_rounds >= min(FEWEST_ROUNDS, len(own))

    if not all(map(has_enough, {side for each in rounds for side in each["sides"]})):
        calm = [list(range(len(each["turn_loads"]))) for each in rounds]
    return [each | {"counted": turns} for each, turns in zip(rounds, calm, strict=True)]


def _block_medians(rounds: list[Json], side: str) -> list[float]:
    own = (each for each in rounds if side in each["sides"])
    return [median(each["sides"][side]["blocks_ms"][t]) for each in own for t in each["counted"]]


def _while_it_ran(state: Json, spans: list[list[float]]) -> Json:
    edges = [edge for span in spans for edge in span]
    series = {
        name: [r for r in readings if name not in OF_THE_RUNNING_SIDE or bisect(edges, r[0]) % 2]
        for name, readings in state["series"].items()
    }
    return state | {"series": series}


def _followed_by(state: Json, sustained: Json, start_s: float) -> tuple[Json, Json]:
    """Its long run goes right after the rounds on the time axis, without the other variants'."""
    later = sustained["state"]
    series = {
        name: [
            *state["series"].get(name, []),
            *([start_s + time, value] for time, value in later["series"].get(name, [])),
        ]
        for name in state["series"] | later["series"]
    }
    joined = {
        key: state[key] + [each for each in later[key] if each not in state[key]]
        for key in ("clocks", "brakes", "problems")
    }
    told = {key: value for key, value in sustained.items() if key != "state"}
    if "steps" in told:
        told["steps"] = [[start_s + start, start_s + end, ms] for start, end, ms in told["steps"]]
    return state | joined | {"series": series}, told
