import shutil
from pathlib import Path

import pytest
from PIL import Image

from edgebench.data.index import index_dataset
from edgebench.errors import Failed
from edgebench.files import read_json
from support.networks import write_colour_folders


@pytest.fixture
def images(tmp_path):
    return write_colour_folders(tmp_path / "images", per_class=10)


def indexed(images, limit=None, **others):
    locations = {key: str(path) for key, path in {"images": images, **others}.items()}
    index_dataset(images.parent / "index.json", "classification", locations, None, limit)
    return read_json(images.parent / "index.json")


def names(entries):
    return [Path(entry["file"]).name for entry in entries]


def test_folders_give_the_labels_and_a_slice_is_set_aside(images):
    (images / ".DS_Store").touch()
    (images / "0-red/notes.txt").touch()
    listing = indexed(images)
    assert listing["labels"] == [int(name[0]) for name in names(listing["test"])]
    assert (len(listing["test"]), len(listing["calibration"])) == (24, 6)
    assert len({*names(listing["test"]), *names(listing["calibration"])}) == 30
    assert "such as 0-red/notes.txt" in listing["notes"][0]


def test_a_limit_takes_a_mixed_sample_that_does_not_depend_on_the_folders_place(images, tmp_path):
    limited = indexed(images, limit=12)
    assert set(limited["labels"]) == {0, 1, 2}
    moved = shutil.copytree(images, tmp_path / "elsewhere")
    assert names(limited["test"]) == names(indexed(moved)["test"])[:12]


def test_a_test_image_never_calibrates_whatever_its_name_or_format(images, tmp_path):
    calibration = tmp_path / "calibration"
    calibration.mkdir()
    Image.open(images / "2-blue/2-blue-3.png").save(calibration / "copy.bmp")
    with pytest.raises(Failed, match=r"copy\.bmp, is also a test image"):
        indexed(images, calibration=calibration)
    Image.new("RGB", (9, 9)).save(calibration / "own.png")
    listing = indexed(images, calibration=calibration)
    assert (len(listing["test"]), names(listing["calibration"])) == (30, ["own.png"])
    assert "copy.bmp" in listing["notes"][0]


def test_a_table_names_files_by_path_or_by_unique_name(images, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_bytes(b"\xef\xbb\xbffile,label\r\n0-red/0-red-1.png,7\r\n\r\n2-blue-0.png, 3\r\n")
    listing = indexed(images, labels=table, calibration=images / "1-green")
    assert dict(zip(names(listing["test"]), listing["labels"], strict=True)) == {
        "0-red-1.png": 7,
        "2-blue-0.png": 3,
    }
    assert listing["notes"][0].startswith("Files left out as not in the label table: 28")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\ngone.png,1", "line 2: no images under .* are named 'gone.png'"),
        ("0-red-1.png,1\n0-red-1.png,2", "line 2: '0-red-1.png' already has the label 1"),
        ("file,label", "has no rows"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(images, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(Failed, match=message):
        indexed(images, labels=tmp_path / "labels.csv")


def test_a_flat_folder_has_no_labels_and_a_stray_image_is_refused(images):
    assert indexed(images / "0-red")["labels"] is None
    Image.new("RGB", (9, 9)).save(images / "stray.png")
    with pytest.raises(Failed, match=r"stray\.png is in no class folder"):
        indexed(images)
