"""A user's decoder, away from its study."""

from pathlib import Path

from edgebench.tasks.pipeline_folder import copy_decoder


def test_files_keep_their_places_and_hidden_or_far_ones_stay_behind(tmp_path, monkeypatch):
    home, shipped = tmp_path / "home/ann", tmp_path / "shipped"
    used = ["code/dec.py", "priors.npy", "../anchors/a.txt", ".env", "~/.netrc", "../../bob/b.txt"]
    (home / "study").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home / "study")
    for file in (Path(each).expanduser() for each in used):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    layout = copy_decoder(Path(used[0]), used, shipped)
    assert layout["file"] == "decoder/study/code/dec.py"
    assert all((shipped / layout["folder"] / each).exists() for each in used[:3])
    assert sorted(layout["left_behind"]) == [".env", ".netrc", "b.txt"]
    assert sum(each.is_file() for each in shipped.rglob("*")) == 3
