"""Runs the script in a deployment's folder, as someone would who lacks edgebench."""

import json
import subprocess

from edgebench.agent.probe import probe
from edgebench.devices import wheels
from edgebench.devices.application import ENVIRONMENT, PILLOW
from edgebench.engine import environments


def run_deployed(folder, *arguments, status=0):
    """In the runtime's own environment. Returns the lines of JSON, or else the complaint."""
    environment = json.loads((folder / "artifact/manifest.json").read_text())["environment"]
    pillow = wheels.fetch([PILLOW], ENVIRONMENT, wheels.Platform.of(probe())).folder
    command = [environments.python(environment), "-B", folder / "run.py", *arguments]
    run = subprocess.run(
        command, cwd="/", env={"PYTHONPATH": pillow}, capture_output=True, text=True
    )
    assert run.returncode == status, run.stderr
    return run.stderr if status else list(map(json.loads, run.stdout.splitlines()))
