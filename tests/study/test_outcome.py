"""The last lines of a run, and its exit status."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from edgebench import paths
from edgebench.files import write_json
from edgebench.study.outcome import conclude


def rows(*statuses):
    return [{"status": status} for status in statuses]


@pytest.mark.parametrize(
    ("variants", "imports", "points", "strict", "complaint"),
    [
        (["ok"], [], ["failed"], False, None),
        (["ok"], ["failed"], ["failed"], True, "strict is set, and 2 of 3 rows failed."),
        (["failed"], ["ok"], ["ok"], False, "no variant could be measured."),
        ([], ["failed"], ["ok"], False, "no log could be read."),
        ([], ["ok"], ["ok"], True, None),
        ([], [], ["unsupported"], False, "no point could be measured"),
    ],
)
def test_a_sweep_gets_one_line_and_hides_no_failure(
    tmp_path, monkeypatch, capsys, variants, imports, points, strict, complaint
):
    monkeypatch.chdir(tmp_path)
    write_json(Path(paths.SUMMARY_JSON), {"rows": rows(*variants), "imports": rows(*imports)})
    write_json(Path(paths.SWEEP_JSON.format(sweep="s")), {"rows": rows(*points)})
    Path(paths.SUMMARY_TEXT).touch()
    has_summary = bool(variants or imports)
    study = SimpleNamespace(variants=variants, has_summary=has_summary, sweeps=["s"], strict=strict)
    if complaint:
        with pytest.raises(SystemExit, match="1"):
            conclude(study)
    else:
        conclude(study)
    printed = capsys.readouterr()
    assert printed.out.count("Sweep s") == 1
    assert (complaint or "") in printed.err
