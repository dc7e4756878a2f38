from functools import cache

import pytest

from support import networks, onnx_cases


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as the rule has


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    """A folder with the simplified and calibrated network that a function builds."""

    @cache
    def stage(build):
        root = tmp_path_factory.mktemp("errors")
        file = networks.save(build(), root / "net.onnx")
        shapes = {"ids": [2, 6]} if build.__name__ == "text_net" else {}
        onnx_cases.run_shared_stages(file, root / "net", shapes=shapes)
        return root / "net"

    return stage
