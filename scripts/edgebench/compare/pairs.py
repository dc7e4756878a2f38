"""The two runs, variant by variant."""

from dataclasses import dataclass

from edgebench.compare.judging import Judge, Judgement, breakage, works
from edgebench.compare.summaries import Summary
from edgebench.evaluate.columns import Row


@dataclass(frozen=True)
class Pair:
    name: str
    old: Row
    new: Row
    judged: dict[str, Judgement]  # speed, quality and size, where both work
    broken: str | None

    def in_state(self, state: str) -> dict[str, Judgement]:
        return {kind: each for kind, each in self.judged.items() if each.state == state}

    @property
    def incomparable(self) -> str:
        return self.judged["quality"].incomparable if self.judged else ""

    @property
    def is_worse(self) -> bool:
        return bool(self.broken or self.in_state("worse"))


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    removed: list[str]
    added: list[str]

    @property
    def failure(self) -> str | None:
        """A gate that has compared nothing must not pass."""
        if count := sum(pair.is_worse for pair in self.pairs):
            return f"{count} of {len(self.pairs)} variants got worse"
        if not any(pair.judged for pair in self.pairs):
            return "no variant works in both runs, so nothing could be compared"
        return None

    @property
    def reservation(self) -> str:
        """What a pass does not vouch for, as the end of a sentence."""
        counts = {
            "quality is not comparable": sum(bool(pair.incomparable) for pair in self.pairs),
            "speed could not be compared": sum(
                "speed" in pair.in_state("not compared") for pair in self.pairs
            ),
        }
        told = [f"{what} for {n} of {len(self.pairs)} variants" for what, n in counts.items() if n]
        return f", but {' and '.join(told)}" if told else ""


def compare_runs(
    old: Summary, new: Summary, min_change: dict[str, float], max_drops: dict[str, float]
) -> Comparison:
    shared = [names for names in new if names in old]
    working = {names for names in shared if works(old[names]) and works(new[names])}
    judge = Judge(min_change, max_drops, len(working))

    def pair(names: tuple[str, ...]) -> Pair:
        rows, kinds = (old[names], new[names]), (judge.speed, judge.quality, judge.size)
        judged = {kind.__name__: kind(*rows) for kind in kinds} if names in working else {}
        return Pair("/".join(names), *rows, judged, breakage(*rows))

    return Comparison(
        list(map(pair, shared)),
        removed=["/".join(names) for names in old if names not in new],
        added=["/".join(names) for names in new if names not in old],
    )
