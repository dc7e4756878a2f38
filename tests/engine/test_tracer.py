"""The files that a function uses, however it reaches them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgebench.engine.environments import SCRIPTS
from edgebench.engine.stamps import stamp

AS_IN_A_JOB = (
    "import sys, edgebench.engine.child as child; sys.addaudithook(child.mark_import_listings)\n"
    "sys.path.append('')"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTS))
    for name in ("a.bin", "b.bin", "helper.py", "runs/1/best.pt", "results/train/last.pt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("1")


def trace(code, status=0):
    code = f"{AS_IN_A_JOB}; {code}"
    command = [
        sys.executable,
        "-m",
        "edgebench.engine.tracer",
        "../reads",
        sys.executable,
        "-Pc",
        code,
    ]
    assert subprocess.run(command, check=False).returncode == status
    return json.loads(Path("../reads").read_text())


def changed(reads):
    return [name for name, was in reads.items() if stamp(Path(name).expanduser()) != was]


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("open('a.bin').read()", "a.bin"),
        ("import ctypes; ctypes.CDLL(None).fopen(b'a.bin', b'r')", "a.bin"),
        ("import os; os.system('cd runs && cat ../a.bin')", "a.bin"),
        ("import os; os.open('best.pt', os.O_RDWR, dir_fd=os.open('runs/1', 0))", "runs/1/best.pt"),
        ("import threading; threading.Thread(target=open, args=['a.bin']).start()", "a.bin"),
        (
            "import py_compile; py_compile.compile('helper.py'); __import__('hel' 'per')",
            "helper.py",
        ),
        ("open('results/train/last.pt')", "results/train/last.pt"),
        ("import os; os.path.exists('later.pt')", "later.pt"),
        ("import os; os.path.exists('w'); os.system('echo 1 > part; mv part w'); open('w')", "w"),
    ],
)
def test_a_change_of_what_it_used_shows_and_no_other(code, file):
    reads = trace(code)
    Path("b.bin").write_text("2")
    assert changed(reads) == []
    Path(file).write_text("2")
    assert changed(reads) == [file]


def test_a_new_checkpoint_shows_where_it_took_the_latest():
    reads = trace("import glob; open(max(glob.glob('runs/*/best.pt')))")
    Path("runs/2").mkdir()
    Path("runs/2/notes.txt").touch()
    assert changed(reads) == []
    Path("runs/2/best.pt").touch()
    assert changed(reads)


@pytest.mark.parametrize("code", ["glob.glob('empty/*.pt')", "os.listdir('empty')"])
def test_the_first_file_in_a_listed_folder_shows(code):
    Path("empty").mkdir()
    reads = trace(f"import glob, os; {code}")
    assert changed(reads) == []
    Path("empty/best.pt").touch()
    assert changed(reads)


def test_a_folder_that_it_missed_shows():
    reads = trace("import os; os.path.isdir('trained')")
    Path("trained").mkdir()
    assert changed(reads) == ["trained"]


def test_a_search_for_a_module_is_no_listing():
    reads = trace("import helper, importlib.metadata as m; list(m.distributions()); open('a.bin')")
    Path("c.bin").touch()
    assert changed(reads) == []


def test_a_link_that_comes_to_mean_another_file_shows():
    Path("b.bin").write_text("2")
    Path("latest").symlink_to("a.bin")
    reads = trace("open('latest')")
    Path("latest").unlink()
    Path("latest").symlink_to("b.bin")
    assert changed(reads) == ["latest"]


def test_what_it_writes_does_not_make_it_stale():
    code = "open('b.bin', 'a+').write('x'); open('a.bin', 'r+').write('new'); import tempfile, json"
    reads = trace(f"{code}; tempfile.NamedTemporaryFile(dir='.').close()")
    assert ([name for name, was in reads.items() if was], changed(reads)) == (["a.bin"], [])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_it_ends_as_the_command_did(number):
    assert "a.bin" in trace(f"import os; open('a.bin'); os.kill(os.getpid(), {number})", -number)
    trace("raise SystemExit(3)", 3)
