import pytest


def slow_for(cases, *slow):
    """Parameters, of which those that are or end in one of `slow` are marked so."""
    rows = (each if isinstance(each, tuple) else (each,) for each in cases)
    return [pytest.param(*row, marks=pytest.mark.slow if row[-1] in slow else ()) for row in rows]
