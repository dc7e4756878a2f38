"""The ranking of the models that share a data set."""

from collections.abc import Iterator

from edgebench.analysis.quantities import enumerated, millions, significant
from edgebench.analysis.ranking import Ranking, doubts, is_faster, rankings, sample_ms
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import checks_of, variant_name, verdict_of
from edgebench.analysis.scales import scale_of
from edgebench.api.row import Row
from edgebench.report.content.measurements import QUALITY, QUALITY_INTERVAL, Field, known_fields
from edgebench.report.document import (
    Block,
    Column,
    Heading,
    Paragraph,
    Table,
    TableRow,
    TableSection,
)

COLUMNS = [*map(Column, ("Model", "Variant")), Column("Latency", "ms a sample", numeric=True)]
AFTER_QUALITY = [Column("Size", "MB", numeric=True), *map(Column, ("Verdict", "Beaten by"))]
HOW_TO_READ = (
    "Each model's own choice is highlighted. The others are those that nothing beats on both "
    "latency and quality, among all that meet their requirements. The verdict is about the loss "
    "against a variant's own model, and plays no part in this ranking."
)
MOST_TOLD = 3  # past these, the table says it better
REMEDIES = {"latency": "more `timing.rounds`", "quality": "more labelled samples"}


def across_models(recommendations: list[Recommendation]) -> Iterator[Block]:
    ranked = [ranking for ranking in rankings(recommendations) if ranking.ranked()]
    if not ranked:
        return
    yield Heading("Across models")
    yield from map(Paragraph, conclusions(recommendations))
    quality = known_fields([QUALITY, QUALITY_INTERVAL], [r for e in ranked for r in e.ranked()])
    columns = [*COLUMNS, *(field.column for field in quality), *AFTER_QUALITY]
    yield Table(columns, [_section(ranking, quality) for ranking in ranked])
    yield Paragraph(HOW_TO_READ, quiet=True)


def conclusions(recommendations: list[Recommendation]) -> Iterator[str]:
    for ranking in rankings(recommendations):
        if row := ranking.fastest_good_enough:
            meets = "probably meets" if checks_of(row, "likely") else "meets"
            rank = "the fastest" if ranking.outruns_all(row) else "one of the fastest"
            yield f"{ranking.title}: {rank} that {meets} its requirements is {_measured(row)}."
        if len(beaten := ranking.beaten) > MOST_TOLD:
            count = f"{len(beaten)} of the {len(ranking.winners)} models' own choices"
            verb = "beaten" if all(is_faster(*each) for each in beaten) else "matched or beaten"
            yield f"{ranking.title}: {count} are {verb} on both latency and quality."
            continue
        for better, winner in beaten:
            rank = "faster than" if is_faster(better, winner) else "tied on speed with"
            yield (
                f"{ranking.title}: {_measured(better)} is {rank} {_measured(winner)}, "
                f"and at least as good. {_how_sure(better, winner)}"
            )


def _how_sure(better: Row, worse: Row) -> str:
    if not (counts := doubts(better, worse)):
        return "Their intervals are apart on both counts."
    remedy = enumerated([REMEDIES[count] for count in counts])
    return f"It is not sure: their {enumerated(counts)} intervals overlap; {remedy} may settle it."


def _name(row: Row) -> str:
    return f"{row['model']} as {variant_name(row)}"


def _measured(row: Row) -> str:
    quality = scale_of(row).with_unit(row["quality"])
    return f"{_name(row)} ({significant(sample_ms(row))} ms, {quality})"


def _section(ranking: Ranking, quality: list[Field]) -> TableSection:
    def line(row: Row) -> TableRow:
        better = ranking.better_than(row)
        beaten = _name(better) + " (not sure)" * bool(doubts(better, row)) if better else ""
        cells = [
            *(row["model"], variant_name(row)),
            significant(sample_ms(row)),
            *(field.text(row) for field in quality),
            *(millions(row["size_bytes"]), verdict_of(row), beaten),
        ]
        return TableRow(cells, highlighted=any(row is each for each in ranking.winners))

    return TableSection(ranking.title, list(map(line, ranking.ranked())))
