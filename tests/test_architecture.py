"""The rules of docs/architecture.md that a test can hold."""

import ast
import re
import subprocess
import sys

import pytest

from edgebench.analysis.findings import ADVICE
from edgebench.devices.bundles import device_side_code
from edgebench.engine.environments import LOCKS, SCRIPTS
from edgebench.engine.fingerprints import with_imports

PACKAGE = SCRIPTS / "edgebench"


def test_the_snakefile_loads_nothing_heavy():
    code = "import sys, edgebench.study.startup, edgebench.backends.registry as ours\n"
    code += "ours.BACKENDS.built_in; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=SCRIPTS, text=True).split()
    assert "edgebench.backends.tvm.spec" in loaded
    assert not {"numpy", "onnx", "tvm", "pandas", "PIL"}.intersection(loaded)


@pytest.mark.parametrize(
    "file", device_side_code(), ids=lambda file: str(file.relative_to(PACKAGE))
)
def test_device_side_code_stands_alone_and_has_python_3_6_syntax(file):
    ast.parse(file.read_text(), feature_version=(3, 6))
    assert set(with_imports([file], SCRIPTS)) <= set(device_side_code())


@pytest.mark.parametrize("lock", sorted(LOCKS.rglob("*.txt")), ids=lambda lock: lock.stem)
def test_a_lock_hashes_every_package_and_names_no_index(lock):
    requirements = lock.read_text().replace("\\\n", "").splitlines()
    assert requirements
    assert all("==" in line and "--hash=sha256:" in line for line in requirements)
    assert "://" not in lock.read_text()


def test_every_finding_has_its_entry_in_the_manual():
    page = (SCRIPTS.parent / "docs/troubleshooting.md").read_text()
    assert sorted(re.findall(r"^### (\w+)$", page, re.M)) == sorted(ADVICE)


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    for page in [SCRIPTS.parent / "README.md", *SCRIPTS.parent.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
