import os
import sys
from pathlib import Path

import pytest

from edgebench.agent import processes
from edgebench.agent.diagnostics import try_sensors
from edgebench.agent.sensors import commands
from edgebench.agent.sensors.commands import PowerCommand, parse_watts
from edgebench.agent.sensors.sampler import Sampler
from support.waiting import wait_until


def is_alive(pid):
    return Path(f"/proc/{pid}/cmdline").exists() and bool(Path(f"/proc/{pid}/cmdline").read_text())


@pytest.mark.parametrize(
    "command",
    [
        "printf 4.5",
        "echo warming up >&2; printf '\\n 4.5 W\\r\\n' | cat",
        "while true; do printf 4.; sleep 0.02; echo 5; done",
        "yes 4.5",
        f"{sys.executable} -Sc 'import time\nwhile True: print(4.5); time.sleep(0.02)'",
    ],
)
def test_a_command_may_exit_or_keep_printing(device, command):
    with Sampler({"power_command": command}) as sampler, sampler.hurrying():
        wait_until(lambda: len(sampler.series("power_w")) >= 3 or sampler.problems)
    assert sampler.problems == []
    assert {watts for _, watts in sampler.series("power_w")} == {4.5}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo 4.5; sleep 0.05; echo no meter >&2; exit 2", "exited with status 2 ('no meter')"),
        ("no-such-meter", "exited with status 127"),
        ("echo refused >&2", "exited after printing 0 lines ('refused')"),
        ("printf '1.5\\n2.5\\n'", "exited after printing 2 lines"),
        ("echo 4500 mW", "other than watts ('4500 mW')"),
        ("printf '\\377\\n'", "other than watts ('�')"),
        ("while printf 4.5; do :; done", "without ending the line"),
        ("echo 4.5; kill -TERM $$", "SIGTERM"),
    ],
)
def test_a_faulty_command_gives_no_power_and_nothing_stands_in(device, command, cause):
    device.chip(0, "ina226", power1_input=10**6)
    found = try_sensors({"power_command": command})
    assert (found["power_source"], found["found"]) == (None, ["CPU load and memory"])
    (problem,) = found["problems"]
    assert cause in problem


@pytest.mark.parametrize("command", ["sleep 60", "echo 4.5; sleep 60", "cat /dev/zero >/dev/null"])
def test_a_command_that_hangs_gives_no_power(device, monkeypatch, command):
    monkeypatch.setattr(commands, "SILENCE_S", 0.1)
    found = try_sensors({"power_command": command})
    assert found["power_source"] is None
    assert "printed no line for 0.1 s" in found["problems"][0]


@pytest.mark.parametrize(
    "command", ["/no/meter-s3cret", "echo s3cret", "echo s3cret >&2", "echo \0s3cret"]
)
def test_nothing_of_a_faulty_command_reaches_a_note_or_a_log(device, capfd, command):
    with Sampler({"power_command": command}) as sampler:
        wait_until(lambda: sampler.problems)
    assert "s3cret" not in f"{sampler.state()} {capfd.readouterr()}"


def test_a_late_fault_takes_back_the_earlier_readings(device):
    device.write("meter", watts=4.5)
    with Sampler({"power_command": f"cat {device.root}/meter/watts"}) as sampler:
        wait_until(lambda: sampler.series("power_w"))
        device.write("meter", watts="timeout")
        with sampler.hurrying():
            wait_until(lambda: sampler.problems)
    assert "power_w" not in sampler.state()["series"]


@pytest.mark.parametrize("line", ["0", "-3", "nan", "inf", "1e999", "4,5", "4 5", "1_0", "null"])
def test_what_is_no_power(line):
    with pytest.raises(commands.ProgramError):
        parse_watts(line)


def test_its_processes_share_our_group_and_all_end_with_the_sampler(device):
    pid_file = device.root / "pid"
    command = f"sh -c 'sleep 60 & echo $! >{pid_file}; wait' | cat"
    with Sampler({"power_command": command}):
        wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
        grandchild = int(pid_file.read_text())
        assert os.getpgid(grandchild) == os.getpgid(0)
        assert processes.status(grandchild).parent != os.getpid()
    wait_until(lambda: not is_alive(grandchild), limit_s=30)


def test_a_costly_command_is_started_less_often(monkeypatch):
    now = 0.0
    monkeypatch.setattr(commands, "monotonic", lambda: now)
    monkeypatch.setattr(commands.Program, "cpu_seconds", lambda self: 0.04)
    command = PowerCommand("echo 4.5")
    wait_until(command.read)

    def runs_by(seconds):
        nonlocal now
        now = seconds
        command.read()
        return round(command.cpu_seconds() / 0.04)

    assert [runs_by(9.9), runs_by(10.1)] == [1, 2]
    command.close()
