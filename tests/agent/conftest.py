import os
import sys

import numpy as np
import pytest

from edgebench.agent import system
from edgebench.agent.sensors import sampler
from edgebench.files import write_json
from support.sensor_files import SensorFiles
from support.studies import PROJECT


@pytest.fixture
def device(tmp_path, monkeypatch):
    """Has no sensors until a test makes them up, and is sampled without regard to the cost."""
    device = SensorFiles(tmp_path / "device")
    monkeypatch.setenv("EDGEBENCH_BOARD_ROOT", str(device.root))
    monkeypatch.setenv("PATH", f"{device.root / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(sampler, "SHORTEST_PAUSE_S", 0.01)
    monkeypatch.setattr(sampler, "LONGEST_PAUSE_S", 0.01)
    monkeypatch.setattr("edgebench.agent.sensors.commands.HURRIED_PAUSE_S", 0)
    return device


@pytest.fixture
def side(tmp_path, monkeypatch, device):
    monkeypatch.setenv("PYTHONPATH", f"{PROJECT / 'scripts'}:{PROJECT / 'tests'}")
    monkeypatch.setattr(system, "busy_cpu_seconds", lambda: 0)  # as on a quiet machine
    np.save(tmp_path / "x.npy", np.zeros((2, 1, 4)))
    description = {"count": 2, "batch": 1, "inputs": {"x": {"shards": ["x.npy"]}}}
    write_json(tmp_path / "samples.json", description)

    def make(name, **plan):
        write_json(tmp_path / name / "plan.json", plan)
        folders = {"artifact": str(tmp_path / name), "inputs": str(tmp_path)}
        return {
            "python": sys.executable,
            "load": {"runtime": "support.fake_runtime", "threads": 1, **folders},
        }

    return make
