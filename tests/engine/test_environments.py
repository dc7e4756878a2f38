import errno
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import pytest

from edgebench.engine import environments
from edgebench.engine.child import as_failure
from edgebench.errors import Failed, Transient
from edgebench.files import require_free_space, sha256_of


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setattr(environments, "LOCKS", tmp_path)
    (tmp_path / "tool.txt").write_text("")
    return tmp_path / "tool.txt"


def test_an_environment_is_built_once_for_each_content_of_its_lock(lock):
    folder = environments.ensure("tool")
    (folder / "mark").touch()
    assert (folder / "bin/python").exists()
    assert (environments.ensure("tool") / "mark").exists()
    lock.write_text("# changed\n")
    assert not environments.is_ready("tool")


def test_a_failed_install_is_transient_and_never_looks_ready(lock):
    lock.write_text(f"six==1.16.0 --hash=sha256:{'0' * 64}\n")
    with pytest.raises(Transient, match="the tool environment could not be built"):
        environments.ensure("tool")
    assert not environments.is_ready("tool")


def test_a_write_larger_than_the_disk_is_refused(tmp_path):
    require_free_space(tmp_path, 1, "a byte")
    with pytest.raises(Transient, match="MB free, and an exabyte needs"):
        require_free_space(tmp_path, 10**18, "an exabyte")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError(errno.ENOSPC, "full"), Transient),
        (MemoryError(), Transient),
        (ConnectionResetError(), Transient),
        (FileNotFoundError(errno.ENOENT, "gone"), Failed),
        (SystemExit(0), Failed),
    ],
)
def test_faults_are_sorted_into_transient_and_permanent(error, kind):
    assert type(as_failure(error)) is kind


NODE = """
import contextlib, pathlib, platform, subprocess, sys
from edgebench.files import sha256_of
from edgebench.engine import environments
environments.LOCKS, node, has_locks = pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
platform.node = lambda: node
if not has_locks:
    environments.locked = contextlib.nullcontext
print(flush=True)
sys.stdin.read()
python = environments.python("tool")
with (environments.location("tool") / "users").open("a") as users:
    users.write(subprocess.check_output([python, "-c", "import tool"], text=True))
"""


@pytest.mark.parametrize("has_locks", [True, False])
def test_nodes_that_share_a_cache_end_up_with_one_whole_environment(lock, has_locks):
    wheel = lock.with_name("tool-1-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("tool.py", "print('works')")
        files.writestr("tool-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 1")
        files.writestr("tool-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr("tool-1.dist-info/RECORD", "")
    lock.write_text(f"{wheel} --hash=sha256:{sha256_of(wheel)}\n")
    command = [sys.executable, "-c", NODE, lock.parent]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": environments.SCRIPTS}
    with ExitStack() as started:
        nodes = [
            started.enter_context(subprocess.Popen([*command, name, str(has_locks)], **pipes))
            for name in "abcd"
        ]
        for node in nodes:
            node.stdout.readline()
        for node in nodes:
            node.stdin.close()
    assert [node.returncode for node in nodes] == [0] * 4
    folder = environments.location("tool")
    assert (folder / "users").read_text() == "works\n" * 4
    assert [each for each in folder.parent.iterdir() if each.is_dir()] == [folder]


def test_a_half_deleted_environment_is_built_again(lock):
    (environments.ensure("tool") / ".complete").unlink()
    environments.ensure("tool")
    assert environments.is_ready("tool")
