"""The report's tests draw made-up rows, so those must stay like the workflow's."""

import pytest

from edgebench.api.row import COLUMNS, Columns, as_row
from report import made_up_boards, made_up_layers, made_up_rows, made_up_tasks
from support.records import row_mismatches


def test_made_up_rows_have_the_real_rows_keys_and_types(tmp_path):
    rows = [
        *made_up_rows.quantized_source(),
        made_up_rows.random_weights(),
        *made_up_boards.lab(),
        *made_up_boards.on_accelerators(),
        *made_up_layers.all_profiled([made_up_rows.measured()]),
        *made_up_tasks.as_classifier([made_up_rows.measured()], 3),
        *made_up_tasks.as_detector([made_up_rows.measured()], 3, tmp_path),
    ]
    assert {each for row in rows for each in row_mismatches(row)} == set()


def test_a_row_that_has_drifted_is_noticed():
    row = made_up_rows.measured(macs="many")
    row["detail"]["palcement"] = row["detail"].pop("placement")
    assert row_mismatches(row) == [
        ".detail.palcement is no key of Detail",
        ".detail.placement is missing",
        ".macs is 'many', and no int",
    ]


def test_every_column_has_a_type_and_one_place():
    assert sorted(COLUMNS) == sorted(Columns.__annotations__)


def test_no_unknown_key_slides_into_the_detail():
    with pytest.raises(TypeError, match="palcement"):
        as_row({"model": "m"}, {"palcement": None})
