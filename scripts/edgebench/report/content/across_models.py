"""The ranking of the models that share a data set."""

from collections.abc import Iterator

from edgebench.analysis.quantities import enumerated, interval, millions, percent, significant
from edgebench.analysis.ranking import Contest, contests, doubts, is_faster, sample_ms
from edgebench.analysis.recommendation import Answer
from edgebench.analysis.rows import Row, checks_of, variant_name, verdict_of
from edgebench.report.document import (
    Block,
    Column,
    Heading,
    Paragraph,
    Table,
    TableRow,
    TableSection,
)

COLUMNS = [
    *map(Column, ("Model", "Variant")),
    Column("Latency", "ms a sample", numeric=True),
    Column("Quality", "%", numeric=True),
    Column("95 % interval", numeric=True, quiet=True),
    Column("Size", "MB", numeric=True),
    *map(Column, ("Verdict", "Beaten by")),
]
HOW_TO_READ = (
    "Each model's own choice is highlighted. The others are those that nothing beats on both "
    "latency and quality, among all that meet their requirements. The verdict is about the loss "
    "against a variant's own model, and plays no part in this ranking."
)
MOST_TOLD = 3  # past these, the table says it better
REMEDIES = {"latency": "more `timing.rounds`", "quality": "more labelled samples"}


def across_models(answers: list[Answer]) -> Iterator[Block]:
    ranked = [contest for contest in contests(answers) if contest.ranked()]
    if not ranked:
        return
    yield Heading("Across models")
    yield from map(Paragraph, conclusions(answers))
    yield Table(COLUMNS, list(map(_section, ranked)))
    yield Paragraph(HOW_TO_READ, quiet=True)


def conclusions(answers: list[Answer]) -> Iterator[str]:
    for contest in contests(answers):
        # Without a floor to the quality, the fastest would only be the smallest model.
        floored = [row for row in contest.front if "min_quality" in _keys(row)]
        for row in floored[:1]:
            meets = "probably meets" if checks_of(row, "likely") else "meets"
            is_alone = all(is_faster(row, each) for each in contest.candidates if each is not row)
            rank = "the fastest" if is_alone else "one of the fastest"
            yield f"{contest.title}: {rank} that {meets} its requirements is {_measured(row)}."
        beaten = [(b, winner) for winner in contest.winners if (b := contest.better_than(winner))]
        if len(beaten) > MOST_TOLD:
            count = f"{len(beaten)} of the {len(contest.winners)} models' own choices"
            verb = "beaten" if all(is_faster(*each) for each in beaten) else "matched or beaten"
            yield f"{contest.title}: {count} are {verb} on both latency and quality."
            continue
        for better, winner in beaten:
            rank = "faster than" if is_faster(better, winner) else "tied on speed with"
            yield (
                f"{contest.title}: {_measured(better)} is {rank} {_measured(winner)}, "
                f"and at least as good. {_how_sure(better, winner)}"
            )


def _keys(row: Row) -> list[str]:
    return [check["key"] for check in checks_of(row)]


def _how_sure(better: Row, worse: Row) -> str:
    if not (counts := doubts(better, worse)):
        return "Their intervals are apart on both counts."
    remedy = enumerated([REMEDIES[count] for count in counts])
    return f"It is not sure: their {enumerated(counts)} intervals overlap; {remedy} may settle it."


def _name(row: Row) -> str:
    return f"{row['model']} as {variant_name(row)}"


def _measured(row: Row) -> str:
    return f"{_name(row)} ({significant(sample_ms(row))} ms, {percent(row['quality'])} %)"


def _section(contest: Contest) -> TableSection:
    def line(row: Row) -> TableRow:
        better = contest.better_than(row)
        beaten = _name(better) + " (not sure)" * bool(doubts(better, row)) if better else ""
        cells = [
            *(row["model"], variant_name(row)),
            *(significant(sample_ms(row)), percent(row["quality"])),
            interval(row["quality_low"], row["quality_high"], percent),
            *(millions(row["size_bytes"]), verdict_of(row), beaten),
        ]
        return TableRow(cells, highlighted=any(row is each for each in contest.winners))

    return TableSection(contest.title, list(map(line, contest.ranked())))
