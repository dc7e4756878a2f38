"""Which variant is recommended, and what is said about it."""

import pytest

from edgebench.analysis.ranking import pareto_front
from edgebench.analysis.recommendation import decide
from edgebench.analysis.rows import group_rows
from edgebench.report.content.recommendation import brief, explain, headline
from report.made_up_rows import failed, measured, quantized_source, random_weights, unlabelled


def recommendation_for(*rows):
    (group,) = group_rows(rows)
    return decide(group)


def words(recommendation):
    return " ".join([headline(recommendation), *explain(recommendation)])


def test_the_fastest_variant_within_the_allowed_loss_wins():
    recommendation = recommendation_for(
        measured(),
        measured("a", "int8", speedup=2),
        measured("b", "int8", speedup=3, verdict="drop"),
        failed(),
    )
    assert headline(recommendation) == "Ship a/int8"
    assert "b/int8 is faster (10.0 ms, 3.00×), but it loses more than the allowed 1 %" in words(
        recommendation
    )


def test_a_variant_with_wrong_outputs_never_wins():
    recommendation = recommendation_for(
        measured(), measured("a", speedup=5, codes=["output_mismatch"])
    )
    assert headline(recommendation) == "Ship onnxruntime/fp32"
    assert "its outputs are wrong" in words(recommendation)


@pytest.mark.parametrize(("speedup_of_b", "winner"), [(1.5, "a"), (None, "b")])
def test_speedup_ranks_unless_a_candidate_lacks_it(speedup_of_b, winner):
    a = measured("a", speedup=2, latency_ms=20)
    b = measured("b", speedup=speedup_of_b, latency_ms=10)
    assert recommendation_for(a, b).winner["backend"] == winner


def test_a_ruled_out_row_without_speedup_does_not_change_the_ranking():
    a, b = measured("a", speedup=2, latency_ms=20), measured("b", speedup=1.5, latency_ms=10)
    assert (
        recommendation_for(a, b, measured("c", speedup=None, latency_ms=5, verdict="drop")).winner
        is a
    )


def test_likely_comes_with_its_worst_case_and_the_samples_needed():
    text = words(
        recommendation_for(measured(verdict="likely", worst_loss=0.018, samples_needed=4200))
    )
    assert text.startswith("Probably ship")
    assert "1.8 % at worst" in text
    assert "4,200 samples would settle it" in text


def test_a_negative_worst_case_is_no_loss():
    assert "loses nothing at worst" in words(recommendation_for(measured(worst_loss=-0.002)))


@pytest.mark.parametrize(("speedup", "mentioned"), [(3, True), (0.5, False)])
def test_an_unclear_variant_is_mentioned_only_when_faster(speedup, mentioned):
    unclear = measured("a", "int8", speedup=speedup, verdict="unclear", samples_needed=900)
    recommendation = recommendation_for(measured(), unclear)
    assert headline(recommendation) == "Ship onnxruntime/fp32"
    assert ("900 samples would settle it" in words(recommendation)) == mentioned
    assert ("a/int8" in brief(recommendation)) == mentioned


@pytest.mark.parametrize(("runner_up", "tied"), [(1.95, True), (1.5, False)])
def test_overlapping_speedups_cannot_be_told_apart(runner_up, tied):
    recommendation = recommendation_for(measured("a", speedup=2), measured("b", speedup=runner_up))
    assert ("cannot be told apart" in words(recommendation)) == tied


def test_without_labels_speed_is_ranked_but_nothing_is_recommended():
    recommendation = recommendation_for(unlabelled("a"), unlabelled("b", speedup=2))
    assert recommendation.winner is None
    assert headline(recommendation) == "b/fp32 is fastest; its quality is unknown"


def test_without_labels_matching_outputs_still_win():
    matching = unlabelled(verdict="shown", outputs_match=True)
    recommendation = recommendation_for(matching, unlabelled("a", "int8", speedup=2))
    assert recommendation.winner is matching
    for text in (words(recommendation), brief(recommendation)):
        assert "a/int8" in text
        assert "Quality is unknown" in text


def test_a_suspect_reference_leaves_no_winner_and_says_what_to_check():
    recommendation = recommendation_for(measured(codes=["suspect_reference"]))
    assert recommendation.winner is None
    assert recommendation.standing(recommendation.group.rows[0]) == "suspect reference"
    for text in (words(recommendation), brief(recommendation)):
        assert "Nothing is recommended" in text
        assert "Try the usual remedy for suspect_reference" in text


def test_a_reference_a_little_under_its_expected_quality_hedges_the_answer():
    row = measured(codes=["suspect_reference"])
    row["detail"]["reference_is_usable"] = True
    assert words(recommendation_for(row)).startswith(
        "Probably ship onnxruntime/fp32 The measurement"
    )


def test_a_variant_that_loses_a_class_is_passed_over_with_the_classs_name():
    row = measured("a", "int8", speedup=3, verdict="drop", class_names=["good", "defect"])
    row["detail"]["class_losses"] = [{"label": 1, "is_lost": True}]
    recommendation = recommendation_for(measured(), row)
    assert recommendation.standing(row) == "loses a class"
    assert "a/int8 is faster (10.0 ms, 3.00×), but it loses class defect" in words(recommendation)


def test_no_winner_is_said_plainly():
    assert headline(recommendation_for(failed())) == "No variant could be measured"
    assert "No variant is known" in headline(recommendation_for(measured(verdict="drop")))


def test_the_pareto_front_leaves_out_beaten_and_broken_variants():
    fast, best = measured(speedup=3, delta=-0.02), measured(speedup=2)
    beaten = [measured(speedup=1), measured(speedup=3, delta=-0.03)]
    broken = measured(speedup=9, delta=-0.6, codes=["output_mismatch"])
    assert pareto_front([*beaten, broken, best, fast]) == [fast, best]


def test_random_weights_are_never_recommended_even_when_outputs_match():
    matching = {"verdict": "shown", "outputs_match": True}
    broken = random_weights("b", speedup=9, codes=["output_mismatch"])
    recommendation = recommendation_for(
        random_weights(**matching), random_weights("a", speedup=2), broken
    )
    assert recommendation.winner is None
    assert headline(recommendation) == "Speed only: a/fp32 is fastest"
    assert "b/fp32 takes 3.33 ms, 9.00×, but its outputs are wrong" in words(recommendation)
    assert "good for speed only" in brief(recommendation)
    assert headline(recommendation_for(broken)) == "Speed only: every variant has wrong outputs"


def test_a_quantized_source_is_ranked_by_latency():
    text = words(recommendation_for(*quantized_source()))
    assert text.startswith("Ship tvm/int8 It takes 2.75 ms.")
    assert "litert/int8, takes 3.50 ms" in text
