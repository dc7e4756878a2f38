"""A metric that is no fraction, and better when it is lower, from the verdict to the report."""

import numpy as np
import pytest

from edgebench.analysis import findings
from edgebench.analysis.priorities import worst
from edgebench.analysis.ranking import doubts, pareto_front
from edgebench.analysis.regression.judging import Judge
from edgebench.analysis.regression.summaries import read_summary
from edgebench.analysis.requirements import with_requirements
from edgebench.analysis.scales import Scale
from edgebench.api.task import Comparison, Metric, Results
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from edgebench.report.content.outline import compose
from edgebench.report.csv_table import write_csv
from edgebench.report.document import Chart
from edgebench.report.markdown import to_markdown
from edgebench.report.terminal import to_terminal
from edgebench.stages.quality import Criteria, Match, judge
from edgebench.study.jobs.quality import described
from report.drawn import figure_of
from report.made_up_rows import measured
from support.task_samples.temperature import TASK, MeanAbsoluteError

MAE = TASK.metrics[0]
ERRORS = 40 + 10 * np.sin(np.arange(400) * np.pi / 20)  # the reference's, with a mean of 40
NOISE = 0.5 * np.cos(2 * np.arange(400))


def judged(errors, reference=ERRORS, metric=MAE, expected=None, match=None):
    sides = (Results([], np.array(each, float)) for each in (errors, reference))
    criteria = Criteria(metric, 0.01, expected)
    return judge(MeanAbsoluteError(None), *sides, len(errors), None, criteria, match)


def row_of(more, backend="onnxruntime", reference=ERRORS, **changes):
    """A variant whose errors are larger than the reference's by `more`."""
    quality = judged(reference + more + NOISE * bool(more), reference)
    row = measured(backend, task=described(TASK, TASK.metrics), samples=400, **quality, **changes)
    return row | dict.fromkeys(["top5", "top5_low", "top5_high"])


@pytest.mark.parametrize(
    ("more", "lower_is_better", "higher_is_better"),
    [
        (0.1, "shown", "shown"),
        (0.39, "likely", "shown"),
        (1, "drop", "shown"),
        (-1, "shown", "drop"),
    ],
)
def test_max_drop_is_a_share_in_the_bad_direction(more, lower_is_better, higher_is_better):
    errors = ERRORS + more + NOISE
    lower, higher = judged(errors), judged(errors, metric=Metric("psnr", "PSNR", "dB"))
    assert (lower["verdict"], higher["verdict"]) == (lower_is_better, higher_is_better)
    for column in ("quality", "quality_delta", "delta_low", "delta_high", "allowed_loss"):
        assert lower[column] == pytest.approx(higher[column])
    assert (lower["quality_delta"], lower["allowed_loss"]) == pytest.approx((more, 0.4), abs=0.01)


def test_the_bootstrap_gives_a_means_usual_intervals():
    found = judged(ERRORS + 3 + NOISE)
    for prefix, values in (("quality", ERRORS + NOISE), ("delta", NOISE)):
        width = found[f"{prefix}_high"] - found[f"{prefix}_low"]
        assert width == pytest.approx(2 * 1.966 * values.std() / 20, rel=0.1)


def test_a_negative_quality_allows_a_loss_too():
    found = judged(-ERRORS - 0.1, -ERRORS, Metric("log_likelihood", "log-likelihood"))
    assert (found["verdict"], found["worst_loss"]) == ("shown", pytest.approx(0.0025, rel=0.01))


@pytest.mark.parametrize(("more", "verdict"), [(-1, "shown"), (1, "drop")])
def test_matching_outputs_excuse_no_measured_loss(more, verdict):
    assert judged(ERRORS[:20] + more, ERRORS[:20], match=Match(20, False))["verdict"] == verdict


@pytest.mark.parametrize(
    ("expected", "is_suspect", "is_usable"),
    [(50, False, True), (39, True, True), (30, True, False)],
)
def test_a_reference_is_suspect_where_its_error_is_over_the_expected(
    expected, is_suspect, is_usable
):
    found = judged(ERRORS, expected=expected)
    assert (bool(found["suspicion"]), found["reference_is_usable"]) == (is_suspect, is_usable)
    assert not is_suspect or f"°C, where {expected}.00 °C is expected" in found["suspicion"]


def test_what_has_no_score_or_no_interval_has_no_quality():
    for found, why in ((judged(np.inf * ERRORS), "is inf"), (judged([1], [2]), "too few")):
        assert (found["quality"], found["verdict"]) == (None, "unclear")
        assert why in found["notes"][0]
    with pytest.raises(Failed, match="the reference's mean absolute error is nan"):
        judged(ERRORS, np.nan * ERRORS)


def test_findings_speak_in_the_metrics_unit():
    assert findings.quality_drop(row_of(-2)) is None
    assert findings.quality_drop(row_of(2)).startswith(
        "Its mean absolute error rises by 2.00 °C (at least 1.9"
    )


@pytest.mark.parametrize(("limit", "state"), [(45, "met"), (40.3, "likely"), (35, "missed")])
def test_min_quality_is_the_largest_error(limit, state):
    (check,) = with_requirements(row_of(0), {"min_quality": limit})["detail"]["requirements"]
    assert check["state"] == state


def test_a_smaller_error_ranks_higher():
    fast, beaten, good = (row_of(more, speedup=s) for more, s in ((5, 4), (9, 2), (0, 1)))
    assert pareto_front([good, beaten, fast]) == [fast, good]
    assert worst([good, beaten, fast]) is beaten
    assert (doubts(fast, beaten), doubts(fast, good)) == ([], ["quality"])


@pytest.mark.parametrize("unit", [1, 1e-6])
@pytest.mark.parametrize(("more", "state"), [(4, "worse"), (-4, "better"), (0.1, "same")])
@pytest.mark.parametrize("reference_moves", [False, True])
def test_the_gate_fails_a_rise_in_any_unit(tmp_path, unit, more, state, reference_moves):
    def saved(name, errors, reference):
        quality = judged(unit * errors, unit * reference) | {"verdict": "unclear"}
        write_csv([measured(samples=400, **quality)], tmp_path / name)
        (row,) = read_summary(tmp_path / name).values()
        return row

    errors = ERRORS + more + NOISE
    old, new = (
        saved("old", ERRORS, ERRORS),
        saved("new", errors, errors if reference_moves else ERRORS),
    )
    found = Judge({}, {old["model"]: 0.01}, 1).quality(old, new)
    assert (found.state, found.change) == (state, pytest.approx(more / 40, abs=1e-3))


def test_the_gate_fails_a_rise_from_no_error_at_all():
    old, new = row_of(0, reference=0 * ERRORS), row_of(3, reference=0 * ERRORS)
    assert Judge({}, {old["model"]: 0.01}, 1).quality(old, new).state == "worse"


@pytest.mark.parametrize(
    ("typical", "value", "number", "change"),
    [
        (31.44, 0.1, "0.10", "+0.10"),
        (0.0213, -3e-9, "0.00000", "0.00000"),
        (52e3, -1500, "−1,500", "−1,500"),
    ],
)
def test_numbers_have_the_references_four_digits(typical, value, number, change):
    scale = Scale(MAE, typical)
    assert (scale.number(value), scale.change(value)) == (number, change)


def test_the_report_has_the_unit_and_the_direction():
    rows = [row_of(0), row_of(0.2, "tvm", speedup=2)]
    text = to_markdown(document := compose(rows)).replace("**", "")
    assert "| Quality (°C) | Change (°C) |" in text and "| 40.20 | +0.20 |" in text
    assert "Its rise in mean absolute error is shown to be within the allowed 1 %" in text
    assert "mean absolute error on 400 samples, lower is better" in to_terminal(rows)
    (chart,) = (b for b in document if isinstance(b, Chart) and b.name.startswith("tradeoff"))
    axes = figure_of(chart).axes[0]
    assert axes.get_ylabel() == "Quality: mean absolute error (°C), lower is better"
    bottom, top = axes.get_ylim()
    assert 42 > bottom > 40.4 > 40 > top > 38
    assert [line.get_ydata()[0] for line in axes.lines[:2]] == pytest.approx([40, 40.4], abs=0.02)


def test_a_table_of_two_metrics_has_the_units_in_its_cells():
    text = to_markdown(compose([row_of(0.2), measured(model="other", delta=-0.001)]))
    text = text.replace("**", "")
    assert "| 40.20 °C | +0.20 °C |" in text and "| 69.9 % | −0.10 points |" in text


def test_another_metric_without_a_value_is_left_out_of_the_file(monkeypatch, tmp_path):
    others = {"worst": np.nan, "top5": np.inf, "median": np.float32(0.5)}
    monkeypatch.setattr(MeanAbsoluteError, "compare", lambda *_: Comparison(others))
    write_json(tmp_path / "quality.json", judged(ERRORS * np.nan))
    found = read_json(tmp_path / "quality.json")
    assert found["other_metrics"] == {"median": 0.5} and "unknown" in found["notes"][0]
