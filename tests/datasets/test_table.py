import unicodedata

import pytest

from edgebench.errors import Failed
from support.datasets import all_tested, labels_by_name, write_images

ACCENTED = unicodedata.normalize("NFD", "café.JPG")  # as macOS stores it
CLASSES = ["cat", "great dane", "crème brûlée"]
EXPECTED = {"a.png": 2, "b 1.png": 0, ACCENTED: 1}
ROWS = [("a.png", 2), ("sub/b 1.png", 0), ("café.JPG", 1)]


def lines(pattern, header=""):
    return header + "".join(
        pattern.format(file=file, index=index, name=CLASSES[index], stem=file[:-4], row=row) + "\n"
        for row, (file, index) in enumerate(ROWS)
    )


@pytest.fixture
def read(tmp_path):
    def listed(text, encoding="utf-8", images=("a.png", "sub/b 1.png", ACCENTED), **columns):
        table = tmp_path / "labels.csv"
        table.write_bytes(text.encode(encoding))
        return all_tested(
            write_images(tmp_path / "images", images), labels=table, reading={"columns": columns}
        )

    return listed


@pytest.mark.parametrize(
    "text",
    [
        lines("{file},{index}"),
        lines("{file},{index}", "file,label\n"),
        lines("{file};{index}\r", "\ufeffBild;Klasse\r\n"),
        lines("{file}\t{name}", "Image Name\tClass\n"),
        lines("{file} {index}"),
        lines("{file}   {name}", "file label\n"),
        lines('"{file}" "{name}"'),
        lines("{file} | {index}"),
        lines(' "{file}", "{name}" '),
        lines("{file},{index},\n,,", "Validation set, 2024,\n\n,,\nfile,label,\n"),
        lines("{file};{index}", "sep=;\n"),
        lines("{file},{index}\n# checked", "# by hand\n"),
        lines("{index},{file}"),
        lines("{row},{file},{index}", ",path,kind\n"),
        lines("{file},{index}", "0,1\n"),
        lines("{file},2,{row},{index}", "file,x,y,class_id\n"),
        lines("{file},2,{index}", "file,width,class\n-,px,-\n"),
        lines("{file},9,{index}", "file,weight,y\n"),
        lines('0.5,"two\nlines, quoted",{file},{name}', "score,comment,file,Class Name\n"),
        lines("{stem},{name}", "id,label\n"),
        lines("{file},{index}.0"),
        lines("{file} {index}.000000000000000000e+00"),
        lines("C:\\data\\val\\{file},{index}").replace("/", "\\"),
        lines("./images/{file},{index}"),
        lines("{file},{index}").replace("sub/", "").upper(),
        lines("{file},{name}").replace("great dane", "Great_Dane").replace(" 1", "\xa01"),
        lines("{file},{index}", "file,label\n") * 2,
    ],
)
def test_a_table_gives_the_same_labels_however_it_was_saved(read, text):
    listed = read(text)
    assert labels_by_name(listed, 3, of_dataset=CLASSES) == EXPECTED
    assert listed["notes"] == []


def test_excels_unicode_text_is_read_and_its_legacy_encoding_is_refused(read):
    assert labels_by_name(read(lines("{file}\t{index}"), "utf-16"), 3) == EXPECTED
    with pytest.raises(Failed, match="is not UTF-8 text; save it as UTF-8"):
        read(lines("{file},{index}"), "cp1252")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (lines("{file},{index},0.9"), "its column 2 is taken as the labels"),
        (lines("{file} {index} {name}"), "its column 2 is taken as the labels"),
        (lines("{file},{index},{name}", "file,class_id,class_name\n"), "the column 'class_id'"),
        (lines("{file},7,{index}", "file,class_id,label\n"), "the column 'label'"),
    ],
)
def test_a_choice_among_columns_is_noted(read, text, note):
    listed = read(text)
    assert labels_by_name(listed, 3) == EXPECTED
    assert note in listed["notes"][0]


def test_numbered_files_are_told_from_labels_and_row_numbers(read):
    images = ["0.png", "1.png", "2.png"]
    expected = {"0.png": 1, "1.png": 1, "2.png": 0}
    assert labels_by_name(read("1,0\n1,1\n0,2\n", images=images), 2) == expected
    numbered = ",file,label\n0,2.png,0\n1,1.png,1\n2,0.png,1\n"
    assert labels_by_name(read(numbered, images=images), 2) == expected


def test_images_that_the_table_leaves_out_are_noted(read):
    listed = read("a.png,2\n")
    assert labels_by_name(listed, 3) == {"a.png": 2}
    assert listed["notes"][0].startswith("Files left out as not in the label table: 2, such as")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\ngone.png,1", "line 2: no images under .* are named 'gone.png'"),
        ("gone,1\na,2", "line 1: no images under .* are named 'gone'"),
        ("gone,cat\na,cat", "line 1: no images under .* are named 'gone'"),
        ("a.png,1\nother/b 1.png,1", "line 2: no images under .* are named 'other/b 1.png'"),
        ("a.png,1\n\nb.heic,1", "line 3: 'b.heic' is in a format that cannot be read"),
        ("a.png,1\na.png,2", "line 2: 'a.png' already has the label 1"),
        ("a.png,1\nb 1.png,", "line 2: 'b 1.png' has no label"),
        ("file,label\na.png,1,2", "line 2 has more cells than the header"),
        ("file,cat,dog\na.png,0,1", "has the columns 'cat', 'dog'; name the one"),
        ("file,x,y\na.png,0,1", "has the columns 'x', 'y'; name the one"),
        ("file,category,class_id\na.png,0,0\nb 1.png,0,1", "'category', 'class_id'; .*`columns"),
        ("a.png,1\nb 1.png,-1", "line 2: the label '-1' is not a class index"),
        ("a.png;1\nb 1.png;1,000", "line 2: the label '1,000' is not a class index"),
        ("a.png\n", "has no rows that give an image"),
        ("file,label", "has no rows that give an image"),
        ("\n", "has no rows"),
        ('{"images": []}', "is JSON; for COCO annotations, set `task: detection`"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(Failed, match=message):
        labels_by_name(read(text), 2)


def test_a_name_that_two_folders_share_needs_its_path(read):
    images = ["cats/1.png", "dogs/1.png"]
    assert read("dogs/1.png,1", images=images)["test"][0]["file"].endswith("dogs/1.png")
    with pytest.raises(Failed, match=r"2 images under .* are named '1\.png'"):
        read("1.png,1", images=images)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (lines("{file},0,{index}", "file,label,Fine label\n"), {"label": "fine_label"}),
        (lines("{file};0;{index}"), {"label": 3}),
        (lines("a.png,{file},{index}", "mask,photo,kind\n"), {"file": "photo", "label": "kind"}),
    ],
)
def test_columns_names_the_columns(read, text, columns):
    assert labels_by_name(read(text, **columns), 3) == EXPECTED


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": "kind"}, "`columns.label` is 'kind', but .* has the columns 'file', 'label'"),
        ({"label": 1}, "names the images"),
        ({"file": "path"}, "in the column 'path' of `columns.file`"),
    ],
)
def test_a_column_that_is_not_there_is_named(read, columns, message):
    with pytest.raises(Failed, match=message):
        read(lines("{file},{index}", "file,label\n"), **columns)


@pytest.mark.parametrize("part", ["val", "Dev", "Prüfung"])
def test_rows_for_training_are_not_tested(read, part):
    listed = read(f"file,split,kind\na.png,train,0\nb 1.png,{part},1\ncafé.JPG,train,0\n")
    assert labels_by_name(listed, 2) == {"b 1.png": 1}
