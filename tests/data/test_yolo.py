import pytest

from edgebench.errors import Failed
from edgebench.study import fingerprints
from support.datasets import all_tested, objects_by_name, truth_of, write_images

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
    return lambda text: all_tested(
        images, "detection", labels=write_labels(tmp_path / "labels", text)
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
