import numpy as np
import pytest

from edgebench.errors import Failed
from edgebench.tasks.classification.device.postprocessor import BestClasses
from edgebench.tasks.classification.ground_truth import class_count
from support.datasets import indexed
from support.tasks import ground_truth


def best(scores, background=None, sigmoid=False):
    description = {"batch": len(scores), "outputs": {"y": {"sigmoid": sigmoid}}}
    postprocessor = BestClasses(description | {"scores": "y", "background": background})
    rows = (postprocessor.predict({"y": np.array(scores)}, n, None) for n in range(len(scores)))
    return [row["classes"].tolist() for row in rows]


def test_ties_go_to_the_first_class_and_nan_is_no_answer():
    assert best([[0, 7, 7], [np.nan, 1, 0]]) == [[1, 2, 0], [-1] * 3]


def test_the_background_is_never_the_answer():
    assert best([[9, 1, 2]], background=0)[0][0] == 2


@pytest.mark.parametrize(("sigmoid", "classes"), [(True, [0, 0, 1]), (False, [0, 1, 1])])
def test_a_lone_score_divides_at_a_half_and_a_lone_logit_at_zero(sigmoid, classes):
    assert [row[0] for row in best([[0.0], [0.3], [0.7]], sigmoid=sigmoid)] == classes


@pytest.mark.parametrize(
    ("shape", "batch", "classes"),
    [
        ([4, 10], 4, 10),
        ([1, 10, 1, 1], 1, 10),
        ([10], 1, 10),
        ([4, 1], 4, 2),
        ([4], 4, 2),
        ([1, 20, 6], 1, None),
        ([1, None], 1, None),
        ([2, 10], 4, None),
    ],
)
def test_which_outputs_are_class_scores(shape, batch, classes):
    assert class_count(shape, batch) == classes


def test_scores_are_read_from_a_row_and_not_from_the_label_beside_it(tmp_path):
    outputs = {"label": {"shape": [2]}, "probabilities": {"shape": [2, 3], "sigmoid": True}}
    found = ground_truth(tmp_path, {"outputs": outputs, "batch": 2})
    assert (found.description["scores"], found.detail["classes"]) == ("probabilities", 3)


def chosen(tmp_path, labels, **outputs):
    np.savez(tmp_path / "x.npz", x=np.arange(len(labels)), labels=labels)
    indexed(tmp_path, arrays=tmp_path / "x.npz")
    described = {
        name: {"sigmoid": False, "dtype": "float32"}
        | (each if isinstance(each, dict) else {"shape": [1, each]})
        for name, each in outputs.items()
    }
    model = {"outputs": described, "batch": 1}
    return ground_truth(tmp_path, model, tmp_path / "index.json").description["scores"]


@pytest.mark.parametrize(
    ("labels", "outputs"),
    [
        (["a", "b", "c"], {"first": 32, "right": 3}),
        ([0, 1, 2], {"first": 32, "right": 3}),
        ([0, 1, 2], {"embedding": 32, "right": 10}),
        ([0, 1, 7], {"first": 4, "right": 10}),
        ([0, 1, 2], {"right": 3, "second": 3}),
        ([0, 1, 2], {"best": {"shape": [1, 3], "picks_from": 10}, "right": 10}),
        ([0, 1, 1], {"right": {"shape": [1], "dtype": "int64", "picks_from": 2}}),
    ],
)
def test_the_output_that_fits_the_labels_holds_the_scores(tmp_path, labels, outputs):
    assert chosen(tmp_path, labels, **outputs) == "right"


def test_where_no_output_fits_the_one_that_was_read_is_named(tmp_path):
    with pytest.raises(Failed, match=r"output 'a' \(`scores` can name 'b' of 9\): .*has 8 classes"):
        chosen(tmp_path, ["x", "y", "z"], a=8, b=9)


@pytest.mark.parametrize(
    ("labels", "output"),
    [
        ([0, 1, 0], {"shape": [1], "dtype": "int64", "picks_from": 10}),
        ([0, 1, 2], {"shape": [1, 1], "dtype": "int32"}),
        ([0, 1, 2], {"shape": [1, 5], "dtype": "int64", "picks_from": 10}),
    ],
)
def test_an_index_is_not_taken_for_scores(tmp_path, labels, output):
    with pytest.raises(Failed, match="'y' is a class index, and quality needs the scores"):
        chosen(tmp_path, labels, y=output)
