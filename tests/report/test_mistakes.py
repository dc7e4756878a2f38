"""Which variants, classes and mistakes are drawn, and with which numbers."""

from collections import Counter

import pytest

from edgebench.analysis.priorities import featured
from edgebench.analysis.recommendation import decide
from edgebench.analysis.rows import group_rows
from edgebench.report.content.outline import compose
from edgebench.report.document import Chart
from edgebench.report.markdown import to_markdown
from edgebench.report.task_figures import class_name, figures_of, largest_changes
from edgebench.tasks.classification.figures import most_confused
from report.drawn import figure_of, texts_of
from report.made_up_rows import measured
from report.made_up_tasks import as_classifier, as_detector
from support.tasks import task_detail


def charts_of(rows):
    return {block.name.split("-")[0]: block for block in compose(rows) if isinstance(block, Chart)}


def with_cells(reference, variant, **detail):
    return measured(figures={"reference": reference, "variant": variant}, **detail)


@pytest.fixture(params=["classifier", "detector", "unlabelled detector"])
def with_task(request, tmp_path):
    if request.param == "classifier":
        return lambda rows: as_classifier(rows, 10)
    return lambda rows: as_detector(rows, 10, tmp_path, labelled=request.param == "detector")


def test_the_recommended_variant_comes_first_then_the_worst_then_the_fastest(with_task):
    rows = [
        measured("same"),
        measured("slow", speedup=0.5, delta=-0.02, verdict="drop"),
        measured("fast", speedup=9, delta=-0.02, verdict="drop"),
        measured("worst", speedup=0.1, delta=-0.1, verdict="drop", agreement=0.5),
        measured("winner", speedup=2, delta=-0.005),
    ]
    recommendation = decide(*group_rows(with_task(rows)))
    drawn = featured(recommendation, list(filter(figures_of(rows[0]).differs, rows)))
    assert [row["backend"] for row in drawn] == ["winner", "worst", "fast", "slow"]
    assert "winner/fp32 (recommended) and worst/fp32 (the worst of 4" in to_markdown(compose(rows))


def test_variants_like_the_reference_get_no_panel(with_task):
    rows = with_task([measured(), measured("tvm", speedup=2)])
    assert "Only the reference is drawn" in to_markdown(compose(rows))
    assert "classes" not in charts_of(rows)


def test_the_reference_stands_for_a_recommended_variant_like_it(with_task):
    rows = with_task([measured(), measured("tvm", "int8", delta=-0.1, verdict="drop")])
    assert "stands for onnxruntime/fp32 (recommended), with" in to_markdown(compose(rows))


def test_a_class_of_one_object_does_not_outrank_a_large_one():
    detection = {
        "objects_by_class": [1, 400, 0, 50, 9],
        "reference": {"ap_by_class": [0.9, 0.5, None, 0.3, 0.2]},
        "variant": {"ap_by_class": [0.3, 0.45, None, 0.3, 0.5]},
    }
    row = measured(figures=detection, task=task_detail("detection"))
    assert [each.index for each in largest_changes(row, 1)] == [1]
    changes = [(c.index, c.count, round(c.change, 9)) for c in largest_changes(row, 10)]
    assert changes == [(0, 1, -0.6), (1, 400, -0.05), (4, 9, 0.3)]


def test_a_classifiers_change_is_in_the_accuracy_on_each_label():
    row = with_cells([[0, 0, 8], [0, 1, 2], [1, 1, 5]], [[0, 0, 5], [0, -1, 5], [1, 1, 5]])
    (change,) = largest_changes(row, 10)
    assert (change.index, change.count, change.reference, change.variant) == (0, 10, 0.8, 0.5)


def test_a_broken_variant_does_not_hide_the_references_mistakes():
    reference = Counter({(1, 1): 90, (1, 2): 3, (2, 1): 1})
    broken = Counter({(label, 0): 50 + label for label in range(1, 30)})
    assert most_confused([reference, broken], 3) == [(1, 2), (2, 1), (29, 0)]


def test_classes_without_a_name_of_their_own_show_their_index():
    row = measured(class_names=["crane", "cat", "crane"])
    assert [class_name(row, i) for i in (0, 1, 3, -1)] == ["crane [0]", "cat", "3", "(NaN)"]
    assert class_name(measured(), 7) == "7"


@pytest.mark.parametrize(("classes", "title"), [(20, "Confusion matrix"), (21, "Most confused")])
def test_past_twenty_classes_pairs_replace_the_matrix(classes, title):
    assert charts_of(as_classifier([measured()], classes))["confusion"].title.startswith(title)


def test_a_faultless_classifier_of_many_classes_has_no_pairs():
    assert "confusion" not in charts_of([with_cells([[5, 5, 9]], [[5, 5, 9]])])


@pytest.mark.parametrize(("right", "texts"), [(30, ("30", "10")), (3990, ("100", "<1"))])
def test_the_matrix_has_labels_down_and_answers_across(right, texts):
    cells = [[0, 0, right], [0, 1, 10], [1, 1, 7]]
    figure = figure_of(charts_of([with_cells(cells, cells, classes=2)])["confusion"])
    places = {text.get_text(): text.get_position() for text in reversed(figure.axes[0].texts)}
    (left, top), (right_of_it, same_top) = (places[text] for text in texts)
    assert right_of_it > left
    assert same_top == top


def test_the_curves_are_the_rows_own(tmp_path):
    (row,) = as_detector([measured(delta=-0.05)], 3, tmp_path)
    plots = figure_of(charts_of([row])["curves"]).axes
    for axes, curve in zip(plots, ("precision_50", "precision_75", "ap_by_iou"), strict=True):
        for line, side in zip(axes.lines, ("reference", "variant"), strict=True):
            assert line.get_ydata() / 100 == pytest.approx(row["detail"]["figures"][side][curve])


def test_without_labels_only_the_boxes_are_drawn(tmp_path):
    charts = charts_of(as_detector([measured(delta=-0.05)], 3, tmp_path, labelled=False))
    assert set(charts) == {"boxes", "latency", "footprint", "resources"}
    texts = set(texts_of(charts["boxes"]))
    assert texts & {"Labels", "Reference", "onnxruntime/fp32"} == {"Reference", "onnxruntime/fp32"}
