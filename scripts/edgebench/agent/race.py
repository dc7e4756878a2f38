"""Times variants and their baseline in one measurement, so that all meet the same machine."""

from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Dict, Iterator, List, Optional

from edgebench.agent import application, heats, system
from edgebench.agent.benchmarking import SLICE_S, Usage, fresh_process, run_round
from edgebench.agent.channel import Message, fault_message
from edgebench.agent.heats import BASELINE, DISTURBING_LOAD, FEWEST_ROUNDS, YARDSTICK, Heat
from edgebench.agent.sensors.sampler import Sampler
from edgebench.errors import Failed

if TYPE_CHECKING:
    from edgebench.api.timing import SharedRound

ENOUGH_SAMPLES = 1000
SHARE_OF_EACH = 0.4  # of `seconds`, in a heat of more than two
# Slow models, which overrun the budget by this factor, get no more than the fewest rounds.
OVERRUN = 2
YARDSTICK_RUNTIME, YARDSTICK_BLOCK_S = "edgebench.agent.yardstick", 0.025


def measure(
    specs: Dict[str, Message],
    rows: List[str],
    rounds: int,
    seconds: float,
    sensors: Optional[Message] = None,
    yardstick: bool = False,
    sustained_s: Optional[float] = None,
    then: Optional[Dict[str, Message]] = None,
) -> Message:
    """`rows` name the specs whose own figures are wanted: all but a `BASELINE` that only serves.

    `then` has, for each, the other arguments of `application.measure`. One that fails is told of
    under `faults`, and costs the others nothing but a baseline.
    """
    with Sampler(sensors) as sampler:
        race = _Race(specs, rows, sampler, yardstick)
        race.run(rounds, seconds)
        also: Dict[str, Message] = {name: {} for name in race.finishers()}
        for name in also if then else ():
            with race.at_the_cost_of(name):
                also[name] = application.measure(specs[name], seconds, **(then or {})[name])
        ended_s = sampler.now()
    usages = {name: race.usages[name] for name in race.finishers()}
    own = {
        name: {"usage": each.summary(), "parts": each.parts, "alone_s": each.span}
        for name, each in usages.items()
    }
    state = sampler.state()
    if sustained_s:  # last, as it leaves the device hot
        for name in own:
            with race.at_the_cost_of(name):
                also[name]["sustained"] = _sustain(specs[name], sustained_s, sensors)
    return {
        "rows": {name: dict(own[name], application=also[name]) for name in race.finishers()},
        "rounds": race.rounds,
        "unpaired": race.unpaired,
        "faults": race.faults,
        "state": state,
        "ended_s": ended_s,
    }


def _sustain(spec: Message, seconds: float, sensors: Optional[Message]) -> Message:
    """With sensors of its own, so that its heat is held against no other variant."""
    with Sampler(sensors) as sampler:
        for_long = partial(application.sustained, seconds=seconds, sampler=sampler)
        measured = application.attempt(spec, for_long)
    return dict(measured, state=sampler.state())


class _Race:
    def __init__(
        self, specs: Dict[str, Message], rows: List[str], sampler: Sampler, yardstick: bool
    ) -> None:
        self.usages: Dict[str, Usage] = {}
        self.rounds: List["SharedRound"] = []
        self.unpaired: Dict[str, str] = {}
        self.faults: Dict[str, Message] = {}
        self._specs = specs
        self._rows = rows
        self._sampler = sampler
        self._has_yardstick = yardstick

    def run(self, count: int, seconds: float) -> None:
        """Each round has every heat, so that a slow minute is no one heat's bad luck."""
        self._heats = self._first_heats()
        spent_s, undisturbed = 0.0, 0
        for number in range(count + count // 2):
            done = self._run_heats(number, seconds / count, ENOUGH_SAMPLES / count)
            self.rounds += done
            spent_s += sum(each["seconds"] for each in done)
            undisturbed += all(each["other_load"] <= DISTURBING_LOAD for each in done)
            overruns = spent_s > OVERRUN * seconds * sum(map(_weight, self._heats))
            if undisturbed >= count or (number + 1 >= FEWEST_ROUNDS and overruns):
                break

    def finishers(self) -> List[str]:
        return [name for name in self._rows if name not in self.faults]

    @contextmanager
    def at_the_cost_of(self, name: str) -> Iterator[None]:
        try:
            yield
        except Failed as error:
            self._drop(name, error)

    def _drop(self, name: str, error: Failed) -> None:
        self.faults[name] = fault_message(error)

    def _first_heats(self) -> List[Heat]:
        needs_mb = {}
        for name in self._specs:
            with self.at_the_cost_of(name):
                needs_mb[name] = self._run_alone(name)
        usable_mb = system.usable_memory_mb()
        filled = heats.fill(needs_mb, usable_mb)
        for name in (name for heat in filled if BASELINE not in heat for name in heat):
            if BASELINE in needs_mb:
                self.unpaired[name] = (
                    f"the two need {needs_mb[name] + needs_mb[BASELINE]:.0f} MB together, "
                    f"and the device has {usable_mb:.0f} MB"
                )
            elif BASELINE in self.faults:
                self.unpaired[name] = self.faults[BASELINE]["error"]
        return filled

    def _run_alone(self, name: str) -> float:
        """Gives the memory that it takes."""
        if name in self._rows:
            self.usages[name] = Usage(self._specs[name], self._sampler)
            return self.usages[name].peak_memory_mb
        with fresh_process(self._specs[name]) as benchmark:
            return benchmark.usage(SLICE_S)["peak_memory_mb"]

    def _run_heats(self, number: int, seconds: float, samples: float) -> List["SharedRound"]:
        waiting, self._heats, done = self._heats, [], []
        while waiting or self._lacks_baseline():
            heat = waiting.pop(0) if waiting else [BASELINE]
            try:
                specs = self._in_order(heat, number)
                done.append(run_round(specs, seconds * _weight(heat), samples, self._sampler))
                self._heats.append(heat)
            except Failed as error:
                waiting[:0] = smaller = heats.split(heat)
                if len(smaller) == 1:
                    self.unpaired[smaller[0][0]] = str(error)
                elif not smaller:
                    self._drop(heat[0], error)
        return done

    def _lacks_baseline(self) -> bool:
        return BASELINE in self.finishers() and not any(BASELINE in each for each in self._heats)

    def _in_order(self, heat: Heat, number: int) -> Dict[str, Message]:
        """No process always loads, or runs, first or after the same one."""
        specs = {name: self._specs[name] for name in heat}
        if self._has_yardstick:
            like = specs[heat[0]]
            load = dict(like["load"], runtime=YARDSTICK_RUNTIME)
            specs[YARDSTICK] = dict(like, load=load, hints={}, block_s=YARDSTICK_BLOCK_S)
        names = list(specs)[:: -1 if number % 2 else 1]
        shift = number // 2 * max(1, len(names) // 3) % len(names)
        return {name: specs[name] for name in names[shift:] + names[:shift]}


def _weight(heat: Heat) -> float:
    return max(1, SHARE_OF_EACH * len(heat))
