import numpy as np
import pytest

from edgebench.graph import comparison as stored_outputs
from edgebench.graph.comparison import Comparison, SelectionComparison


def compared(*pairs, kind=Comparison):
    comparison = kind()
    for actual, expected in pairs:
        comparison.add({"y": np.array(actual, float)}, {"y": np.array(expected, float)})
    return comparison


def test_sqnr_is_signal_over_noise_across_batches():
    assert compared(([3.5, 0], [3, 0]), ([0, 4], [0, 4])).sqnr_db() == pytest.approx(20)


@pytest.mark.parametrize(
    ("pairs", "faults"),
    [
        ([([1, 2], [1, 2]), ([2, -np.inf], [2, -np.inf])], []),
        ([([1, 2], [1, 2])], []),
        ([([1, 2], [1, 2]), ([1, 2], [2, 1])], ["output 'y' is the same for every input"]),
        ([([np.nan, 2], [np.nan, 2])], ["output 'y' holds NaN or infinity"]),
        ([([[1, 2]], [1, 2])], ["output 'y' has the shape (1, 2), not (2,)"]),
    ],
)
def test_faults_in_outputs(pairs, faults):
    assert compared(*pairs).faults() == faults


def test_an_output_that_the_reference_holds_constant_too_is_no_fault_beside_a_live_one():
    comparison = Comparison()
    for value in (1.0, 2.0):
        outputs = {"scores": np.array([value]), "anchors": np.array([7.0])}
        comparison.add(outputs | {"stuck": np.array([1.0])}, outputs | {"stuck": np.array([value])})
    assert comparison.faults() == ["output 'stuck' is the same for every input"]


def beside_boxes(*pairs):
    comparison = Comparison()
    for number, (actual, expected) in enumerate(pairs):
        boxes = {"boxes": np.array([3.0, number])}
        comparison.add(boxes | {"y": np.array(actual)}, boxes | {"y": np.array(expected)})
    return comparison


def test_an_output_that_is_all_but_zero_may_differ_by_rounding_and_no_more():
    rounded = ([1.012e-5, 1.2e-7], [1e-5, 0])
    assert beside_boxes(rounded).sqnr_db() > 120
    wrong = beside_boxes(([1e-3, 0], [1e-5, 0]))
    assert (wrong.worst_output(), round(wrong.sqnr_db())) == ("y", -40)
    # Alone, it may be a quantity in small units, unless the graph says that it is a probability.
    assert compared(rounded).sqnr_db() < 40
    assert compared(rounded, kind=lambda: Comparison(["y"])).sqnr_db() > 120
    assert compared(([1e-8], [0])).sqnr_db() > 120


def test_an_output_that_is_all_but_zero_may_be_quantized_to_zero():
    pairs = ([0.0], [1e-5]), ([0.0], [2e-4])
    assert beside_boxes(*pairs).faults() == []
    assert compared(*pairs).faults() == ["output 'y' is the same for every input"]


def test_a_selection_may_differ_in_one_batch_of_ten_but_not_in_three():
    same, shorter = ([1, 2], [1, 2]), ([1], [1, 2])
    rarely = compared(*[same] * 9, shorter, kind=SelectionComparison)
    often = compared(*[same] * 7, *[shorter] * 3, kind=SelectionComparison)
    assert (rarely.sqnr_db(), often.sqnr_db()) == (150, None)
    assert often.worst_output() == "y"
    assert rarely.faults() == often.faults() == []


@pytest.mark.parametrize("lead", [(), (1,)])
def test_a_selection_may_swap_whole_rows_but_not_their_parts(lead):
    def sqnr_db(order_of_boxes, order_of_labels):
        boxes, labels = np.arange(24.0).reshape(*lead, 6, 4), np.arange(6).reshape(*lead, 6)
        actual = {"boxes": boxes[..., order_of_boxes, :], "labels": labels[..., order_of_labels]}
        comparison = SelectionComparison()
        comparison.add(actual, {"boxes": boxes, "labels": labels})
        return comparison.sqnr_db()

    same, turned = [0, 1, 2, 3, 4, 5], [0, 2, 3, 1, 4, 5]
    assert sqnr_db(turned, turned) == 150
    assert sqnr_db(turned, same) < 20


def test_only_the_first_outputs_are_kept_and_nan_is_still_seen_after_them(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_outputs, "KEPT_BYTES", 20_000)
    for value in range(10):
        stored_outputs.keep_outputs(tmp_path, {"y": np.full(1000, value, float)})
    kept = stored_outputs.read_outputs(tmp_path, ["y"])
    assert [batch["y"][0] for batch in kept] == [0, 1, 2]
    comparison = compared(([1, 2], [1, 2]))
    comparison.add({"y": np.array([np.nan, 1])}, None)
    assert comparison.faults() == ["output 'y' holds NaN or infinity"]


def test_empty_batches_do_not_hide_a_variant_that_finds_nothing():
    empty, padded, missed = ([], []), ([0, -1], [0, -1]), ([], [3, 4])
    assert compared(*[empty, padded] * 50, missed, kind=SelectionComparison).sqnr_db() is None
    assert compared(empty, kind=SelectionComparison).sqnr_db() == 150
