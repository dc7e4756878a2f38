import subprocess

import pytest

from edgebench.engine.process import run_guarded


def test_time_spent_waiting_for_a_lock_does_not_count_towards_the_limit():
    assert run_guarded(["sleep", "0.5"], None, 0.05, is_waiting=lambda: True) == 0
    with pytest.raises(subprocess.TimeoutExpired):
        run_guarded(["sleep", "3600"], None, 0.05, is_waiting=lambda: False)
