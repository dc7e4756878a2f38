"""Only what edgebench made may be replaced or removed."""

from pathlib import Path

import pytest

from edgebench import paths
from edgebench.files import write_json
from edgebench.stage import ownership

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


def test_a_folder_of_the_first_release_is_ours_but_for_what_was_put_there():
    outputs = [paths.SUMMARY_PDF, paths.FIGURES]
    record = {"status": "ok", "reason": None, "retry": "never", "outputs": outputs, "upstream": []}
    write_json(Path(paths.record("report")), record | {"remedies": "", "finished": 1})
    write(paths.SUMMARY_PDF, "results/figures/latency-m-local.png", "results/figures/loss-1.png")
    ownership.adopt()
    found = ownership.not_ours(paths.record("report"), outputs)
    assert list(found) == [Path("results/figures/loss-1.png")]
