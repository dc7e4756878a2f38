"""A device's entry in the config."""

from pathlib import Path

import pytest

from edgebench.errors import ConfigError
from edgebench.study.config.devices import build_device
from edgebench.study.config.validation import validate


def device(name="pi", **entry):
    validate({"models": {"m": {"source": "m.onnx"}}, "devices": {name: entry}})
    return build_device(name, {"backends": [], "precisions": [], **entry}, {}, [Path()])


def test_a_destination_is_all_that_a_board_needs():
    command = device(ssh="me@pi").transport.command([], ["-c", "a 'b'"])
    assert command[:3] == ["ssh", "-o", "BatchMode=yes"]
    assert command[-3:] == ["--", "me@pi", """exec python3 -c 'a '"'"'b'"'"''"""]
    assert not {"-p", "-i"}.intersection(command), "~/.ssh/config decides"
    assert "HostKey" not in " ".join(command)


@pytest.mark.parametrize(
    "options",
    [
        {"ProxyJump": "gate", "Compression": True},
        ["ProxyJump=gate", "Compression=yes"],
        ["-o", "ProxyJump=gate", "-o Compression=yes"],
    ],
)
def test_each_form_of_ssh_options(options):
    arguments = device(ssh="pi", ssh_options=options).transport.options
    assert arguments == ["-o", "ProxyJump=gate", "-o", "Compression=yes"]


def test_the_value_of_a_flag_is_no_keyword():
    arguments = device(ssh="pi", ssh_options=["-C", "A=b", "-J", "gate"]).transport.options
    assert arguments == ["-C", "-o", "A=b", "-J", "gate"]


def test_home_is_expanded_where_ssh_and_the_boards_shell_would_not(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    ssh = device(ssh="pi", python="$HOME/py", ssh_options=["-F", "~/cfg", "-l", "~"]).transport
    assert (ssh.python, ssh.options) == ("~/py", ["-F", "/home/me/cfg", "-l", "~"])


@pytest.mark.parametrize(
    ("given", "cpus"), [(3, [3]), ("0, 4-6", [0, 4, 5, 6]), ([5, 4], [4, 5]), ("2-2", [2])]
)
def test_cpus(given, cpus):
    assert device(cpus=given).cpus == cpus


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "local", "ssh": "pi"}, "`local` is this machine"),
        ({"workdir": "/data"}, "pi.workdir: this is for a board; add `ssh"),
        ({"ssh": "pi", "workdir": "/a:b"}, "a path with a colon"),
        ({"ssh": "-oProxyCommand=x"}, "is not a destination"),
        ({"ssh": "me@pi:2222"}, "write `ssh: me@pi` and `port: 2222`"),
        ({"ssh": "pi", "identity": "no-key"}, "pi.identity: there is no file"),
        ({"ssh": "pi", "ssh_options": ["-J"]}, "-J needs a value"),
        ({"ssh": "pi", "ssh_options": {"StrictHostKeyChecking": False}}, "switches off the check"),
        ({"ssh": "pi", "ssh_options": ["-ostricthostkeychecking off"]}, "switches off the check"),
        ({"ssh": "pi", "ssh_options": ["UserKnownHostsFile=/dev/null"]}, "switches off the check"),
        ({"ssh": "pi", "power_mode": 2}, "needs `board: jetson`"),
        ({"board": "jetson", "accelerator_mhz": 500}, "needs `board: ti`"),
        ({"board": "jetsen"}, "did you mean 'jetson'"),
        ({"profile_command": "perf 'stat"}, "pi.profile_command: .* no closing quotation"),
        ({"profile_command": " "}, "pi.profile_command: it names no program"),
        ({"cpus": "7-4"}, "7-4 runs backwards"),
        ({"cpus": "big"}, "is not a list of CPU numbers"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_cause(entry, message):
    with pytest.raises(ConfigError, match=message):
        device(**entry)


@pytest.mark.parametrize("given", ["'my perf' 'a; $b'", ["my perf", "a; $b"]])
def test_a_profile_command_becomes_words(given):
    assert device(profile_command=given).profile_command == ["my perf", "a; $b"]
