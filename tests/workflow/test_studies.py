"""The studies for accelerators are planned as written, but for the board's address."""

import re
import sys

import pytest

from edgebench.study.config.yaml_file import read_config
from support.nvidia import FakeNvidia
from support.sshd import SshBoard
from support.studies import PROJECT
from support.ti.machines import TiBoard

BOARDS = {
    "orin": lambda folder: FakeNvidia(folder, "10.3", "agx-orin"),
    "nano": lambda folder: FakeNvidia(folder, "8.2", "nano"),
    "am62a": TiBoard,
    "dla-gemm": lambda folder: FakeNvidia(folder, "10.3", "agx-orin"),
}
VARIANTS = {"orin": 3 * 17, "nano": 3 * 4, "am62a": 3 * 4, "dla-gemm": 8 * 4}


def empty_data(text, root):
    """A dry run opens none of the files."""
    paths = [root / name for name in re.findall(r"\$EDGEBENCH_DATA/([\w./-]+)", text)]
    for path in paths:
        (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
        path.touch()
    return str(root)


@pytest.mark.parametrize("name", BOARDS)
def test_a_dry_run_plans_every_variant(study, tmp_path, name):
    file = PROJECT / "studies" / f"{name}.yaml"
    study.config = read_config(file)
    study.variables |= {
        "EDGEBENCH_DATA": empty_data(file.read_text(), tmp_path / "data"),
        "TIDL_TOOLS_PATH": str(tmp_path / "data"),
        "TIDL_PYTHON": sys.executable,
    }
    (tmp_path / "examples").symlink_to(PROJECT / "examples")
    made_up = BOARDS[name](tmp_path / "made-up")
    with SshBoard(tmp_path / "board", made_up.python, made_up.variables) as board:
        (device,) = study.config["devices"].values()
        device |= board.entry()
        output = study.run("--dry-run", "--quiet", "rules")
        assert board.logins() == 1
    assert re.search(r"^evaluate +(\d+)$", output, re.M)[1] == str(VARIANTS[name])
    warnings = re.findall(r"^edgebench: (.*)", output, re.M)
    # TVM's rows depend on the host's nvcc and linker.
    assert [each for each in warnings if not each.startswith("the rows of tvm-")] == []
