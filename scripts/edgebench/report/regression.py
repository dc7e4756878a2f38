"""compare.md, short enough for a pull request."""

from collections.abc import Callable, Iterator
from functools import partial

from edgebench.analysis.quantities import abridged, counted, millions, points, share, significant
from edgebench.analysis.regression.judging import Judgement, works
from edgebench.analysis.regression.pairs import Comparison, Pair, changes
from edgebench.analysis.rows import distinct, gather
from edgebench.analysis.scales import metric_of, scale_of
from edgebench.api.row import Columns
from edgebench.report.document import Block, Column, Facts, Heading, Paragraph
from edgebench.report.tables import Field, section, table, words

# GitHub takes 65,536 characters in a comment.
MOST_LINES, MOST_NAMED, LONGEST_REASON = 40, 5, 300
TITLES = {"speed": "Latency", "quality": "Quality", "size": "Size"}
MARKS = {"worse": " ✗", "unsure": " ?", "better": " ✓", "maybe better": " ?"}


def compose(comparison: Comparison, min_change: dict[str, float]) -> Iterator[Block]:
    pairs, failure = comparison.pairs, comparison.failure
    passed = f"{'?' if comparison.reservation else '✓'} The gate passes{comparison.reservation}"
    yield Heading(f"✗ The gate fails: {failure}" if failure else passed)
    if worse := [(pair.name, loss) for pair in pairs for loss in losses(pair)]:
        yield Facts(_shortened(worse))
    if notes := list(_notes(comparison)):
        yield Heading("Mind", level=3)
        yield Facts(_shortened(notes))
    if pairs:
        yield Heading("What changed between the runs", level=3)
        yield _changes(pairs)
    if judged := [pair for pair in pairs if pair.judged]:
        yield Heading("Before and after", level=3)
        yield from _table(judged)
        yield Paragraph(_how_to_read(min_change))


def losses(pair: Pair) -> Iterator[str]:
    if pair.broken:
        yield f"stopped working: {pair.broken[:LONGEST_REASON]}"
    for kind, judgement in pair.in_state("worse").items():
        told = f"{TITLES[kind].lower()} {_change(judgement)}"
        if kind == "quality" and not metric_of(pair.new).higher_is_better:
            told += ", where lower is better"
        told += f" ({judgement.basis})" if judgement.basis else ""
        yield told + (_baseline_note(pair, judgement) if kind == "speed" else "")


def _baseline_note(pair: Pair, slowdown: Judgement) -> str:
    before, after = pair.old["speedup"], pair.new["speedup"]
    if not (before and after) or before == after == 1:
        return ""
    baseline = (1 + (slowdown.change or 0)) * after / before - 1
    return f"; its baseline's {points(baseline, 1)} %, and speedup {before:.2f} → {after:.2f}"


def _notes(comparison: Comparison) -> Iterator[tuple[str, str]]:
    pairs = comparison.pairs
    skipped = [
        (pair, f"{kind.title()} is not compared, as {why}")
        for pair in pairs
        for kind, why in pair.skipped.items()
    ]
    skipped += [
        (pair, f"Quality is not comparable, as {pair.incomparable}")
        for pair in pairs
        if pair.incomparable
    ]
    for why, cases in gather(skipped, lambda case: case[1]).items():
        yield why, _names([p.name for p, _ in cases], len(pairs))
    named = {
        "May be worse; more rounds or samples would tell": [
            pair.name for pair in pairs if pair.in_state("unsure")
        ],
        "Quality is no longer measured": [
            pair.name
            for pair in pairs
            if pair.judged and pair.old["quality"] is not None and pair.new["quality"] is None
        ],
        "No longer in the study": comparison.removed,
        "New": comparison.added,
        "Working now": [p.name for p in pairs if works(p.new) and not works(p.old)],
        "Working in neither run": [p.name for p in pairs if not (works(p.old) or works(p.new))],
    }
    yield from ((what, _names(names)) for what, names in named.items() if names)


def _changes(pairs: list[Pair]) -> Block:
    judged = [pair for pair in pairs if pair.judged]
    found = [(change, pair.name) for pair in judged for change in changes(pair.old, pair.new)]
    told = [
        (kind, f"{what} ({_names([name for _, name in cases], len(judged))})")
        for (kind, what), cases in gather(found, lambda case: case[0]).items()
    ]
    if told:
        kinds = distinct(kind for kind, _ in told)
        return Facts(_shortened(sorted(told, key=lambda each: kinds.index(each[0]))))
    if judged and all(pair.old["toolchain"] for pair in judged):
        return Paragraph("Nothing: toolchain, device, model, data and config are the same.")
    return Paragraph("That is not known: no variant has its provenance in both runs.")


def _table(pairs: list[Pair]) -> Iterator[Block]:
    def interest(pair: Pair) -> list[bool]:
        return [not pair.in_state(state) for state in MARKS]

    scored = (row for pair in pairs for row in (pair.old, pair.new) if row["quality"] is not None)
    units = distinct(metric_of(row).unit for row in scored)
    fields = [
        words("Variant", lambda pair: pair.name),
        *_fields("speed", "ms", lambda row: significant(row["latency_ms"])),
        *_fields("quality", units[0] if len(units) == 1 else "", partial(_quality, len(units) > 1)),
        *_fields("size", "MB", lambda row: millions(row["size_bytes"])),
    ]
    shown = sorted(pairs, key=interest)[:MOST_LINES]
    yield table(fields, section(fields, shown, highlighted=lambda pair: pair.is_worse))
    if len(pairs) > MOST_LINES:
        yield Paragraph(f"{counted(len(pairs) - MOST_LINES, 'more variant')} did not fit.")


def _fields(kind: str, unit: str, show: Callable[[Columns], str]) -> list[Field]:
    """The values before and after, and their change."""

    def cells(pair: Pair) -> tuple[str, str]:
        judgement, values = pair.judged[kind], f"{show(pair.old)} → {show(pair.new)}"
        if judgement.state == "not compared":
            return (values, "not comparable") if judgement.incomparable else (show(pair.new), "")
        return values, _change(judgement) + MARKS.get(judgement.state, "")

    return [
        Field(Column(TITLES[kind], unit, numeric=True), lambda pair: cells(pair)[0]),
        Field(Column("Change", numeric=True), lambda pair: cells(pair)[1]),
    ]


def _quality(with_unit: bool, row: Columns) -> str:
    scale, value = scale_of(row), row["quality"]
    return scale.with_unit(value) if with_unit and value is not None else scale.number(value)


def _change(judgement: Judgement) -> str:
    return "from 0" if judgement.change is None else f"{points(judgement.change, 1)} %"


def _how_to_read(min_change: dict[str, float]) -> str:
    limits = ", ".join(
        f"{kind} {share(min_change[kind])}" if kind in min_change else f"{kind} max_drop"
        for kind in TITLES
    )
    return (
        f"✗ is worse and ✓ better, both significantly and by more than min_change ({limits}); ? "
        "differs by that much, but within the noise. On a CPU, the change in latency is measured "
        "against fixed work that was timed in turns with the variant, so it leaves out the "
        "machine's own drift, which the milliseconds include."
    )


def _names(names: list[str], among: int | None = None) -> str:
    return "all variants" if len(names) == among else abridged(names, MOST_NAMED)


def _shortened(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    more = len(pairs) - MOST_LINES
    return [*pairs[:MOST_LINES], *([("And", f"{more} more")] if more > 0 else [])]
