"""One study of ResNet-18 on the user's device, with that device's backends and precisions."""

import json
import os
import subprocess

import pytest

from edgebench.errors import ConfigError
from edgebench.study.config.validation import validate
from edgebench.study.config.yaml_file import read_config
from support.studies import PROJECT

KEPT_KEYS = ("backends", "precisions", "devices", "exclude", "timeouts", "timing")
OWN_KEYS = {
    "datasets": {"photos": {"example": "photos"}},
    "models": {"resnet18": {"source": "hf://timm/resnet18.a1_in1k", "dataset": "photos"}},
}
# tests/conftest.py points these nowhere, and then a board that is the host could pin no clocks.
BLINDED_VARIABLES = ("XDG_STATE_HOME", "SLURM_CONF")


def refuse(message):
    pytest.exit(message, pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def device_name(pytestconfig):
    return pytestconfig.getoption("device") or refuse("name a device with --device")


@pytest.fixture(scope="session")
def folder(pytestconfig, device_name):
    """It stays, so that a second try builds only what is missing, and the report can be read."""
    return pytestconfig.invocation_params.dir / "results/_acceptance" / device_name


@pytest.fixture(scope="session")
def config(pytestconfig, device_name):
    file = pytestconfig.invocation_params.dir / pytestconfig.getoption("study")
    if not file.is_file():
        refuse(f"there is no config {file}; name one with --study=FILE")
    try:
        given = {key: value for key, value in read_config(file).items() if key in KEPT_KEYS}
        validate(given | OWN_KEYS)
    except ConfigError as error:
        refuse(str(error))
    devices = given.get("devices", {"local": None})
    if device_name not in devices:
        refuse(f"{file} has no device {device_name!r}, only {', '.join(devices)}")
    exclude = [
        each
        for each in given.get("exclude", [])
        if "model" not in each and each.get("device", device_name) == device_name
    ]
    return given | OWN_KEYS | {"devices": {device_name: devices[device_name]}, "exclude": exclude}


@pytest.fixture(scope="session")
def run(pytestconfig, config, folder):
    """`./run` on the acceptance study. The user's relative paths start where pytest did."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.json").write_text(json.dumps(config))
    variables = {name: each for name, each in os.environ.items() if name not in BLINDED_VARIABLES}

    def run_with(*arguments):
        command = [PROJECT / "run", *arguments, "-d", folder, "--configfile", folder / "study.json"]
        started_in = pytestconfig.invocation_params.dir
        return subprocess.run(command, cwd=started_in, env=variables, check=False).returncode

    return run_with


@pytest.fixture(scope="session")
def rows(run, folder):
    """Measured anew: an earlier try's rows would pass for a board that is switched off."""
    anew = ("--forcerun", "run_test_set", "time", "--config", "retry=failed")
    assert run("results/summary.pdf", *anew) == 0, "./run failed; its output says why"
    found = json.loads((folder / "results/_work/summary.json").read_text(encoding="utf-8"))["rows"]
    return {f"{row['backend']}/{row['precision']}": row for row in found}


@pytest.fixture
def for_each(rows, subtests):
    """Applies a check to every measured variant, so that each passes, fails or skips by itself."""
    measured = {name: row for name, row in rows.items() if row["status"] == "ok"}
    assert measured, "no variant was measured"

    def apply(check):
        skipped = []
        for name, row in measured.items():
            with subtests.test(name):
                try:
                    check(row, row["detail"])
                except pytest.skip.Exception as reason:
                    skipped.append(str(reason))
                    raise
        if len(skipped) == len(measured):  # or the test as a whole would count as passed
            pytest.skip("; ".join(dict.fromkeys(skipped)))

    return apply
