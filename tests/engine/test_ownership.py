"""Only what edgebench made may be replaced or removed."""

import os
from pathlib import Path

import pytest

from edgebench import paths
from edgebench.engine import ownership
from edgebench.files import write_json

DEPLOY, RECORD = "results/m/deploy/jp5.1", "results/_logs/deploy/m/jp5.1.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*files, text="ours"):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def publish():
    write("staged/jp5.1/run.py", "staged/jp5.1/artifact/model.onnx")
    ownership.note_made(RECORD, {DEPLOY: Path("staged/jp5.1")})
    Path(DEPLOY).parent.mkdir(parents=True)
    Path("staged/jp5.1").rename(DEPLOY)


def test_a_file_that_was_added_or_edited_is_the_users():
    publish()
    write(f"{DEPLOY}/__pycache__/run.pyc")
    assert list(ownership.not_ours(RECORD, [DEPLOY])) == []
    mine = [f"{DEPLOY}/notes.txt", f"{DEPLOY}/run.py"]
    write(*mine, text="mine")
    assert list(map(str, ownership.not_ours(RECORD, [DEPLOY]))) == mine
    ownership.withdraw(RECORD)
    assert all(Path(file).read_text() == "mine" for file in mine)
    assert not Path(DEPLOY, "artifact").exists()


def test_withdrawing_leaves_no_empty_folder():
    publish()
    assert ownership.records_with_files("deploy") == [RECORD]
    ownership.withdraw(RECORD)
    assert (Path("results/m").exists(), ownership.records_with_files("deploy")) == (False, [])


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_folder_of_the_first_release_is_ours_but_for_what_was_put_there(is_copy):
    report, long_ago = paths.record("report"), 1e9
    outputs = {report: [paths.SUMMARY_PDF, paths.FIGURES], RECORD: [DEPLOY]}
    for path, listed in outputs.items():
        record = {"status": "ok", "reason": None, "retry": "never", "outputs": listed}
        write_json(Path(path), record | {"upstream": [], "remedies": "", "finished": long_ago})
    ours = [paths.SUMMARY_PDF, "results/figures/latency-m-local.png", f"{DEPLOY}/artifact/m.onnx"]
    write(*ours)
    for file in () if is_copy else (*ours, *outputs):
        os.utime(file, (long_ago, long_ago))
    mine = ["results/figures/loss-1.png", f"{DEPLOY}/app.py", *[f"{DEPLOY}/run.py"] * (not is_copy)]
    write(*mine)
    ownership.adopt()
    assert [str(f) for each in outputs.items() for f in ownership.not_ours(*each)] == mine
