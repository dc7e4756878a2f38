import importlib

import pytest

from edgebench.agent import installed

FAILS = "raise ImportError('libcudart.so.10.2: cannot open shared object file')"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "engine").mkdir()
    return tmp_path


def write(site, files):
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    importlib.invalidate_caches()


def wheel(name, version, package="engine"):
    return {
        f"{name}-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nVersion: {version}\n",
        f"{name}-{version}.dist-info/RECORD": f"{package}/__init__.py,sha256=x,1\n",
    }


@pytest.mark.parametrize(
    "metadata",
    [
        wheel("engine", "1.10.0"),
        wheel("engine_gpu", "1.10.0"),
        wheel("apache_engine", "1.10.0") | wheel("apache_engine_ffi", "0.1", "engine_ffi"),
        {
            "engine.egg-info/PKG-INFO": "Version: 1.10.0",
            "engine.egg-info/top_level.txt": "engine\n",
        },
    ],
)
def test_metadata_gives_the_version_without_an_import(site, metadata):
    write(site, {"engine/__init__.py": FAILS, **metadata})
    assert installed.version("engine") == "1.10.0"


@pytest.mark.parametrize("metadata", [{}, wheel("engine", "1.9") | wheel("engine_gpu", "1.8")])
def test_without_clear_metadata_a_child_imports_it_and_writes_nothing(site, metadata):
    write(site, {"engine/__init__.py": "print('hello', end=''); __version__ = '1.8'", **metadata})
    assert installed.version("engine") == "1.8"
    assert not (site / "engine/__pycache__").exists()


def test_a_package_in_a_namespace_has_its_own_version(site):
    assert installed.version("maker.engine") is None
    (site / "maker").mkdir()
    write(site, {"maker/engine/__init__.py": "__version__ = '1.8'"})
    assert installed.version("maker.engine") == "1.8"
    write(site, wheel("maker_base_engine", "3.1", "maker/engine") | wheel("engine", "1.0"))
    assert installed.version("maker.engine") == "3.1"


def test_asking_for_a_version_loads_no_telemetry(site):
    reports = "try: import openvino_telemetry\nexcept ImportError: __version__ = '2026.5'"
    write(site, {"engine/__init__.py": reports, "openvino_telemetry/__init__.py": ""})
    assert installed.version("engine") == "2026.5"


@pytest.mark.parametrize("code", [FAILS, "import os; os._exit(9)", "import time; time.sleep(60)"])
def test_a_module_that_does_not_import_is_still_there(site, monkeypatch, code):
    monkeypatch.setattr(installed, "IMPORT_TIME_LIMIT_S", 0.3)
    write(site, {"engine/__init__.py": code})
    assert installed.version("engine") == installed.UNKNOWN


def test_a_bare_folder_and_its_metadata_are_not_a_module(site):
    write(site, wheel("engine", "1.0"))
    assert installed.versions(["engine", "no_engine"]) == {"engine": None, "no_engine": None}


@pytest.mark.parametrize(
    ("version", "older"),
    [("2.9.1", True), ("1.32", True), ("2.10.0.post1", False), ("2.14", False), ("unknown", False)],
)
def test_versions_are_compared_as_numbers(version, older):
    assert installed.is_older(version, "2.10") == older


def test_another_build_of_the_same_version_is_told_apart(site):
    write(site, {"engine/__init__.py": "", "engine/core.so": "cpu"})
    plain = installed.builds(["engine", "absent"])
    write(site, {"engine/core.so": "CPU", "engine/__init__.pyc": "bytecode"})
    assert installed.builds(["engine"]) == plain
    write(site, {"engine/libengine_cuda.so.1": "gpu"})
    assert installed.builds(["engine"]) != plain
