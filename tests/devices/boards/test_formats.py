"""The vendors' output, from real boards where there is a sample."""

import csv

import pytest

from edgebench.agent import sudoers
from edgebench.devices.boards.jetson import settings as jetson
from edgebench.devices.boards.jetson.driver import parse_release
from edgebench.devices.boards.ti import driver
from edgebench.errors import Failed
from support.boards import NVPMODEL_CONF


def mode_fields(text):
    mode = jetson.parse_mode(text)
    return {"mode_name": mode.name, "mode_id": mode.id}


def clock_fields(text):
    clocks = jetson.parse_clocks(text)
    return {
        "gpu_current_hz": clocks["GPU"].current_hz,
        "gpu_max_hz": clocks["GPU"].max_hz,
        "dla0_core_hz": clocks["DLA0_CORE"].current_hz if "DLA0_CORE" in clocks else None,
        "online_cpus": sum(name.startswith("cpu") for name in clocks),
        "locked": "false" if jetson.unlocked(clocks) else "true",
    }


def k3conf_fields(text):
    (row,) = driver.parse_table(text)
    status = row["Device Status"]
    return {"soc": driver.parse_soc(text), "device_id": row["Device ID"], "device_status": status}


def test_real_output_gives_the_expected_values(shared_data):
    readers = {"nvpmodel": mode_fields, "jetson_clocks": clock_fields, "k3conf": k3conf_fields}
    logs = shared_data / "vendor-logs"
    with (logs / "EXPECTED.tsv").open() as table:
        rows = [row for row in csv.reader(table, delimiter="\t") if row[0].split("-")[0] in readers]
    assert len(rows) >= 15
    for file, field, value in rows:
        tool = file.split("-")[0]
        # The mode is taken from nvpmodel, which also gives its id.
        if (tool, field) != ("jetson_clocks", "mode_name"):
            assert str(readers[tool]((logs / file).read_text())[field]) == value, (file, field)


def test_cpu_clocks_are_in_kilohertz_and_offline_cores_do_not_count():
    clocks = jetson.parse_clocks(
        "cpu0: Online=1 Governor=schedutil MinFreq=918000 MaxFreq=918000 CurrentFreq=918000 \n"
        "cpu2: Online=0 Governor=schedutil MinFreq=102000 MaxFreq=918000 CurrentFreq=918000 \n"
        "GPU MinFreq=76800000 MaxFreq=614400000 CurrentFreq=76800000\n"
    )
    assert clocks["cpu0"].max_hz == 918_000_000
    assert jetson.unlocked(clocks) == ["GPU"]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("# R32 (release), REVISION: 4.3, GCID: 21589087, BOARD: t210ref, EABI: aarch64", "32.4.3"),
        ("# R36 (release), REVISION: 4.3, GCID: 38968081\n# KERNEL_VARIANT: oot", "36.4.3"),
    ],
)
def test_the_l4t_release(text, version):
    assert parse_release(text) == version


def test_modes_are_read_with_their_masks_and_without_comments():
    modes = jetson.parse_modes(NVPMODEL_CONF)
    assert list(modes) == [(0, "MAXN"), (1, "5W"), (2, "MODE_7W"), (3, "MODE_10W")]
    assert modes[2, "MODE_7W"] == ["TPC_PG_MASK 252"]


CLOCK_TABLE = """\
|---------------------------------------------------------------------------------------|
| Device ID | Clock ID | Clock Name                    | Status          | Clock Frequency |
|---------------------------------------------------------------------------------------|
|   211     |     0    | DEV_C7X256V0_CLK_C7XV_CLK     | CLK_STATE_READY | 850000000       |
|   211     |     7    | DEV_C7X256V0_CLK_PLL_CTRL_CLK | CLK_STATE_READY | 0               |
|---------------------------------------------------------------------------------------|
"""


def test_a_clock_is_found_by_both_ids_and_zero_is_no_rate():
    assert driver.parse_clock_hz(CLOCK_TABLE, (211, 0)) == 850_000_000
    with pytest.raises(Failed, match="0 Hz for DEV_C7X256V0_CLK_PLL_CTRL_CLK"):
        driver.parse_clock_hz(CLOCK_TABLE, (211, 7))


@pytest.mark.parametrize(
    ("parse", "near_miss"),
    [
        (parse_release, "# R36 (release)"),
        (jetson.parse_mode, "NVPM WARN: power mode is not set!\n0"),
        (jetson.parse_mode, "NV Power Mode: MAXN\n"),
        (jetson.parse_modes, "# < POWER_MODEL ID=0 NAME=MAXN >"),
        (jetson.parse_clocks, "cpu0: MinFreq=1 MaxFreq=1 CurrentFreq=1\nGPU MinFreq= MaxFreq="),
        (driver.parse_soc, "| K3CONF | (version 0.3) |"),
        (lambda text: driver.parse_clock_hz(text, (21, 0)), CLOCK_TABLE),
        (
            lambda text: driver.parse_clock_hz(text, (211, 0)),
            CLOCK_TABLE.replace("Frequency", "MHz"),
        ),
        (
            lambda text: driver.parse_clock_hz(text, (211, 0)),
            CLOCK_TABLE.replace("000000 ", " MHz"),
        ),
    ],
)
def test_an_unknown_format_is_an_error(parse, near_miss):
    for text in ("", near_miss):
        with pytest.raises(Failed, match="unknown format"):
            parse(text)


@pytest.mark.parametrize(
    ("entries", "command", "allowed"),
    [
        (["(ALL : ALL) ALL"], "/opt/nvpmodel -m 1", False),
        (["(ALL : ALL) ALL", "(ALL) NOPASSWD: ALL"], "/opt/nvpmodel -m 1", True),
        (["(ALL) NOPASSWD: ALL", "(ALL : ALL) ALL"], "/opt/nvpmodel -m 1", False),
        (["(www) NOPASSWD: ALL"], "/opt/nvpmodel -m 1", False),
        (["(root) NOPASSWD: ALL, !/opt/nvpmodel"], "/opt/nvpmodel -m 1", False),
        (["(root) SETENV: NOPASSWD: /opt/a, /opt/nvpmodel"], "/opt/nvpmodel -m 1", True),
        (["(root) NOPASSWD: /opt/a, PASSWD: /opt/nvpmodel"], "/opt/nvpmodel -m 1", False),
        (["(root) NOPASSWD: /opt/"], "/opt/nvpmodel -m 1", True),
        (["(root) NOPASSWD: /opt/nvpmodel -m\n        [0-9]"], "/opt/nvpmodel -m 1", True),
        (["(root) NOPASSWD: /opt/nvpmodel -m [0-9]"], "/opt/nvpmodel -m 10", False),
        ([r"(root) NOPASSWD: /opt/clocks \"\""], "/opt/clocks", True),
        (['(root) NOPASSWD: /opt/clocks ""'], "/opt/clocks --show", False),
    ],
)
def test_sudos_listing(entries, command, allowed):
    listing = "\n    ".join(["User me may run the following commands on pi:", *entries])
    assert sudoers.allows(listing, command.split()) == allowed
