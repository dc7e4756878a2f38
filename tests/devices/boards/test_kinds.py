"""The kinds of board: edgebench's own, and one from another package."""

import json
import os
import subprocess
import sys

import pytest

from edgebench.agent import clock_settings
from edgebench.api.driver import Driver, load_driver
from edgebench.devices.boards.registry import BOARDS
from edgebench.devices.bundles import SESSION, device_side_code
from edgebench.engine.environments import SCRIPTS
from edgebench.engine.fingerprints import code_of
from edgebench.errors import Transient
from edgebench.study.config.devices import CLOCK_KEYS
from support.boards import CPUFREQ
from support.sshd import SshBoard
from support.studies import PROJECT


@pytest.mark.parametrize("name", BOARDS.built_in)
def test_a_kind_names_a_driver_that_every_session_has(name):
    ref = BOARDS[name].driver
    driver = ref.load()
    assert isinstance(driver, Driver)
    assert driver is load_driver(ref) is load_driver(name)
    assert driver.name == name
    assert {key for key, _ in driver.settings} <= set(CLOCK_KEYS)
    assert set(code_of([ref])) <= set(device_side_code(SESSION))


def test_the_agent_imports_no_kind():
    assert not [file for file in code_of(["edgebench.agent.session"]) if "boards" in file.parts]


def journal_of(board, *entries):
    asked = {"board": board, "pin_clocks": True, "power_mode": "5W", "accelerator_mhz": None}
    common = {"asked": asked, "facts": {}, "boot": "first"}
    return json.dumps([{"setting": name, "before": before, **common} for name, before in entries])


def test_a_journal_that_names_its_board_by_kind_is_restored(board, folder):
    before = board.as_jetson().state()
    board.write("var/lib/nvpmodel/status", 1)
    board.write(f"{CPUFREQ}/policy0/scaling_governor", "performance")
    entries = [("PowerMode", {"id": 0, "name": "MAXN"}), ("Governor", {"policy0": "schedutil"})]
    (folder / "journal.json").write_text(journal_of("jetson", *entries))
    clock_settings.recover(folder)
    assert board.state() == before


def test_a_journal_of_a_plug_in_that_is_gone_is_kept_and_named(folder):
    (folder / "journal.json").write_text(journal_of("acme:DRIVER", ("NpuClock", 800)))
    with pytest.raises(Transient, match=r"journal\.json lists settings to restore that need acme"):
        clock_settings.recover(folder)
    assert (folder / "journal.json").exists()


# Plug-ins are found once in a process.
USE_ACME = """
import json, sys
from pathlib import Path
from edgebench.devices.boards.registry import with_peaks
from edgebench.devices.connection import connect
from edgebench.study.config.devices import build_device
from edgebench.study.probing import probe_device
from edgebench.study.config.validation import validate

entry = json.loads(sys.argv[1])
validate({"models": {"m": {"source": "m.onnx"}}, "devices": {"rock": entry}})
device = build_device("rock", {"backends": [], "precisions": [], **entry}, {}, [Path()])
facts = probe_device(device)
board = with_peaks(device.board, facts).load()
with connect(device.transport.settings(), facts) as connection:
    peaks = board.peaks(facts, connection.session.clock_limits(board.driver, device.clocks))
    sensors = connection.session.diagnose(None, device.clocks, device.sensors)["sensors"]
print(json.dumps([facts, peaks, sensors]))
"""


def test_another_packages_kind_works_on_a_board_that_lacks_the_package(board, tmp_path):
    board.write("npu/mhz", 800)
    board.write("npu/load", 35)
    site = tmp_path / "site"
    (site / "acme-1.dist-info").mkdir(parents=True)
    (site / "acme_board").symlink_to(PROJECT / "tests/support/acme_board")
    declared = "[edgebench.boards]\nacme = acme_board.spec:BOARD"
    (site / "acme-1.dist-info/entry_points.txt").write_text(declared)
    variables = {"PYTHONPATH": f"{SCRIPTS}:{site}", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    with SshBoard(tmp_path / "ssh", variables={"EDGEBENCH_BOARD_ROOT": board.root}) as remote:
        entry = remote.entry(board="acme", accelerator_mhz=500, peaks={"NPU": {"fp16": 9}})
        command = [sys.executable, "-c", USE_ACME, json.dumps(entry)]
        printed = subprocess.check_output(command, env=os.environ | variables, text=True)
    facts, (peak,), sensors = json.loads(printed.splitlines()[-1])
    assert (facts["board"], facts["accelerator"], facts["accelerator_mhz"]) == ("acme", "NPU", 800)
    assert (peak["placement"], peak["gops"]) == ("NPU", 1024)  # at the clock that was asked for
    assert "NPU load" in sensors["found"]
    assert board.read("npu/mhz") == "800"
