"""Snakemake's insides are touched in one module, and only in the release that is tested."""

import ast
import re
import tomllib

import pytest
import snakemake
from packaging.requirements import Requirement
from packaging.version import Version

from edgebench.engine.environments import LOCKS, SCRIPTS, locked_versions
from edgebench.engine.snakemake import TESTED_RELEASE, Engine
from support.studies import PROJECT

SNAKEFILE = (PROJECT / "Snakefile").read_text()
DEPENDENCIES = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]


def touches_snakemake(node):
    match node:
        case ast.Import(names):
            return any(each.name.startswith("snakemake") for each in names)
        case ast.ImportFrom(module):
            return (module or "").startswith("snakemake")
        case ast.Name("workflow") | ast.Attribute(attr="workflow" | "_workflow"):
            return True
    return False


def test_one_module_imports_snakemake_or_holds_its_workflow():
    touching = [
        str(file.relative_to(SCRIPTS))
        for file in SCRIPTS.rglob("*.py")
        if re.search("snakemake|workflow", text := file.read_text())
        and any(map(touches_snakemake, ast.walk(ast.parse(text))))
    ]
    assert touching == ["edgebench/engine/snakemake.py"]


def test_the_rules_use_only_what_snakemake_documents():
    text = "".join([SNAKEFILE, *(file.read_text() for file in PROJECT.glob("rules/*.smk"))])
    assert re.findall(r"^(?:from|import) snakemake.*", text, re.M) == [
        "from snakemake.utils import min_version"
    ]
    assert re.findall(r"(?<!/)\b_?workflow\.(\w+)", text) == ["current_basedir"]


@pytest.mark.parametrize("package", ["snakemake", "snakemake-executor-plugin-slurm"])
def test_only_the_locked_release_can_be_installed(package):
    (allowed,) = (each.specifier for each in map(Requirement, DEPENDENCIES) if each.name == package)
    locked = Version(locked_versions("workflow")[package])
    assert str(locked) == locked_versions("dev")[package]
    assert allowed == f">={locked.major}.{locked.minor},<{locked.major}.{locked.minor + 1}"


def test_the_wheel_needs_what_the_checkout_installs():
    assert (LOCKS / "workflow.in").read_text().splitlines()[1:] == DEPENDENCIES


def test_the_snakefile_refuses_another_release(monkeypatch, capsys):
    assert locked_versions("workflow")["snakemake"].startswith(f"{TESTED_RELEASE}.")
    assert f'min_version("{TESTED_RELEASE}")' in SNAKEFILE
    monkeypatch.setattr(snakemake, "__version__", f"{TESTED_RELEASE}1.0")
    with pytest.raises(SystemExit, match="2"):
        Engine(None)
    assert f"needs Snakemake {TESTED_RELEASE}, not" in capsys.readouterr().err
