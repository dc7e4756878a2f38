import errno

import pytest

from edgebench.disk import require_free_space
from edgebench.errors import Failed, Transient
from edgebench.stage import environments
from edgebench.stage.child import as_failure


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


def test_a_failed_install_is_a_passing_fault_and_never_looks_ready(lock):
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
def test_faults_are_sorted_into_passing_and_lasting(error, kind):
    assert type(as_failure(error)) is kind
