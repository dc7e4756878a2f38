"""Running out of memory is told as such, whatever a toolchain raises."""

import pytest

from edgebench.engine.child import as_failure
from edgebench.errors import Failed, Transient, Unsupported


def blamed_on_the_model(cause):
    error = Unsupported("the converter cannot do this")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        Failed("the graph is not valid: Exception during initialization: std::bad_alloc"),
        RuntimeError("Failed to allocate memory for requested buffer of size 4096"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        ImportError("libtvm.so: failed to map segment from shared object"),
        blamed_on_the_model(MemoryError()),
    ],
)
def test_it_is_transient(error):
    assert repr(as_failure(error)) == repr(Transient("it ran out of memory"))


def test_another_fault_stays_what_it_is():
    error = blamed_on_the_model(ValueError("the memory layout is not known"))
    assert as_failure(error) is error
