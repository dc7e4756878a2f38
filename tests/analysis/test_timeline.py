import pytest

from edgebench.analysis.timeline import MOST_POINTS, timeline


def timing(blocks, **series):
    side = {"blocks_s": list(blocks), "blocks_ms": list(blocks.values())}
    return {"rounds": [{"variant": side}], "state": {"series": series}, "application": {}}


def test_latency_and_readings_share_one_axis_with_gaps_where_nothing_was_measured():
    blocks = {(0.3, 0.4): [4, 5, 60], (0.41, 0.45): [7], (1.3, 1.6): [9]}
    slow_meter = [[0.1, 2], [0.7, 4], [1.3, 6]]
    interrupted = [[0.1, 900], [0.2, 900], [0.3, 900], [1.6, 600]]
    assert timeline(timing(blocks, power_w=slow_meter, cpu_mhz=interrupted, busy_cpu=[[0, 1]])) == {
        "seconds": [0.125, 0.375, 0.625, 0.875, 1.125, 1.375, 1.625],
        "latency_ms": [None, 6, None, None, None, 9, 9],
        "power_w": [3, 4, 5, 6, 6, 6, None],
        "cpu_mhz": [900, 900, None, None, None, None, 600],
    }


@pytest.mark.parametrize("seconds", [75, 100, 3000])
def test_a_long_run_is_thinned_from_end_to_end(seconds):
    readings = [[tenth / 10, tenth / 10] for tenth in range(seconds * 10 + 1)]
    thinned = timeline(timing({(0, 1): [5]}, temperature_c=readings))
    assert {len(values) for values in thinned.values()} == {MOST_POINTS}
    assert thinned["temperature_c"] == pytest.approx(thinned["seconds"], abs=0.2)
