"""A real sshd on a loopback port, with keys and a config of its own, as a board."""

import getpass
import os
import platform
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from edgebench.agent.store import ROOT
from edgebench.study.config.devices import build_device
from support.waiting import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def new_key(file):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file], check=True)
    return file


class SshBoard:
    """Use it in `with`. Each has a lock folder of its own, and so is a machine of its own.

    `variables` are set for every login. `launcher` goes before sshd's command.
    """

    def __init__(self, folder, python=sys.executable, variables=None, launcher=()):
        self._sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not (self._sshd and shutil.which("ssh")):
            pytest.skip("sshd is not installed (openssh-server)")
        self.folder, self.python, self._launcher = folder, python, launcher
        self.home, self.workdir = folder / "home", folder / "work dir"
        self.home.mkdir(parents=True)
        self.port, self.process = free_port(), None
        self.key = new_key(folder / "key")
        host_key = Path(f"{new_key(folder / 'host_key')}.pub").read_text()
        (folder / "known_hosts").write_text(f"board {host_key}")
        # Its own home keeps the user's login scripts out, and shows what is written there.
        variables = {"EDGEBENCH_LOCK_DIR": folder, "HOME": self.home, **(variables or {})}
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": f'"{folder}/host_key"',
            "AuthorizedKeysFile": f'"{self.key}.pub"',
            "AuthenticationMethods": "publickey",
            "PidFile": "none",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in variables.items()),
        }
        (folder / "sshd_config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # as its service would
        log = self.folder / "sshd.log"
        command = [self._sshd, "-D", "-f", self.folder / "sshd_config", "-E", log]
        self.process = subprocess.Popen([*self._launcher, *command])
        wait_until(lambda: self._listens() or self.process.poll() is not None, limit_s=60)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def entry(self, **settings):
        """The board as a study's `devices` would list it."""
        known = [f'UserKnownHostsFile="{self.folder}/known_hosts"', "HostKeyAlias=board"]
        return {
            "ssh": f"{getpass.getuser()}@127.0.0.1",
            "port": self.port,
            "identity": str(self.key),
            "python": str(self.python),
            "workdir": str(self.workdir),
            "threads": 1,
            **settings,
            "ssh_options": [*settings.get("ssh_options", []), "-F", "none", *known],
        }

    def device(self, **settings):
        """For calls without Snakemake: `probe_device`, and `connect` with its `transport`."""
        entry = {"backends": [], "precisions": [], **self.entry(**settings)}
        return build_device("board", entry, {}, [Path()])

    @property
    def store(self):
        return self.workdir / ROOT / platform.node()

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    def processes(self):
        """The command lines of what runs on the board, by process id."""
        mark, found = f"EDGEBENCH_LOCK_DIR={self.folder}".encode(), {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        return found

    def _listens(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0
