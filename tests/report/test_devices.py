"""What the report says about boards: real, emulated and never reached."""

import pytest

from edgebench.analysis.priorities import rows_by_finding
from edgebench.analysis.recommendation import decide
from edgebench.analysis.rows import group_rows
from edgebench.report.content.outline import compose
from edgebench.report.document import Callout, Chart, Table
from edgebench.report.markdown import to_markdown
from edgebench.report.terminal import to_terminal
from report.drawn import pages_of
from report.made_up_boards import CAUSE, ORIN, emulated, lab, on_orin, on_pi, unreached
from report.made_up_rows import failed, measured, random_weights, study, unlabelled


def markdown_of(rows):
    return to_markdown(compose(rows))


def blocks_of(kind, rows):
    return [block for block in compose(rows) if isinstance(block, kind)]


def test_an_emulated_device_tells_quality_but_recommends_nothing():
    rows = emulated(
        [
            measured(),
            measured("a", "int8", speedup=3, delta=-0.005, verdict="likely"),
            measured("b", "int8", speedup=4, delta=-0.1, verdict="drop"),
            measured("c", speedup=5, codes=["output_mismatch"]),
        ]
    )
    (callout,) = blocks_of(Callout, rows)
    assert callout.headline == "Quality only: 2 of 4 variants within the allowed loss"
    assert callout.sentences[1:5] == [
        "Shown to lose no more than the allowed 1 %: onnxruntime/fp32 (70.0 %).",
        "Likely to lose no more than the allowed 1 %: a/int8 (69.5 %).",
        "Losing a class, or more than the allowed 1 %: b/int8 (60.0 %).",
        "Wrong outputs: c/fp32 (70.0 %).",
    ]
    assert decide(*group_rows(rows)).winner is None


@pytest.mark.parametrize("variant", [measured, unlabelled, random_weights])
def test_emulated_times_never_rank(variant):
    rows = emulated([variant(), variant("a", speedup=3)])
    for text in (markdown_of(rows), " ".join(to_terminal(rows).split())):
        assert "Emulated times say nothing about real hardware" in text
        for claim in ("Ship ", "a/fp32 is fast", "It takes", "(recommended)", "| **"):
            assert claim not in text


def test_only_the_emulated_device_is_marked_in_every_table_and_figure():
    rows = [*on_pi([measured(device="pi")]), *emulated([measured(device="qemu")])]
    overview, *tables = blocks_of(Table, rows)
    assert [row.cells[1::2][:2] for row in overview.sections[0].rows] == [
        ["pi", "30.0"],
        ["qemu (emulated)", ""],
    ]
    titles = [section.title for table in tables for section in table.sections]
    titles += [chart.title for chart in blocks_of(Chart, rows)]
    titles += [line for line in to_terminal(rows).splitlines() if line.startswith("resnet18")]
    assert sum("qemu" in title for title in titles) == len(titles) / 2 >= 12
    assert all(("qemu" in title) == ("(emulated)" in title) for title in titles)


def test_a_finding_about_time_says_when_it_is_emulated():
    text = markdown_of(emulated([measured(codes=["no_speedup", "few_samples"])]))
    assert "In emulated time: The measurement behind no_speedup" in text
    assert text.count("In emulated time") == 1


def test_a_board_that_was_never_reached_is_told_once():
    rows = [measured(model="a"), measured(model="b"), *unreached(models="ab")]
    for text in (markdown_of(rows), " ".join(to_terminal(rows).split())):
        assert text.count("could not be measured") == text.count(CAUSE) == 1
        assert "first of 6 logs: results/" in text
        assert "Not measured" not in text
    assert [(callout.subject, callout.tone) for callout in blocks_of(Callout, rows)] == [
        ("attic", "bad"),
        ("a on local", "good"),
        ("b on local", "good"),
    ]


def test_a_board_that_was_never_reached_is_on_page_one_of_a_large_study():
    rows = [*(measured(model=name) for name in "abcdefghijkl"), *unreached()]
    text = [block for block in compose(rows) if not isinstance(block, Chart)]
    assert CAUSE in pages_of(text)[0]


def test_other_faults_on_an_unreached_board_are_not_lost():
    rows = unreached()
    rows[0]["reason"] = "export failed: no such layer (stays; log: export.log)."
    rows[1] |= {"status": "unsupported", "reason": "There is no such build."}
    text = " ".join(to_terminal(rows).split())
    assert "onnxruntime/int8: no such layer" in text
    assert "litert/int8: There is no such build." in text
    assert f"tvm/int8: {CAUSE}" in text


def test_a_board_that_went_down_keeps_its_answer_and_has_one_reason():
    rows = [measured(device="attic"), *unreached()[:2]]
    for row in rows:
        row["detail"]["device_facts"] = ORIN
    text = markdown_of(rows)
    assert "Ship onnxruntime/fp32" in text
    assert text.partition("## Not measured")[2].count(CAUSE) == 1


def test_the_facts_of_a_board_and_what_was_set_on_it():
    text = markdown_of(lab()).partition("### Device pi")[2]
    pi, orin, same_orin = text.split("### Device ")[:3]
    assert "**Board**: Raspberry Pi 5 Model B Rev 1.0" in pi
    assert "**Runtimes, the board's own**: onnxruntime 1.2.3\n" in pi
    assert "**Runtimes, brought by edgebench**: litert 2.0, tvm 2.0\n" in pi
    assert "only on CPUs 0,2-3" in pi
    assert not any(word in pi for word in ("Accelerator", "Power", "DDR", "Emulated", "None"))
    assert "**Memory**: 7,900 MB, DDR at 6,400 MT/s" in orin
    assert "performance governor, power mode 15W" in orin
    assert "MAXN" not in orin
    assert "as for orin-15w" in same_orin
    assert "power mode 25W" in same_orin


def test_a_power_mode_that_was_left_alone_is_the_boards_own():
    assert "**Power mode**: MAXN" in markdown_of([measured(device_facts=ORIN)])


def test_power_is_told_only_where_it_was_measured():
    rows = on_orin([measured(device="orin"), measured("a", device="orin", speedup=0.5)])
    with_power, without = markdown_of(rows), markdown_of([measured()])
    assert "At 7.50 W, a batch costs 225 mJ." in with_power
    assert "| GPU (%) | Accelerator memory (MB) | Power (W) | Energy (mJ) |" in with_power
    # Under both kinds of figure, and under the table.
    assert with_power.count("Power on orin is from tegrastats, VDD_IN: the whole module.") == 3
    assert not any(word in without for word in ("Power", "Energy", "GPU", "Accelerator"))


def test_the_terminal_table_stays_narrow_with_power():
    rows = on_orin([*study(backends=["b" * 40], precisions=["p" * 40]), failed()])
    rows[-1]["status"] = "unsupported"
    table = to_terminal(rows).split("\n\n")[-1].splitlines()
    assert table[0].split()[-3:] == ["Power", "Energy", "Verdict"]
    assert max(map(len, table)) <= 110


def test_throttling_comes_right_after_wrong_results():
    rows = [measured(codes=["noisy", "throttled"]), measured(codes=["throttled", "quality_drop"])]
    assert list(rows_by_finding(rows)) == ["quality_drop", "throttled", "noisy"]


def test_devices_that_share_a_finding_are_named_together():
    rows = [
        measured(backend, device=device, codes=["noisy"] if backend == "a" else [])
        for device in ("pi", "orin")
        for backend in "ab"
    ]
    assert "**pi, orin · a/fp32**: The measurement behind noisy" in markdown_of(rows)
