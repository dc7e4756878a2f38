import shutil

import pytest

from edgebench.engine import fingerprints
from edgebench.errors import ConfigError, Failed
from edgebench.study.config.datasets import build_dataset
from support.datasets import (
    all_tested,
    indexed,
    names_of,
    objects_by_name,
    truth_of,
    without_calibration,
    write_images,
)

LINE = "1 0.5 0.25 0.25 0.5\n"
EXPECTED = {"a b.JPG": [(15, 0, 25, 10, 1, False)], "empty.png": []}


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "images", ["val/a b.JPG", "val/empty.png"])


def write_labels(folder, text=LINE):
    (folder / "val").mkdir(parents=True, exist_ok=True)
    (folder / "val/a b.txt").write_text(text)
    (folder / "val/empty.txt").touch()
    return folder


@pytest.fixture
def read(tmp_path, images):
    return lambda text, **reading: all_tested(
        images, "detection", labels=write_labels(tmp_path / "labels", text), reading=reading
    )


@pytest.mark.parametrize(
    "text", [LINE, "\ufeff\r\n1.0\t0.5  0.25 2.5e-1 .5 \r\n\r\n", "# by hand\n1 0,5 0,25 0,25 0,5"]
)
def test_fractions_become_corners_in_pixels(read, text):
    listed = read(text)
    assert (objects_by_name(listed, 2), listed["notes"]) == (EXPECTED, [])


def test_labels_may_lie_among_the_images_or_beside_them(tmp_path):
    root = tmp_path / "set"
    write_images(root / "images", ["val/a b.JPG", "val/empty.png"])
    write_labels(root / "labels")
    for labels in (root, root / "labels"):
        assert objects_by_name(all_tested(root, "detection", labels=labels), 2) == EXPECTED
    listed = all_tested(root / "images", "detection", labels=write_labels(root / "images"))
    assert (objects_by_name(listed, 2), listed["notes"]) == (EXPECTED, [])


def test_a_polygon_becomes_its_box(read):
    listed = read("1 0.375 0 0.625 0.25 0.5 0.5\n")
    assert objects_by_name(listed, 2) == EXPECTED
    assert listed["notes"] == ["Label files whose polygons became boxes: 1, such as val/a b.txt."]


def test_files_on_only_one_side_are_noted(images, tmp_path):
    labels = write_labels(tmp_path / "labels")
    (labels / "val/empty.txt").rename(labels / "val/other.txt")
    listed = all_tested(images, "detection", labels=labels)
    assert objects_by_name(listed, 2) == EXPECTED
    assert listed["notes"] == [
        "Images without a label file, taken to show no object: 1, such as val/empty.png.",
        "Label files without an image: 1, such as val/other.txt.",
    ]
    with pytest.raises(Failed, match=r"no YOLO label file for any image, such as val/a b\.txt"):
        all_tested(images, "detection", labels=labels / "val")


def test_classes_txt_names_the_labels(read, tmp_path):
    (write_labels(tmp_path / "labels") / "val/classes.txt").write_text("cat\ndog\n")
    listed = read(LINE)
    assert (truth_of(listed, None).class_names, listed["notes"]) == (["cat", "dog"], [])
    assert truth_of(listed, 3, of_model=["dog", "bird", "cat"]).objects["label"].tolist() == [0]
    with pytest.raises(Failed, match=r"classes\.txt lists 2 classes, but the model has 80"):
        truth_of(listed, 80)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 20 5 10 10", "fractions of the image from 0 to 1, but these are 20 5 10 10"),
        ("1 0.5 0.5 0.2 0.2 0.9", "expected a class index and `x y width height`"),
        ("cat 0.5 0.5 0.2 0.2", "expected a class index"),
        ("-1 0.5 0.5 0.2 0.2", "expected a class index"),
        ("1 0.5 nan 0.2 0.2", "fractions of the image"),
        ("1 0.5 0.5 -0.2 0.2", "negative width"),
        ("2 0.5 0.5 0.2 0.2", "the label 2 needs 3 classes, but the model has 2"),
    ],
)
def test_a_wrong_line_is_refused(read, line, message):
    with pytest.raises(Failed, match=rf"a b\.txt, line 2: .*{message}"):
        truth_of(read(LINE + line), 2)


def test_labels_that_were_not_given_are_pointed_out(images, tmp_path):
    assert all_tested(images, "detection")["notes"] == []
    labels = write_labels(tmp_path / "labels")
    listed = all_tested(images, "detection")
    assert truth_of(listed, 2).objects is None
    assert listed["notes"] == [f"{labels} seems to hold YOLO labels; give it as `labels` for AP."]


def test_an_edited_label_file_is_noticed(tmp_path):
    of_path = fingerprints.of_user_path.__wrapped__
    before = of_path(write_labels(tmp_path))
    (tmp_path / "labels.cache").touch()
    assert of_path(tmp_path) == before
    (tmp_path / "val/empty.txt").write_text(LINE)
    assert of_path(tmp_path) != before


POSE = LINE.strip() + " 0.45 0.2 0.55 0.3\n"


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        (POSE, {"format": "pose"}),
        (POSE, {"keypoint_values": [51, 4]}),
        (LINE.strip() + " 0.45 0.2 2 0 0 0\n", {}),
        (LINE.strip() + " 0.45 0.2 1\n", {}),
    ],
)
def test_a_pose_gives_its_box(read, text, reading):
    listed = read(text, **reading)
    assert objects_by_name(listed, 2) == EXPECTED
    assert "keypoints were left out" in listed["notes"][0]


def test_what_can_be_a_pose_or_a_polygon_is_not_guessed(read):
    with pytest.raises(Failed, match=r"line 1: .*`format: pose` or `format: polygons`"):
        read(POSE, keypoint_values=[51])
    outline = [(10, 4, 22, 10, 1, False)]
    assert objects_by_name(read(POSE, format="polygons"), 2)["a b.JPG"] == outline
    of_two_lengths = read(POSE + POSE.strip() + " 0.5 0.3")
    assert objects_by_name(of_two_lengths, 2)["a b.JPG"] == outline * 2


def test_a_data_yaml_nearby_tells_of_keypoints(images, tmp_path):
    write_labels(tmp_path / "labels")
    (tmp_path / "other.yaml").write_text("[")
    (tmp_path / "data.yaml").write_text("kpt_shape: [2, 2]")
    entry = {"task": "detection", "images": "images/val", "labels": "labels/val"}
    assert build_dataset("d", entry, [tmp_path]).settings["keypoint_values"] == [4]


def test_of_copies_the_one_with_labels_counts(read, images):
    for number in range(9):
        shutil.copy(images / "val/a b.JPG", images / f"val/{number}.jpg")
    assert objects_by_name(read(LINE), 2) == EXPECTED


def test_images_that_were_set_aside_keep_their_objects(tmp_path):
    images = write_images(tmp_path / "images", [f"{number}.png" for number in range(10)])
    for number in range(10):
        (images / f"{number}.txt").write_text(f"{number} 0.5 0.25 0.25 0.5")
    indexed(tmp_path, "detection", images=images, labels=images)
    listed = without_calibration(tmp_path, "detection")
    expected = {f"{n}.png": [(15, 0, 25, 10, n, False)] for n in range(10)}
    assert objects_by_name(listed, 10) == expected


@pytest.mark.parametrize(
    "described",
    [
        "train: images/train\nval: images/val",
        "path: /another/machine\ntrain: ../images/train\nval: [images\\val]",
        "path: images\ntrain: train\nval: val",
        "train: images/train\nval: val.txt",
        None,
    ],
)
def test_val_is_tested_and_train_calibrates(images, tmp_path, described):
    write_images(images, ["train/t.png"])
    labels = write_labels(tmp_path / "labels", POSE if described else LINE)
    (tmp_path / "val.txt").write_text("./images/val/a b.JPG\r\n./images/val/empty.png\r\n")
    (file := tmp_path / "data.yaml").write_text(f"{described}\nnames: [a, no]\nkpt_shape: [2, 2]")
    given = {"yolo": file} if described else {"images": images, "labels": labels}
    listed = indexed(tmp_path, "detection", **given)
    assert (objects_by_name(listed, 2), names_of(listed["calibration"])) == (EXPECTED, ["t.png"])
    if described:
        assert truth_of(listed, 2).class_names == ["a", "no"]
        watched = build_dataset("d", {"yolo": "data.yaml"}, [tmp_path]).watched
        assert {file, images / "val", images / "train", labels / "val"} <= set(watched)


@pytest.mark.parametrize(
    ("text", "message"),
    [("val: gone", "`val` is 'gone', but there is no"), ("a: 1", "has no `val`"), ("[", "YAML")],
)
def test_a_wrong_data_yaml_is_refused_before_any_job(tmp_path, text, message):
    (tmp_path / "data.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        build_dataset("d", {"yolo": "data.yaml"}, [tmp_path])
