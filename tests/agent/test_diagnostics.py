"""Trying a runtime for `./run doctor`."""

import sys

import pytest

from edgebench.devices.connection import connect
from edgebench.errors import Failed


def test_a_runtime_that_does_not_import_gives_its_cause_and_prints_nothing(tmp_path, capfd):
    (tmp_path / "lacking.py").write_text("raise ImportError('no libnvinfer')")
    (tmp_path / "dying.py").write_text("import os; os.write(2, b'no driver'); os._exit(3)")
    with connect() as host:
        for python, runtime, cause in [
            (sys.executable, "lacking", "^ImportError: no libnvinfer$"),
            (sys.executable, "dying", "status 3: no driver$"),
            (str(tmp_path / "python"), "json", "python does not start: No such file"),
        ]:
            interpreter = {"python": python, "path": [str(tmp_path)]}
            with pytest.raises(Failed, match=cause):
                host.session.try_runtime(interpreter, runtime)
    assert capfd.readouterr().err == ""
