import time


def wait_until(condition, limit_s=600):
    """The limit only ends a test that would hang; it asserts nothing about speed."""
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
