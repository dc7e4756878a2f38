"""The report's text, tables and symbols, without drawing anything."""

import re

import pytest

from edgebench.analysis.quantities import points, significant
from edgebench.analysis.rows import Group
from edgebench.report.content.outline import compose
from edgebench.report.document import Paragraph
from edgebench.report.figures import file_stems
from edgebench.report.markdown import escape, to_markdown
from edgebench.report.terminal import to_terminal
from edgebench.report.theme import Symbols
from report.made_up_rows import awkward_study, failed, measured, quantized_source, study
from report.made_up_tasks import as_detector


def markdown_of(rows):
    return to_markdown(compose(rows))


@pytest.mark.parametrize(
    ("value", "text"), [(None, ""), (0.04213, "0.0421"), (9.996, "10.0"), (1250.4, "1,250")]
)
def test_numbers_keep_three_digits(value, text):
    assert significant(value) == text


def test_a_change_that_rounds_to_nothing_has_no_sign():
    assert [points(-1e-7), points(-0.0123), points(0.01)] == ["0.00", "−1.23", "+1.00"]


def test_markup_in_names_is_escaped():
    assert escape("$x$ | <b> *a* _b_ c_d\ne") == r"\$x\$ \| \<b\> \*a\* \_b\_ c_d e"
    assert to_markdown([Paragraph("1. a"), Paragraph("- b")]) == "1\\. a\n\n\\- b\n"


def test_names_do_not_add_cells_to_markdown_tables():
    tables = [part for part in markdown_of(awkward_study()).split("\n\n") if part.startswith("|")]
    assert tables
    for table in tables:
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1


def test_a_failed_row_has_empty_cells_and_its_reason():
    text = markdown_of([measured(), failed()])
    assert re.search(r"^\| tvm \| int8 \|(  \|)+ failed \|$", text, re.MULTILINE)
    assert "The compiler crashed" in text


def test_an_ok_row_says_why_it_has_no_speedup():
    rows = [measured("a", speedup=None, latency_ms=3, reason="The baseline failed.")]
    assert "a/fp32: No speedup measured. The baseline failed." in to_terminal(rows)


def test_shared_findings_and_notes_are_given_once():
    text = markdown_of([measured(name, codes=["noisy"]) for name in "abc"])
    assert text.count("The measurement behind noisy") == 1
    assert text.count("Try the usual remedy for noisy") == 1
    assert text.count("3 calibration images") == 1


def test_many_answers_start_with_an_overview():
    assert "| Model | Device | Answer |" in markdown_of(study(models="abcde"))


def test_file_names_are_safe_and_unique():
    names = ["a b", "A/B", "a-b", "../..", "模型", "é" * 300]
    stems = file_stems([Group(name, "local", []) for name in names])
    assert len(set(stems)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{0,90}", stem) for stem in stems)


def test_backends_and_precisions_each_have_their_own_symbol():
    rows = study(backends="abcdefghijkl", precisions="vwxyz")
    assert len({Symbols(rows).of(row) for row in rows}) == 60


def test_the_terminal_text_is_narrow_and_ends_with_the_table():
    lines = to_terminal(study(models=("resnet18", "mobilenet"))).splitlines()
    assert lines[0].startswith("resnet18 on local: Probably ship")
    assert lines[-1].split()[:2] == ["tvm", "int8"]
    assert max(map(len, lines)) <= 110


def test_long_names_wrap_within_the_terminal_table():
    table = to_terminal([measured("b" * 90, "p" * 90)]).split("\n\n")[-1]
    assert max(map(len, table.splitlines())) <= 110


def test_a_quantized_source_is_explained_once():
    rows = quantized_source()
    assert "every fp32 and fp16 variant: The source is already quantized" in to_terminal(rows)
    for text in (to_terminal(rows), markdown_of(rows)):
        assert text.count("already quantized") == 1
        assert "baseline onnxruntime" not in text


def test_a_quantized_source_misses_only_a_baseline_that_could_exist():
    rows = [row for row in quantized_source() if row["status"] == "ok"]
    assert "No speedup" not in to_terminal(rows)
    for row in rows:
        row["detail"]["baseline"] = "other/int8"
    assert "No speedup" in to_terminal(rows)


def test_a_quantized_source_keeps_the_failure_of_an_int8_variant():
    assert "other/int8: The compiler crashed" in to_terminal([*quantized_source(), failed("other")])


def test_a_precision_is_not_named_whole_when_one_of_its_variants_is_spared():
    rows = [failed("a"), failed("b"), measured("c", "int8")]
    assert "a/int8, b/int8: The compiler crashed" in to_terminal(rows)


def test_each_task_has_its_own_quality_table(tmp_path):
    rows = [measured(), *as_detector([measured(model="yolox")], 3, tmp_path)]
    text = markdown_of(rows)
    classifier, detector = (line for line in text.splitlines() if "| Agreement" in line)
    assert [title in classifier for title in ("Top-5", "SQNR", "AP50")] == [True, True, False]
    assert [title in detector for title in ("Top-5", "SQNR", "AP50")] == [False, False, True]
    assert "| 85.1 | 62.3 |" in text.replace("**", "")
    assert "yolox on local · batch 1 · AP on 1,000 samples" in to_terminal(rows)


def test_the_export_check_and_the_decoding_are_recorded(tmp_path):
    check = {"framework": "TensorFlow 2.22.0", "sqnr_db": 118.2, "samples": 8}
    text = markdown_of(as_detector([measured(export_check=check)], 3, tmp_path))
    assert "compared with TensorFlow 2.22.0 on 8 samples: 118 dB" in text
    assert "decode yolox; confidence 0.001; nms_iou 0.65; max_detections 300" in text
