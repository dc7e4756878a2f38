"""The CSV files, the terminal's table, and the jobs that do without their libraries."""

import subprocess
import sys

from rich.cells import cell_len

from edgebench.engine.environments import child_variables
from edgebench.report.csv_table import write_csv
from edgebench.report.terminal import WIDTH, to_terminal
from report.made_up_boards import on_orin
from report.made_up_rows import awkward_study, measured


def test_cells_keep_their_types_and_a_formula_stays_text(tmp_path):
    rows = [
        {"count": 2**60 + 1, "value": 0.1 + 0.2, "text": "=1+1", "more": {"é": 1}, "unlisted": 1},
        {"count": None, "value": -3, "text": 'a, "b"', "more": None},
        {"count": 7, "value": float("inf"), "text": "NA", "more": True},
    ]
    write_csv(rows, tmp_path / "a.csv", ["count", "value", "text", "more"])
    assert (tmp_path / "a.csv").read_bytes().decode().split("\r\n") == [
        "count,value,text,more",
        '1152921504606846977,0.30000000000000004,\'=1+1,"{""é"": 1}"',
        ',-3,"a, ""b""",',
        "7,inf,NA,True",
        "",
    ]


def test_a_column_that_a_row_lacks_is_empty(tmp_path):
    write_csv([{"a": 1}, {"a": 2, "b": 3}], tmp_path / "a.csv", ["a", "b", "c"])
    assert (tmp_path / "a.csv").read_bytes() == b"a,b,c\r\n1,,\r\n2,3,\r\n"


def test_a_study_without_rows_still_has_its_header(tmp_path):
    write_csv([], tmp_path / "a.csv", ["a", "b"])
    assert (tmp_path / "a.csv").read_bytes() == b"a,b\r\n"


def test_the_terminals_columns_line_up_whatever_the_names(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    names = ["后端", "[bold]x[/]", ":smile:"]
    text = to_terminal([measured(name) for name in names])
    assert "\x1b" not in text
    lines = text.splitlines()[-3:]
    assert [line.split()[0] for line in lines] == names
    assert len({cell_len(line) for line in lines}) == 1


def test_long_names_wrap_and_numbers_stay_whole():
    table = to_terminal(on_orin(awkward_study())).split("\n\n")[-1]
    assert all(len(line) <= WIDTH for line in table.splitlines() if "board_name" not in line)
    assert ("2,940 to 3,060" in table, table.count("W")) == (True, 90 + 1)  # and the unit of power


def test_jobs_that_draw_no_chart_import_neither_pandas_nor_seaborn():
    stages = ", ".join(
        f"edgebench.stages.{name}" for name in ("evaluate", "preview", "deploy", "compare")
    )
    code = f"import sys, {stages}; print(*{{'pandas', 'seaborn'}} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code], env=child_variables()).strip()
