"""Variants of different models that answer the same data set on the same device."""

from dataclasses import dataclass

from edgebench.analysis.recommendation import Answer
from edgebench.analysis.rows import gather, is_broken, loses_a_class, misses_a_requirement
from edgebench.api.row import Row, cell


@dataclass(frozen=True)
class Contest:
    dataset: str
    device: str
    answers: list[Answer]

    @property
    def title(self) -> str:
        return f"Data set {self.dataset} on {self.device}"

    @property
    def rows(self) -> list[Row]:
        return [row for a in self.answers for row in a.group.measured if row["quality"] is not None]

    @property
    def winners(self) -> list[Row]:
        return [answer.winner for answer in self.answers if answer.winner]

    @property
    def candidates(self) -> list[Row]:
        unfit = (misses_a_requirement, is_broken, loses_a_class)
        return [row for row in self.rows if not any(fault(row) for fault in unfit)]

    @property
    def front(self) -> list[Row]:
        """`max_drop` has no say: it compares a variant with its own model, and not with others."""
        return pareto_front(self.candidates)

    def ranked(self) -> list[Row]:
        """The front and each model's own choice, fastest first."""
        return sorted({id(r): r for r in [*self.front, *self.winners]}.values(), key=sample_ms)

    def better_than(self, row: Row) -> Row | None:
        """Another model's variant that is faster and no worse; one that surely is, if any."""
        rivals = [
            each
            for each in self.front
            if each["model"] != row["model"]
            and sample_ms(each) < sample_ms(row)
            and each["quality"] >= row["quality"]
        ]
        return min(rivals, key=lambda each: len(doubts(each, row)), default=None)


def contests(answers: list[Answer]) -> list[Contest]:
    scored = [a for a in answers if a.group.has_quality and not a.group.is_emulated]
    scored = [answer for answer in scored if not answer.group.has_unusable_reference]
    places = gather(scored, lambda answer: _place(answer.group.measured[0]))
    return [Contest(*place, members) for place, members in places.items() if len(members) > 1]


def _place(row: Row) -> tuple[str, str]:
    return row["detail"]["data"]["name"], row["device"]


def sample_ms(row: Row, column: str = "latency_ms") -> float:
    """Models differ in their baseline, so no speedup compares them; and they may in their batch."""
    return cell(row, column) / row["batch"]


def pareto_front(rows: list[Row]) -> list[Row]:
    """The sound variants that no other matches on one axis and beats on the other."""
    front: list[Row] = []
    for row in sorted(rows, key=lambda row: (sample_ms(row), -row["quality"])):
        if not is_broken(row) and (not front or row["quality"] > front[-1]["quality"]):
            front.append(row)
    return front


def is_faster(row: Row, other: Row) -> bool:
    return sample_ms(row, "latency_high_ms") < sample_ms(other, "latency_low_ms")


def doubts(better: Row, worse: Row) -> list[str]:
    """The counts on which their intervals overlap."""
    overlaps = {
        "latency": not is_faster(better, worse),
        "quality": better["quality_low"] <= worse["quality_high"],
    }
    return [count for count, overlap in overlaps.items() if overlap]
