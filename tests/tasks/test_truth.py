import csv
from dataclasses import asdict

import pytest

from edgebench.datasets.labels import Labels
from edgebench.errors import Failed
from support.datasets import all_tested, indexed, labels_by_name, truth_of, write_images

PETS = ["cat", "dog", "fish"]
THOUSAND = [f"thing {number}" for number in range(1000)]


def table(*texts):
    labels = Labels("table", "labels.csv")
    labels.of_samples = [labels.position(str(text), f"line {n}") for n, text in enumerate(texts, 1)]
    return {"task": "classification", "labels": asdict(labels)}


@pytest.fixture
def folders(tmp_path):
    def listed(*names):
        return all_tested(write_images(tmp_path / "images", [f"{n}/{n}.png" for n in names]))

    return listed


@pytest.fixture
def classes_file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.names", "\ufefftench\r\ngreat white shark\r\nno\r\n\r\n"),
        ("a.txt", "0 tench\n1 great white shark\n2 no\n"),
        ("a.txt", "1: tench\n2: great white shark\n3: no\n"),
        ("a.txt", "{0: 'tench',\n 1: 'great white shark',\n 2: \"no\"}"),
        ("a.txt", "n01440764 tench\nn01484850 great white shark\nn00000001 no\n"),
        ("a.csv", "name\ntench\ngreat white shark\nno\n"),
        ("a.csv", "Classes\n\nsynset;index;name\nn3;2;no\nn1;0;tench\nn2;1;great white shark\n"),
        ("a.csv", "Nummer,Art\n0,tench\n1,great white shark\n2,no\n"),
        ("a.tsv", "0\ttench\n1\tgreat white shark\n2\tno\n"),
        ("a.json", '["tench", "great white shark", "no"]'),
        ("a.json", '{"no": 2, "tench": 0, "great white shark": 1}'),
        ("a.json", '{"id2label": {"1": "great white shark", "0": "tench", "2": "no"}}'),
        ("a.json", '{"0": ["n01440764", "tench"], "1": ["great white shark"], "2": ["no"]}'),
        ("data.yaml", "path: x\nnc: 3\nnames: [tench, great white shark, no]\n"),
        ("data.yaml", "names:\n  0: tench\n  1: great white shark\n  2: no\n"),
    ],
)
def test_classes_are_read_from_any_file_that_lists_them(classes_file, name, text):
    listed = table("no", "Great_White_Shark", "tench")
    truth = truth_of(listed, 3, of_dataset=classes_file(name, text))
    assert (truth.class_names, truth.labels) == (["tench", "great white shark", "no"], [2, 1, 0])


def test_a_label_may_be_a_synset_or_any_of_its_names(classes_file):
    words = "n01440764 tench, Tinca tinca\nn02113186 Cardigan, Welsh corgi\nn02963159 cardigan\n"
    listed = table("n02963159", "Tinca tinca", "tench", "Cardigan", "cardigan", "n01440764_x")
    truth = truth_of(listed, 3, of_dataset=classes_file("synset_words.txt", words))
    assert truth.labels == [2, 0, 0, 1, 2, 0]


def test_imagenets_indices_synsets_and_names_agree(shared_data):
    file = shared_data / "imagenet-classes.csv"
    rows = [row for row in csv.DictReader(file.open()) if row["name"] not in ("crane", "maillot")]
    for column in ("index", "synset", "name"):
        truth = truth_of(table(*(row[column] for row in rows)), 1000, of_dataset=str(file))
        assert truth.labels == [int(row["index"]) for row in rows]
    with pytest.raises(Failed, match="line 1: 'crane' names the classes 134 and 517"):
        truth_of(table("crane"), 1000, of_dataset=str(file))


def test_the_models_classes_win_and_are_matched_by_name():
    model = ["bird", "fish", "dog", "cat"]
    for listed in (table(0, 2), table("cat", "fish")):
        truth = truth_of(listed, 4, of_dataset=PETS, of_model=model)
        assert (truth.labels, truth.class_names) == ([3, 1], model)
    cranes = ["crane", "cat", "crane"]
    assert truth_of(table(2, 0), 3, of_dataset=cranes, of_model=cranes).labels == [2, 0]


def test_labels_follow_the_numbers_that_a_classes_file_gives(classes_file):
    from_one = classes_file("classes.txt", "1 cat\n2 dog\n3 fish\n")
    assert truth_of(table(1, 2), 3, of_dataset=from_one).labels == [0, 1]
    assert truth_of(table(1, 3), 4, of_dataset=from_one).labels == [1, 3]
    assert truth_of(table(0, 2), 3, of_dataset=from_one).labels == [0, 2]
    assert truth_of(table(80, 30), 3, of_dataset=["30", "50", "80"]).labels == [2, 0]


@pytest.mark.parametrize(
    ("labels", "outputs", "settings", "expected", "background"),
    [
        ((0, 999), 1001, {}, [1, 1000], 0),
        ((5, 7), 1001, {}, [6, 8], 0),
        ((1, 1000), 1001, {}, [1, 1000], 0),
        ((0, 1000), 1001, {}, [0, 1000], None),
        ((0, 999), 1001, {"background": "last"}, [0, 999], 1000),
        ((0, 999), 1001, {"background": "none"}, [0, 999], None),
        ((0, 999), 1000, {}, [0, 999], None),
        ((0, 7), 1001, {"of_dataset": THOUSAND}, [1, 8], 0),
        ((5, 7), 1001, {"of_model": ["background", *THOUSAND]}, [6, 8], 0),
        ((5, 7), 1001, {"of_dataset": ["background", *THOUSAND]}, [5, 7], 0),
        ((5, 7), 1000, {"of_dataset": ["background", *THOUSAND]}, [4, 6], None),
        ((0, 7), 1001, {"of_dataset": ["own", *THOUSAND]}, [0, 7], None),
        (("cat", "fish"), 4, {"of_dataset": PETS}, [1, 3], 0),
        (("cat", "fish"), 4, {"of_model": [*PETS, "other"], "background": "last"}, [0, 2], 3),
        (("background", "cat"), 2, {"of_dataset": ["background", "cat"]}, [0, 1], None),
    ],
)
def test_a_background_class_is_made_room_for(labels, outputs, settings, expected, background):
    truth = truth_of(table(*labels), outputs, **settings)
    assert (truth.labels, truth.background) == (expected, background)
    assert truth.class_names is None or len(truth.class_names) == outputs
    is_guess = background is not None and "background" not in settings
    assert any("taken as the background" in note for note in truth.notes) == is_guess


def test_without_labels_the_classes_still_have_names():
    truth = truth_of({"task": "classification", "labels": None}, 4, of_model=PETS)
    assert (truth.class_names, truth.labels) == (["background", *PETS], None)


@pytest.mark.parametrize(
    ("labels", "outputs", "settings", "message"),
    [
        ((0, 1), 5, {"of_dataset": PETS}, "lists 3 classes, but the model has 5 classes"),
        ((0, 1), 2, {"of_model": PETS}, "lists 3 classes, but the model has 2 classes"),
        ((0, 7), 3, {}, "line 2: the label 7 needs 8 classes, but the model has 3 classes$"),
        ((1, 3), 3, {}, "the model has 3 classes; indices count from 0"),
        ((0, 3), 4, {"of_dataset": PETS, "of_model": [*PETS, "x"]}, "`classes` lists 3"),
        (("cat", "dog"), 3, {}, "2 different labels, such as 'cat', but the model has 3"),
        (("dgo",), 3, {"of_dataset": PETS}, "line 1: 'dgo' is not in .* the nearest is 'dog'"),
        ((0, "n/a", 1), 3, {"of_dataset": PETS}, "line 2: 'n/a' is not in"),
    ],
)
def test_labels_that_do_not_fit_the_model_are_refused(labels, outputs, settings, message):
    with pytest.raises(Failed, match=message):
        truth_of(table(*labels), outputs, **settings)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n", "lists no classes"),
        ("a.json", '["cat",', "is not valid JSON"),
        ("a.yaml", "train: images\nval: images\n", "has no list of class names"),
        ("a.csv", "index,name\n0,cat\n1,\n", "gives no name for class 1"),
        ("a.xlsx", "", "is a workbook; save it as CSV"),
    ],
)
def test_a_wrong_classes_file_is_refused(classes_file, name, text, message):
    with pytest.raises(Failed, match=message):
        truth_of(table(0), 2, of_dataset=classes_file(name, text))


def test_names_without_classes_are_sorted_with_a_note():
    truth = truth_of(table("dog", "cat"), 2)
    assert (truth.labels, truth.class_names) == ([1, 0], ["cat", "dog"])
    assert "sorted order" in truth.notes[0]


def test_class_folders_are_matched_through_classes(folders, tmp_path):
    (tmp_path / "images/empty and unknown").mkdir(parents=True)
    assert labels_by_name(folders("dog"), 3, of_dataset=PETS) == {"dog.png": 1}


def test_class_folders_are_counted_against_the_model(folders):
    listed = folders(*PETS)
    assert truth_of(listed, 3).notes == []
    with pytest.raises(Failed, match=r"has 3 class folders, but the model has 4 .* empty folder"):
        truth_of(listed, 4)
    with pytest.raises(Failed, match="has 3 class folders, but the model has 2 classes"):
        truth_of(listed, 2)


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_folders_that_have_two_orders_need_classes(folders, first):
    names = [str(first + number) for number in range(11)]
    listed = folders(*names)
    with pytest.raises(Failed, match=r"`classes`: \[(0, )?1, 10, .* as text, or \[(0, )?1, 2, "):
        truth_of(listed, 11)
    for order in (names, sorted(names)):
        found = labels_by_name(listed, 11, of_dataset=order)
        assert found == {f"{name}.png": n for n, name in enumerate(order)}


def test_numbered_folders_with_one_order_or_among_more_classes_need_none(folders):
    listed = folders(*(f"{number:02}" for number in range(12)))
    for classes in (12, 1000):
        assert labels_by_name(listed, classes) == {f"{n:02}.png": n for n in range(12)}


def test_one_class_too_many_may_be_the_background(folders):
    for listed in (folders(*PETS), table(*PETS)):
        with pytest.raises(
            Failed, match=r"4 classes; if one is the background, .*`background: first`"
        ):
            truth_of(listed, 4)
        assert sorted(truth_of(listed, 4, background="first").labels) == [1, 2, 3]
        with pytest.raises(Failed, match="5 classes; list the model's"):
            truth_of(listed, 5)


def test_names_with_numbers_are_sorted_as_text_and_say_so(folders):
    listed = folders("c2", "c10")
    assert labels_by_name(listed, 2) == {"c10.png": 0, "c2.png": 1}
    assert "10 before 2" in truth_of(listed, 2).notes[0]


def test_the_real_table_is_shifted_for_a_model_with_1001_classes(shared_data, tmp_path):
    folder = shared_data / "imagenet-val"
    rows = dict(csv.reader((folder / "labels.csv").open()))
    pool = write_images(tmp_path / "pool", ["own.png"])
    given = {"images": folder / "images", "labels": folder / "labels.csv", "calibration": pool}
    found = labels_by_name(indexed(tmp_path, limit=20, **given), 1001)
    assert len(found) == 20
    assert found == {name: int(rows[name]) + 1 for name in found}
