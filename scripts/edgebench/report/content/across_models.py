"""The ranking of the models that share a data set."""

from collections.abc import Iterator

from edgebench.analysis.quantities import enumerated, milliseconds
from edgebench.analysis.ranking import Ranking, doubts, is_faster, rankings, sample_ms
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import checks_of, model_as_variant, variant_name
from edgebench.analysis.scales import scale_of
from edgebench.api.row import Row
from edgebench.report.content.measurements import QUALITY, QUALITY_INTERVAL, SIZE, VERDICT
from edgebench.report.document import Block, Heading, Paragraph
from edgebench.report.tables import known_fields, number, section, table, words

VARIANT = [
    words("Model", "model"),
    words("Variant", variant_name),
    number("Latency", "ms a sample", sample_ms),
]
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
    beaten_by = {id(row): _beaten_by(each, row) for each in ranked for row in each.ranked()}
    fields = [*VARIANT, *quality, SIZE, VERDICT, words("Beaten by", lambda r: beaten_by[id(r)])]
    winners = [row for each in ranked for row in each.winners]
    sections = (section(fields, e.ranked(), e.title, lambda r: r in winners) for e in ranked)
    yield table(fields, *sections)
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


def _measured(row: Row) -> str:
    quality = scale_of(row).with_unit(row["quality"])
    return f"{model_as_variant(row)} ({milliseconds(sample_ms(row))}, {quality})"


def _beaten_by(ranking: Ranking, row: Row) -> str:
    better = ranking.better_than(row)
    return model_as_variant(better) + " (not sure)" * bool(doubts(better, row)) if better else ""
