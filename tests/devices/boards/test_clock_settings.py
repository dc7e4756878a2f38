import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from edgebench.agent import clock_settings
from edgebench.agent.probe import probe
from edgebench.errors import Failed, Transient
from support.boards import CPUFREQ
from support.waiting import wait_until

PINNED = {"board": "linux", "pin_clocks": True}
JETSON = {"board": "jetson", "pin_clocks": True, "power_mode": "5W"}
TI = {"board": "ti", "pin_clocks": True, "accelerator_mhz": 500}
GOVERNOR = f"{CPUFREQ}/policy0/scaling_governor"
MODE = "var/lib/nvpmodel/status"


def is_pending(folder):
    return (folder / "journal.json").exists()


def read_back(settings, folder):
    with clock_settings.applied(settings, folder, []) as found:
        return found


def refusal(board, settings, folder, words):
    """The error of settings that never reach a measurement, and leave the board as it was."""
    before = board.state()
    with (
        pytest.raises(Failed, match=words) as caught,
        clock_settings.applied(settings, folder, []),
    ):
        pytest.fail("it would have measured")
    assert board.state() == before
    assert not is_pending(folder)
    return caught.value


def test_nothing_asked_starts_nothing(board, folder, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    nothing = {"pin_clocks": False, "power_mode": None, "accelerator_mhz": None}
    for kind in ("linux", "jetson", "ti"):
        assert read_back({"board": kind, **nothing}, folder) == {}
    clock_settings.recover(folder)
    assert list(folder.iterdir()) == []


def test_each_cluster_gets_its_own_governor_back_after_an_exception(board, folder):
    before = board.state()
    with pytest.raises(ZeroDivisionError), clock_settings.applied(PINNED, folder, []) as found:
        assert found == {"governor": "performance"}
        assert board.read(f"{CPUFREQ}/policy4/scaling_governor") == "performance"
        assert is_pending(folder)
        raise ZeroDivisionError
    assert board.state() == before
    assert not is_pending(folder)


def test_a_jetson_is_locked_at_its_modes_limits_and_can_be_again(board, folder):
    before = board.as_jetson().state()
    for _ in range(2):
        with clock_settings.applied(JETSON, folder, []) as found:
            assert board.read("gpu/min_freq") == "640000000"
        assert board.state() == before
    assert found == {
        "power_mode": "5W",
        "governor": "performance",
        "jetson_clocks": True,
        "gpu_mhz": 640,
        "ddr_mts": 3200,
    }


@pytest.mark.parametrize("mode", [0, "0", "maxn"])
def test_the_mode_in_force_is_read_back_without_sudo(board, folder, mode):
    board.as_jetson()
    assert read_back({"board": "jetson", "power_mode": mode}, folder) == {"power_mode": "MAXN"}
    assert board.sudo_calls() == []


def test_clocks_that_the_owner_locked_are_locked_again_after_a_change_of_mode(board, folder):
    board.as_jetson()
    subprocess.run([board.root / "usr/bin/jetson_clocks"], env={"AS_ROOT": "1"}, check=True)
    before = board.state()
    with clock_settings.applied({"board": "jetson", "power_mode": 1}, folder, []):
        assert board.read("gpu/min_freq") == "76800000"
    assert board.state() == before


def test_every_c7x_is_set_by_root_without_sudo(board, folder):
    before = board.as_ti("J722S", "ti,j722s", c7x=["211-0", "271-0"]).state()
    board.log_in(uid=0)
    (board.root / "usr/bin/sudo").unlink()
    resting = probe("ti", folder)
    with clock_settings.applied(TI, folder, []) as found:
        assert found == {"governor": "performance", "accelerator_mhz": 500, "ddr_mts": 3733}
        assert board.read("clocks/211-0") == board.read("clocks/271-0") == "500000000"
        assert probe("ti", folder) == resting
    assert board.state() == before


def test_pinning_leaves_the_c7x_alone(board, folder):
    board.as_ti()
    assert read_back({"board": "ti", "pin_clocks": True}, folder) == {"governor": "performance"}
    assert not any("k3conf" in call for call in board.sudo_calls())


@pytest.mark.parametrize("settings", [PINNED, JETSON, TI], ids=lambda each: each["board"])
def test_a_refusal_by_sudo_gives_a_line_that_is_enough(board, folder, settings):
    before = board.as_jetson().as_ti().state()
    board.allow()
    error = refusal(board, settings, folder, "a password is required")
    assert isinstance(error, Transient)
    (problem,) = clock_settings.problems(settings)
    assert problem.partition("visudo")[2] == str(error).partition("visudo")[2] + "."
    board.follow(problem)
    assert clock_settings.problems(settings) == []
    assert read_back(settings, folder)["governor"] == "performance"
    assert board.state() == before


@pytest.mark.parametrize(
    ("settings", "rules"),
    [
        (JETSON, ["*/nvpmodel -m 1"]),
        (JETSON, ["*/nvpmodel *", "*/tee *", '*/jetson_clocks ""', "*/jetson_clocks --s*"]),
        (TI, ["*/tee *", "*/k3conf dump *", "*/k3conf set clock 211 0 500000000"]),
    ],
)
def test_nothing_is_changed_that_sudo_would_not_let_be_restored(board, folder, settings, rules):
    board.as_jetson().as_ti().allow(*rules)
    refusal(board, settings, folder, "a password is required")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({**JETSON, "power_mode": "6W"}, "no power mode 6W: choose one of MAXN .0., 5W .1."),
        ({**JETSON, "power_mode": "MODE_7W"}, "needs a reboot.*nvpmodel -m 2"),
        (TI, "`board: ti` knows the .*AM62Ax.* says nvidia,jetson-nano"),
    ],
)
def test_what_the_board_cannot_do_is_known_before_any_change(board, folder, settings, words):
    board.as_jetson()
    error = refusal(board, settings, folder, words)
    assert not isinstance(error, Transient)
    assert board.sudo_calls() == []
    assert clock_settings.problems(settings) == [f"{error}."]


def test_all_that_is_missing_is_told_at_once(board, folder):
    board.as_jetson()
    shutil.rmtree(board.root / CPUFREQ)
    (board.root / "usr/bin/jetson_clocks").unlink()
    (board.root / "usr/bin/sudo").unlink()
    problems = clock_settings.problems(JETSON)
    starts = ["`pin_clocks` needs cpufreq", "jetson_clocks is not in", "sudo is not in"]
    assert all(map(str.startswith, problems, starts)) and len(problems) == 3


def test_a_question_about_rebooting_is_never_answered(board, folder):
    board.as_jetson()
    refusal(board, {**JETSON, "power_mode": 3}, folder, "MODE_10W needs a reboot")
    assert not (board.root / "rebooted").exists()


@pytest.mark.parametrize(
    ("settings", "program", "script", "words"),
    [
        (PINNED, "tee", "case $1 in */policy4/*) exit 0 ;; esac", "reads ondemand and performance"),
        (JETSON, "nvpmodel", '[ "$2" != 1 ] || exit 0', "reads MAXN, not 5W"),
        (JETSON, "nvpmodel", '[ "$2" != 1 ] || echo NVPM ERROR: no', "could not switch to 5W"),
        (JETSON, "jetson_clocks", '[ -n "$1" ] || exit 0', "cpu0, GPU still scale"),
        (JETSON, "jetson_clocks", '[ "$1" != --store ] || exit 0', "stored nothing"),
        (TI, "k3conf", '[ "$1" != set ] || exit 0', "reads 850 MHz, not 500"),
        ({**TI, "accelerator_mhz": 777}, "k3conf", "", "255: Invalid clock arguments$"),
    ],
)
def test_a_setting_that_does_not_take_is_an_error(board, folder, settings, program, script, words):
    board.as_jetson().as_ti().fault(program, script)
    refusal(board, settings, folder, words)


def test_a_setting_that_does_not_last_is_an_error(board, folder):
    with pytest.raises(Failed, match="did not last") as caught:  # noqa: SIM117
        with clock_settings.applied(PINNED, folder, []):
            board.write(GOVERNOR, "ondemand")
    assert isinstance(caught.value, Transient)
    assert board.read(GOVERNOR) == "schedutil"


def test_nothing_is_changed_that_cannot_be_noted(board, folder):
    (folder / "journal.draft").symlink_to("/dev/full")
    error = refusal(board, PINNED, folder, "cannot note the settings.*No space left")
    assert isinstance(error, Transient)


def test_a_failed_restore_is_loud_spares_the_rest_and_is_tried_again(board, folder):
    before = board.as_ti().state()
    with pytest.raises(Failed, match=r"NOT RESTORED.*reads \[500000000\]") as caught:  # noqa: SIM117
        with clock_settings.applied(TI, folder, []):
            board.fault("k3conf", '[ "$1" != set ] || exit 0')
    assert isinstance(caught.value, Transient)
    assert board.read(GOVERNOR) == "schedutil"
    with pytest.raises(Failed, match="NOT RESTORED"):
        read_back(PINNED, folder)
    board.fault("k3conf", "")
    clock_settings.recover(folder)
    assert board.state() == before
    assert not is_pending(folder)


def test_a_damaged_journal_is_kept_and_named(folder):
    (folder / "journal.json").write_text('[{"setting": "Gov')
    with pytest.raises(Failed, match=r"journal\.json.* is damaged"):
        clock_settings.recover(folder)
    assert is_pending(folder)


SESSION = """
import fcntl, json, pathlib, sys
from edgebench.agent.clock_settings import applied
folder = pathlib.Path(sys.argv[2])
lock = (folder / "lock").open("w")
fcntl.flock(lock, fcntl.LOCK_EX)
with applied(json.loads(sys.argv[1]), folder, [lock.fileno()]):
    print("measuring", flush=True)
    sys.stdin.read()
"""


@contextmanager
def session(settings, folder):
    command = [sys.executable, "-c", SESSION, json.dumps(settings), folder]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        yield process


def watchdog_of(process):
    """Its id, once it holds the settings."""
    assert process.stdout.readline() == b"measuring\n"
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process.pid}\n" in status.read_text():
                return int(status.parent.name)
    raise AssertionError("there is no watchdog")


def wait_for_lock(folder):
    with (folder / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL])
def test_after_a_signal_all_is_restored_before_the_lock_is_free(board, folder, number):
    before = board.as_jetson().state()
    with session(JETSON, folder) as process:
        watchdog = watchdog_of(process)
        assert board.state() != before
        if number != signal.SIGKILL:
            os.kill(watchdog, number)  # as at a shutdown
        os.killpg(process.pid, number)
        wait_for_lock(folder)
        assert board.state() == before
    assert not is_pending(folder)


def test_a_connection_that_ends_in_the_middle_of_a_change(board, folder):
    before = board.as_jetson().state()
    board.fault(
        "jetson_clocks",
        '[ -n "$1" ] || until [ -e "$root/go" ]; do touch "$root/waiting"; sleep 0.01; done',
    )
    with session(JETSON, folder) as process:
        wait_until((board.root / "waiting").exists)
        os.killpg(process.pid, signal.SIGKILL)
    board.write("go", "")
    wait_for_lock(folder)
    assert board.state() == before


def test_the_session_restores_if_the_watchdog_is_killed(board, folder):
    before = board.state()
    with session(PINNED, folder) as process:
        os.kill(watchdog_of(process), signal.SIGKILL)
        process.communicate()
    assert process.returncode == 0
    assert board.state() == before


def kill_everything(settings, folder):
    with session(settings, folder) as process:
        os.kill(watchdog_of(process), signal.SIGKILL)
        os.killpg(process.pid, signal.SIGKILL)
    wait_for_lock(folder)
    assert is_pending(folder)


def test_the_next_session_restores_if_both_are_killed(board, folder):
    before = board.as_jetson().state()
    kill_everything(JETSON, folder)
    assert read_back(PINNED, folder) == {"governor": "performance"}
    assert board.state() == before


@pytest.mark.parametrize(
    ("mode_at_boot", "restored", "name"), [("1", "0", "MAXN"), ("3", "3", "MODE_10W")]
)
def test_after_a_power_cut_only_our_own_mode_is_undone(board, folder, mode_at_boot, restored, name):
    board.as_jetson()
    kill_everything(JETSON, folder)
    board.write("proc/sys/kernel/random/boot_id", "second")
    board.write(GOVERNOR, "ondemand")
    board.write(MODE, mode_at_boot)
    assert probe("jetson", folder)["power_mode"] == name
    calls = len(board.sudo_calls())
    clock_settings.recover(folder)
    assert (board.read(MODE), board.read(GOVERNOR)) == (restored, "ondemand")
    assert all("nvpmodel" in call for call in board.sudo_calls()[calls:])
    assert not is_pending(folder)


def test_a_thor_is_pinned_and_an_unknown_format_is_found_beforehand(board, folder):
    board.as_jetson()
    board.fault("jetson_clocks", "gpu_name=gpu-gpc-0")
    assert read_back(JETSON, folder)["gpu_mhz"] == 640
    assert clock_settings.problems(JETSON) == []
    board.fault("jetson_clocks", "gpu_name=graphics")
    assert "`jetson_clocks --show` is in an unknown format" in clock_settings.problems(JETSON)[0]
