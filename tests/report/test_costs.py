"""The charts of resource use, as totals and over time."""

import numpy as np
import pytest

from edgebench.report.content.outline import compose
from edgebench.report.document import Chart
from edgebench.report.markdown import to_markdown
from report.drawn import figure_of, legible_texts, texts_of
from report.made_up_boards import on_host, on_orin, on_pi
from report.made_up_rows import measured, study


def charts_of(rows, kind):
    return [b for b in compose(rows) if isinstance(b, Chart) and b.name.startswith(kind)]


def bar_lengths(chart):
    figure = figure_of(chart)
    return [bar.get_window_extent().width for axes in figure.axes for bar in axes.patches]


def with_timeline(**series):
    seconds = list(range(len(next(iter(series.values())))))
    return measured(timeline={"seconds": seconds, **series})


def test_a_host_gets_only_what_it_measured():
    rows = on_host([measured()])
    titles = {"CPU load", "GPU load", "Power", "Energy", "Temperature", "CPU clock", "Accelerator"}
    for kind in ("resources", "timeline"):
        (chart,) = charts_of(rows, kind)
        assert set(texts_of(chart)) & titles == {"CPU load"}


def test_nothing_measured_gets_no_chart():
    row = with_timeline(power_w=[None, None]) | {"cpu_percent": None, "peak_memory_mb": None}
    text = to_markdown(compose([row]))
    assert "Resource use" not in text
    assert "Over time" not in text


def test_bars_are_in_proportion_and_the_unknown_has_none():
    unknown = {"cpu_percent": None, "peak_memory_mb": None}
    rows = [measured(str(watts), power_w=watts, **unknown) for watts in (2.0, None, 8.0, 0.0)]
    zero, low, high = sorted(bar_lengths(*charts_of(rows, "resources")))
    assert (high / low, zero) == (pytest.approx(4), 0)


def test_a_gap_breaks_the_line_and_a_lone_reading_is_a_dot():
    rows = [with_timeline(power_w=[3, 4, None, 5, None, 6, 7])]
    ((line, dots, _),) = (axes.lines for axes in figure_of(*charts_of(rows, "timeline")).axes)
    np.testing.assert_equal(line.get_ydata(), [3, 4, np.nan, 5, np.nan, 6, 7])
    assert list(dots.get_ydata()) == [5]


def test_a_stretch_too_short_to_see_is_dots():
    rows = [with_timeline(power_w=[3, 4, *[None] * 300, *[5] * 300])]
    (axes,) = figure_of(*charts_of(rows, "timeline")).axes
    assert list(axes.lines[1].get_ydata()) == [3, 4]


def test_one_stall_is_marked_and_does_not_flatten_the_latency():
    (axes,) = figure_of(*charts_of([with_timeline(latency_ms=[30, 45, 3000, 30])], "timeline")).axes
    line, stalls, _ = axes.lines
    assert list(line.get_ydata()) == [100, 150, 200, 100]
    assert (axes.get_ylim()[1], list(stalls.get_ydata())) == (200, [200])


@pytest.mark.parametrize(
    "series",
    [{"power_w": [0]}, {"temperature_c": [-12, -11]}, {"memory_mb": [250_000, 250_000]}],
    ids=["one reading of zero", "frost", "a large and steady value"],
)
def test_odd_readings_lie_within_their_scale(series):
    figure = figure_of(*charts_of([with_timeline(**series)], "timeline"))
    (axes,), (values,) = figure.axes, series.values()
    low, high = axes.get_ylim()
    assert low <= min(values) <= max(values) <= high > low
    legible_texts(figure)


def test_twenty_variants_with_every_sensor_stay_legible():
    backends = ["onnxruntime", "tensorrt-dla0", "$x^$ <b>", "W" * 90, "a b " * 9]
    rows = study(backends=backends, precisions=["fp32", "int8-c500", "|" * 50, "W" * 50])
    rows[16] = measured(latency_ms=125_000, codes=["throttled"])
    charts = charts_of(on_orin(rows), ("resources", "timeline"))
    assert len(charts) == 3
    texts = [text for chart in charts for text in texts_of(chart)]
    assert texts.count("throttled") == 1
    assert texts.count("$x^$ <b>") == 4


def test_of_many_variants_the_recommended_and_the_throttled_are_drawn():
    rows = [measured(f"b{n}", speedup=n + 1, verdict="drop") for n in range(40)]
    rows += [measured("won", speedup=0.1), measured("hot", speedup=0.05, codes=["throttled"])]
    charts = charts_of(on_host(rows), "timeline")
    drawn = set().union(*map(texts_of, charts)) & {row["backend"] for row in rows}
    assert drawn == {"won", "hot", *(f"b{n}" for n in range(22, 40))}
    assert "20 of 42 variants are drawn" in to_markdown(compose(rows))


def test_a_large_study_draws_few_timelines_and_keeps_the_throttled():
    rows = on_host([measured(model=f"m{number}") for number in range(30)])
    rows += on_pi([measured(model="hot"), measured("a", model="hot")])
    names = [chart.name for chart in charts_of(rows, "timeline")]
    assert (len(names), names[-1]) == (12, "timeline-hot-local")
    assert "Of 31 pairs of a model and a device, 12 are drawn" in to_markdown(compose(rows))


def test_one_board_under_two_power_modes_has_one_scale():
    rows = [*on_orin([measured(device="a")], watts=10), *on_orin([measured(device="b")], watts=25)]
    low, high = (bar_lengths(chart)[-1] for chart in charts_of(rows, "resources"))
    assert high / low == pytest.approx(2.5)
