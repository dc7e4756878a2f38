"""Puts each answer into words."""

from collections.abc import Iterator

from edgebench.analysis.pace import disturbance, is_level_with_baseline, pace
from edgebench.analysis.quantities import (
    counted,
    enumerated,
    interval,
    metric_name,
    ratio,
    share,
    significant,
)
from edgebench.analysis.recommendation import Answer
from edgebench.analysis.rows import (
    Row,
    checks_of,
    finding_codes,
    finding_of,
    is_broken,
    loses_only_a_class,
    misses_a_requirement,
    unreached_devices,
    variant_name,
)
from edgebench.report.classes import class_name
from edgebench.report.content import emulation, requirements
from edgebench.report.content.measurements import OVERVIEW, speedup_text
from edgebench.report.content.problems import why_unreached
from edgebench.report.document import Block, Callout, Column, Table, TableRow, TableSection, Tone

CALLOUTS_ON_A_PAGE = 4
UNUSABLE_REFERENCE = "Nothing is recommended: the reference itself scores too low"
UNREACHED = "The board could not be measured"
SPEED_ONLY = "The weights are random, so these results are good for speed only."


def recommendations(answers: list[Answer]) -> Iterator[Block]:
    reached, unreached = _by_reach(answers)
    devices = {answer.group.device for answer in reached}
    if len(reached) + len(unreached) > CALLOUTS_ON_A_PAGE or len(devices) > 1:
        yield _overview(reached, list(unreached))
    # These go first, so that they are on page one however many answers there are.
    for device, rows in unreached.items():
        yield Callout(device, UNREACHED, why_unreached(rows), "bad")
    yield from map(callout, reached)


def callout(answer: Answer) -> Callout:
    return Callout(answer.group.title, headline(answer), list(explain(answer)), _tone(answer))


def briefs(answers: list[Answer]) -> Iterator[str]:
    reached, unreached = _by_reach(answers)
    yield from map(brief, reached)
    for device, rows in unreached.items():
        yield " ".join([f"{device}: {UNREACHED}.", *why_unreached(rows)])


def _by_reach(answers: list[Answer]) -> tuple[list[Answer], dict[str, list[Row]]]:
    """A board that never answered gets one statement, not one for each model."""
    unreached = unreached_devices([row for answer in answers for row in answer.group.rows])
    return [answer for answer in answers if answer.group.device not in unreached], unreached


def headline(answer: Answer) -> str:
    if answer.winner:
        hedge = "Ship" if answer.is_sure else "Probably ship"
        return f"{hedge} {variant_name(answer.winner)}"
    if not answer.group.measured:
        return "No variant could be measured"
    if answer.group.has_unusable_reference:
        return UNUSABLE_REFERENCE
    if answer.group.is_emulated:
        return emulation.headline(answer.group)
    if answer.group.has_random_weights:
        fastest = answer.unsettled and _lead(answer)
        if not fastest and not all(map(is_broken, answer.group.measured)):
            return "Speed only: no variant meets the requirements"
        return f"Speed only: {fastest or 'every variant has wrong outputs'}"
    if all(map(misses_a_requirement, answer.group.measured)):
        return "No variant is known to meet the requirements"
    if answer.unsettled and not answer.group.has_quality:
        whose = "their" if answer.level_with_unsettled else "its"
        return f"{_lead(answer)}; {whose} quality is unknown"
    subject = "that meets the requirements " * any(map(checks_of, answer.group.measured))
    return f"No variant {subject}is known to be within the allowed loss"


def _lead(answer: Answer) -> str:
    assert answer.unsettled
    first, level = variant_name(answer.unsettled), answer.level_with_unsettled
    if not level:
        return f"{first} is fastest"
    others = variant_name(level[0]) if len(level) == 1 else f"{len(level)} others"
    return f"{first} and {others} are tied on speed"


def explain(answer: Answer) -> Iterator[str]:
    if not answer.group.measured:
        yield "The reasons are under “Not measured”."
        return
    yield from _suspicion(answer)
    if answer.group.has_unusable_reference:
        return
    if answer.group.is_emulated:
        yield from emulation.explain(answer.group)
    elif answer.group.has_random_weights:
        yield from _speed_only(answer)
    else:
        yield from _ranking(answer)


def _ranking(answer: Answer) -> Iterator[str]:
    if winner := answer.winner:
        yield f"It takes {_speed(winner)}.{_power(winner)}"
        yield _confidence(winner)
        yield from _class_losses(winner)
        yield from requirements.of_the_winner(winner)
    if tied := [f"{variant_name(each)} ({_short_speed(each)})" for each in answer.ties]:
        surest = ", so the surest is chosen" * _wins_by_being_surer(answer)
        yield f"{enumerated(['It', *tied])} cannot be told apart in speed{surest}."
    elif winner and winner["speedup"] is None and answer.runners_up:
        second = answer.runners_up[0]
        yield f"The next that qualifies, {variant_name(second)}, takes {_short_speed(second)}."
    yield from _noise(answer)
    if row := answer.unsettled:
        if winner:
            rank = "faster" if pace(row, winner).is_faster else "tied with it on speed"
        else:
            rank = "tied for the lead" if answer.level_with_unsettled else "the fastest candidate"
        yield f"{variant_name(row)} is {rank} ({_short_speed(row)}), but {_doubt(row)}"
    if row := answer.rejected:
        speed = f"is faster ({_short_speed(row)})" if winner else f"takes {_short_speed(row)}"
        yield f"{variant_name(row)} {speed}, but {_fault(row)}."
    yield from requirements.of_the_others(answer)
    if not answer.group.has_quality:
        yield "Quality is unknown: give the model a labelled data set to measure it."
    if winner and (codes := finding_codes(winner)):
        yield f"Findings on {variant_name(winner)}: {', '.join(codes)}."


def brief(answer: Answer) -> str:
    """The answer in a line or two."""
    text = f"{answer.group.title}: {headline(answer)}"
    if answer.group.has_unusable_reference:
        return " ".join([f"{text}.", *_suspicion(answer)])
    if answer.group.is_emulated and answer.group.measured:
        return " ".join([f"{text}.", emulation.NO_RANKING, *_suspicion(answer)])
    if answer.group.has_random_weights:
        speed = f" ({_short_speed(answer.unsettled)})" if answer.unsettled else ""
        return f"{text}{speed}. {SPEED_ONLY}"
    if winner := answer.winner:
        allowed = share(winner["detail"]["max_drop"])
        grounds = f"loss within {allowed}: {winner['verdict']}"
        if winner["detail"]["outputs_match"]:
            grounds = "its outputs match the reference's"
        text += f" ({_short_speed(winner)}; {grounds})"
    text += "."
    if tied := [f"{variant_name(each)}'s" for each in answer.ties]:
        text += f" Its speed cannot be told from {enumerated(tied)}."
    text = " ".join([text, *_noise(answer), *(_class_losses(winner) if winner else ())])
    if (row := answer.unsettled) and (winner or answer.group.has_quality):
        if winner:
            rank = "Faster" if pace(row, winner).is_faster else "Tied on speed"
        else:
            rank = "Tied for the lead" if answer.level_with_unsettled else "Fastest"
        text += f" {rank}, but unclear: {variant_name(row)} ({_short_speed(row)})."
    if winner and not answer.group.has_quality:
        text += " Quality is unknown."
    return " ".join([text, *_suspicion(answer)])


def _wins_by_being_surer(answer: Answer) -> bool:
    return any(answer.winner and pace(row, answer.winner).value > 1 for row in answer.ties)


def _noise(answer: Answer) -> Iterator[str]:
    if answer.winner and (row := max(answer.challengers, key=answer.best_case, default=None)):
        if load := max(map(disturbance, (row, answer.winner))):
            yield (
                f"Other work took {100 * load:.0f} % of the CPUs, so a quiet timing could favour "
                f"{variant_name(row)}."
            )
        else:
            yield (
                f"The timing is too noisy to be sure: {variant_name(row)} may have up to "
                f"{ratio(answer.best_case(row))}× its speed. More `timing.rounds` may settle it."
            )


def _class_losses(row: Row) -> Iterator[str]:
    if finding := finding_of(row, "class_lost"):
        yield finding["evidence"]


def _speed_only(answer: Answer) -> Iterator[str]:
    if row := answer.unsettled:
        yield f"It takes {_speed(row)}.{_power(row)}"
    if row := answer.rejected:
        yield f"{variant_name(row)} takes {_short_speed(row)}, but {_fault(row)}."
    yield f"{SPEED_ONLY} Measure trained weights before you choose a build."


def _speed(row: Row) -> str:
    latency = f"{significant(row['latency_ms'])} ms"
    if row["batch"] != 1:
        latency += f" for a batch of {row['batch']}"
    baseline = row["detail"]["baseline"]
    if variant_name(row) == baseline:
        return f"{latency}, and is itself the baseline"
    if row["speedup"] is None:
        return latency
    bounds = interval(row["speedup_low"], row["speedup_high"], ratio)
    return f"{latency}: {speedup_text(row)} (95 % interval {bounds})"


def _power(row: Row) -> str:
    if row["power_w"] is None or row["energy_mj"] is None:
        return ""
    return f" At {significant(row['power_w'])} W, a batch costs {significant(row['energy_mj'])} mJ."


def _short_speed(row: Row) -> str:
    latency = f"{significant(row['latency_ms'])} ms"
    if row["speedup"] is None:
        return latency
    if is_level_with_baseline(row):
        return f"{latency}, {interval(row['speedup_low'], row['speedup_high'], ratio)}×"
    return f"{latency}, {ratio(row['speedup'])}×"


def _confidence(row: Row) -> str:
    detail = row["detail"]
    if detail["outputs_match"]:
        return "Its outputs match the reference's, so it is shown to be within the allowed loss."
    verdict = "shown to be" if row["verdict"] == "shown" else "likely"
    return (
        f"Its loss of {metric_name(row['metric'] or 'quality')} is {verdict} within the allowed "
        f"{share(detail['max_drop'])}{_worst_case(row)}.{_remedy(row)}"
    )


def _doubt(row: Row) -> str:
    if checks := checks_of(row, "unclear", "unknown"):
        return f"it {requirements.told_with_remedy(checks[0])}"
    if row["quality"] is None:
        return "what it loses is unclear."
    allowed = share(row["detail"]["max_drop"])
    remedy = _remedy(row) or " More labelled samples may settle it."
    return f"it is unclear whether its loss is within {allowed}{_worst_case(row)}.{remedy}"


def _fault(row: Row) -> str:
    if is_broken(row):
        return "its outputs are wrong"
    if loses_only_a_class(row):
        lost = [loss for loss in row["detail"]["class_losses"] if loss["is_lost"]]
        more = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
        return (
            f"it loses class {class_name(row, lost[0]['label'])}{more}, which the reference finds"
        )
    if row["verdict"] != "drop":
        return f"it {enumerated(list(map(requirements.told, checks_of(row, 'missed'))))}"
    return f"it loses more than the allowed {share(row['detail']['max_drop'])}"


def _worst_case(row: Row) -> str:
    worst = row["detail"]["worst_loss"]
    if worst is None:
        return ""
    loss = share(worst) if worst > 0 else "nothing"
    return f": on {counted(row['samples'], 'sample')}, it loses {loss} at worst (95 % bound)"


def _remedy(row: Row) -> str:
    needed = row["detail"]["samples_needed"]
    if needed is None or row["verdict"] == "shown":
        return ""
    return f" About {counted(needed, 'sample')} would settle it."


def _suspicion(answer: Answer) -> list[str]:
    """What is wrong with the reference, and what to check. Every row says the same."""
    found = (finding_of(row, "suspect_reference") for row in answer.group.measured)
    return next(([each["evidence"], each["advice"]] for each in found if each), [])


def _tone(answer: Answer) -> Tone:
    if answer.group.has_unusable_reference:
        return "bad"
    if answer.group.is_emulated and answer.group.measured:
        return "caution"
    if not answer.winner:
        return "caution" if answer.unsettled else "bad"
    return "good" if answer.is_sure else "caution"


def _overview(answers: list[Answer], unreached: list[str]) -> Table:
    """Sets devices side by side, and keeps every answer on page one."""
    named = [a.unsettled if a.group.has_random_weights else a.winner for a in answers]
    fields = [f for f in OVERVIEW if any(row and f.text(row) for row in named)]
    cells = [
        [a.group.model, a.group.place, headline(a), *(f.text(row) if row else "" for f in fields)]
        for a, row in zip(answers, named, strict=True)
    ]
    cells += [["", device, "Not reached", *[""] * len(fields)] for device in unreached]
    columns = [*map(Column, ("Model", "Device", "Answer")), *(field.column for field in fields)]
    return Table(columns, [TableSection("", list(map(TableRow, cells)))])
