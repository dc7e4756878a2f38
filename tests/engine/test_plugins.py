"""How other packages' plug-ins are found, and what a job gets of them."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from edgebench.api import plugins
from edgebench.engine import environments, fingerprints
from edgebench.errors import ConfigError
from edgebench.study.config import loading
from edgebench.study.config.backends import whole_schema
from edgebench.study.config.resolve import build_study

SPEC = """\
from dataclasses import replace
from edgebench.backends.onnxruntime.spec import BACKEND as ORT
BACKEND = replace(ORT, environment={environment!r})
"""
CACHES = (plugins.installed, environments.import_path, fingerprints.of_code)
CACHES += (fingerprints.of_content, fingerprints.files_of, fingerprints._imports)
CACHES += (fingerprints._of_data,)


def forget():
    importlib.invalidate_caches()
    for each in CACHES:
        each.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution in a site-packages that also holds what no job may see."""
    site = tmp_path / "site"
    site.mkdir()
    (site / "stranger.py").touch()
    (tmp_path / "m.onnx").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def install(name, target, files, kind="backends"):
        entry = {f"{name}-1.dist-info/entry_points.txt": f"[edgebench.{kind}]\n{name}={target}"}
        for path, text in (files | entry).items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_text(text)
        forget()

    yield install
    for name in [name for name in sys.modules if name.startswith("acme")]:
        del sys.modules[name]
    forget()


def study_of(**settings):
    return build_study(*loading.load({"models": {"m": {"source": "m.onnx"}}, **settings}, {}))


def imports_in_a_job(module):
    command = [sys.executable, "-S", "-c", f"import {module}"]
    variables = environments.child_variables()
    return subprocess.run(command, env=variables, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("module", "files"),
    [
        ("acme", ["acme.py"]),
        ("acme.spec", ["acme/__init__.py", "acme/spec.py"]),
        ("acme.npu.spec", ["acme/npu/__init__.py", "acme/npu/spec.py", "acme/other.py"]),
    ],
    ids=["module", "package", "namespace"],
)
def test_a_job_imports_the_plug_in_and_nothing_beside_it(install, module, files):
    install("acme", f"{module}:BACKEND", dict.fromkeys(files, ""))
    assert imports_in_a_job(module)
    assert not imports_in_a_job("stranger")
    assert not imports_in_a_job("acme.other")


def test_an_editable_install_is_followed_to_a_folder_of_another_name(install, monkeypatch):
    Path("src").mkdir()
    Path("src/__init__.py").touch()
    Path("src/spec.py").touch()

    class Finder:  # as setuptools installs one
        @staticmethod
        def find_spec(name, *_):
            if name == "acme":
                return importlib.util.spec_from_file_location(name, Path("src/__init__.py"))
            return None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Finder])
    install("acme", "acme.spec:BACKEND", {})
    assert imports_in_a_job("acme.spec")


def test_an_edit_changes_the_fingerprints_of_only_what_imports_it(install):
    def taken():
        modules = ("acme.build", "acme.runtime", "edgebench.stages.compile")
        return [fingerprints.of_code((module,), ("acme/lock.txt",)) for module in modules]

    files = dict.fromkeys(["acme/__init__.py", "acme/runtime.py", "acme/lock.txt"], "")
    files |= {"acme/build.py": "from . import passes", "acme/passes.py": ""}
    install("acme", "acme.spec:BACKEND", files)
    for edited, expected in [("passes.py", [True, False, False]), ("lock.txt", [True] * 3)]:
        before = taken()
        install("acme", "acme.spec:BACKEND", {f"acme/{edited}": "# edited"})
        assert [old != new for old, new in zip(before, taken(), strict=True)] == expected


@pytest.mark.parametrize(
    ("edited", "is_noticed"),
    [("tables/scales.json", True), ("lock.txt", False), ("__pycache__/build.pyc", False)],
)
def test_a_plug_ins_data_counts_for_the_jobs_that_load_it(install, edited, is_noticed):
    def taken():
        modules = ("acme.build", "edgebench.stages.compile")
        return [fingerprints.of_code((module,), ()) for module in modules]

    files = ["__init__.py", "build.py", "lock.in", "lock.txt", "tables/scales.json"]
    install("acme", "acme.spec:BACKEND", {f"acme/{name}": "" for name in files})
    theirs, ours = taken()
    install("acme", "acme.spec:BACKEND", {f"acme/{edited}": "edited"})
    assert (taken()[0] != theirs, taken()[1]) == (is_noticed, ours)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "does not load .ModuleNotFoundError: No module named 'acme'"),
        ({"acme.py": "raise SystemExit('no\\nlicence')"}, "does not load .SystemExit: no licence"),
        ({"acme.py": "BACKEND = {}"}, "has the type dict, and must be a Backend"),
        ({"acme.py": SPEC.format(environment="acme/lock.txt")}, "its lock 'acme/lock.txt' is miss"),
        (
            {"acme/__init__.py": SPEC.format(environment="acme/lock.txt")}
            | dict.fromkeys(["acme/lock.in", "acme/lock.txt"], "numpy==2.0.0\n"),
            "must pin numpy, with hashes",
        ),
    ],
    ids=["absent", "exits", "wrong type", "no lock", "no hashes"],
)
def test_a_broken_plug_in_stops_only_a_study_that_names_it(install, files, cause):
    install("acme", "acme:BACKEND", files)
    assert "acme" not in study_of().backends
    assert "tvm" in whole_schema()["properties"]["backends"]["properties"]
    for named in ({"backends": ["acme"]}, {"devices": {"pc": {"backends": ["acme"]}}}):
        with pytest.raises(ConfigError, match=rf"\Abackends.acme: .*{cause}.*\Z"):
            study_of(**named)


def test_two_plug_ins_of_one_name_stop_only_a_study_that_names_it(install):
    install("tvm", "acme:BACKEND", {"acme.py": SPEC.format(environment="onnx")})
    assert study_of().variants
    with pytest.raises(ConfigError, match="shares its name with acme:BACKEND"):
        study_of(backends=["tvm"])


@pytest.mark.parametrize("kind", ["tasks", "boards", "sources"])
def test_a_broken_plug_in_of_another_kind_stops_no_study_either(install, kind):
    install("acme", "acme:PLUG_IN", {"acme.py": "raise OSError"}, kind)
    assert "acme" in plugins.discover(kind)
    assert study_of().variants and whole_schema()
