"""Published values, and seeded simulations of each interval's coverage."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from edgebench.analysis.intervals import paired_difference, proportion
from edgebench.analysis.verdict import PairedCounts, samples_to_settle, verdict

TRIALS = 2000


def coverage(intervals, truth):
    return np.mean([interval.low <= truth <= interval.high for interval in intervals])


@pytest.mark.parametrize(("samples", "rate"), [(20, 0.8), (200, 0.5), (1000, 0.95)])
def test_the_interval_of_a_proportion_covers(samples, rate):
    successes = np.random.default_rng(0).binomial(samples, rate, TRIALS)
    interval = cache(lambda count: proportion(int(count), samples))
    assert 0.93 <= coverage(map(interval, successes), rate) <= 0.975


@pytest.mark.parametrize("counts", [(0, 1), (1, 1), (0, 20), (16, 20), (20, 20), (797, 1000)])
def test_the_interval_of_a_proportion_is_scipys(counts):
    expected = stats.binomtest(*counts).proportion_ci(method="wilson")
    assert proportion(*counts)[1:] == pytest.approx(tuple(expected), abs=1e-12)


def paired_trials(samples, gain, loss):
    counts = np.random.default_rng(0).multinomial(samples, [gain, loss, 1 - gain - loss], TRIALS)
    return [PairedCounts(int(gained), int(lost), samples) for gained, lost, _ in counts]


@pytest.mark.parametrize(
    ("samples", "gain", "loss", "at_most"),
    [(20, 0, 0.03, 1), (200, 0.02, 0.05, 0.97), (1000, 0.015, 0.02, 0.97), (50, 0.2, 0.3, 0.97)],
)
def test_the_paired_interval_covers(samples, gain, loss, at_most):
    intervals = map(cache(PairedCounts.difference), paired_trials(samples, gain, loss))
    assert 0.935 <= coverage(intervals, gain - loss) <= at_most


@pytest.mark.parametrize(("samples", "loss"), [(20, 0.03), (1000, 0.0101), (5000, 0.0101)])
def test_a_loss_past_the_allowed_one_is_seldom_shown_to_be_within_it(samples, loss):
    verdicts = map(
        cache(lambda counts: verdict(counts, 0.01)), paired_trials(samples, 0.005, 0.005 + loss)
    )
    assert np.mean([each == "shown" for each in verdicts]) <= 0.06


def test_with_no_differing_answers_the_paired_interval_has_tangos_closed_form():
    bound = 1.959964**2 / (20 + 1.959964**2)
    assert paired_difference(0, 0, 20) == pytest.approx((0, -bound, bound))


def test_the_paired_interval_holds_at_the_extremes():
    assert paired_difference(0, 10, 10)[:2] == (-1, -1)
    assert paired_difference(10, 0, 10).low == pytest.approx(-paired_difference(0, 10, 10).high)
    assert 0 < paired_difference(10, 0, 10).low < 1


@pytest.mark.parametrize(
    ("gained", "lost", "samples", "expected"),
    [
        (40, 45, 5000, "shown"),
        (3, 4, 200, "likely"),
        (3, 4, 199, "unclear"),
        (0, 0, 20, "unclear"),
        (10, 25, 1000, "unclear"),
        (10, 60, 1000, "drop"),
    ],
)
def test_verdicts(gained, lost, samples, expected):
    assert verdict(PairedCounts(gained, lost, samples), 0.01) == expected


def test_the_samples_that_would_settle_it_are_the_fewest_that_do():
    counts = PairedCounts(3, 4, 200)
    needed = samples_to_settle(counts, 0.01)
    assert [verdict(counts.projected_to(n), 0.01) for n in (needed - 1, needed)] == [
        "likely",
        "shown",
    ]
    assert samples_to_settle(PairedCounts(0, 2, 200), 0.01) is None, "exactly at the limit"


def test_a_lucky_gain_does_not_promise_a_quick_answer():
    lucky, even = PairedCounts(2, 0, 20), PairedCounts(1, 1, 20)
    assert samples_to_settle(lucky, 0.01) == samples_to_settle(even, 0.01) > 2000
