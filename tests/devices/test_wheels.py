"""Choosing and fetching a board's runtime, from a package index in a folder."""

import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version

import pytest

from edgebench.api.backend import RuntimePackage
from edgebench.backends.registry import BACKENDS
from edgebench.devices import runtimes
from edgebench.engine import environments
from edgebench.errors import Failed, Transient, Unsupported
from edgebench.files import sha256_of

ENGINE = RuntimePackage("engine", "engine", needs=("helper",), unused=("engine/compiler.*",))
BACKEND = replace(
    BACKENDS["iree"],
    environment="tool",
    packages=(ENGINE, RuntimePackage("old_engine", "old-engine")),
)
# The helper is needed on the board's architecture and Python, and not on the host's.
REQUIRES = ["numpy", "extras", "helper; platform_machine == 'aarch64' and python_version < '3.9'"]
WHEELS = [
    ("engine", "3.0", "cp311-cp311-manylinux_2_28_aarch64"),
    ("engine", "2.0", "cp311-cp311-manylinux_2_28_aarch64"),
    ("engine", "1.9", "cp311-cp311-manylinux2014_aarch64"),
    ("engine", "1.8", "cp38-cp38-manylinux_2_27_aarch64.manylinux_2_28_aarch64"),
    ("engine", "1.7", "cp38-cp38-manylinux2014_aarch64"),
    ("engine", "1.6", "cp311-cp311-musllinux_1_2_aarch64"),
    ("old_engine", "2.5", "cp36-cp36m-manylinux2014_aarch64"),
    *((name, "1.19.4", "py3-none-any") for name in ("numpy", "helper", "extras")),
    *(("numpy", number, "py3-none-any") for number in ("1.19.5", "2.4", "2.5")),
]


def write_wheel(index, name, number, tag):
    file = index / name.replace("_", "-") / f"{name}-{number}-{tag}.whl"
    file.parent.mkdir(parents=True, exist_ok=True)
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {number}"]
    fields += [f"Requires-Dist: {each}" for each in REQUIRES if name == "engine"]
    with zipfile.ZipFile(file, "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", number)
        wheel.writestr(f"{name}/compiler.so", "")
        wheel.writestr(f"{name}-{number}.dist-info/METADATA", "\n".join(fields))
        wheel.writestr(f"{name}-{number}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        wheel.writestr(f"{name}-{number}.dist-info/RECORD", "")
    with (file.parent / "index.html").open("a") as page:
        page.write(f'<a href="{file.name}#sha256={sha256_of(file)}">{file.name}</a>\n')
    return file


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = tmp_path / "index"
    files = {wheel[:2]: write_wheel(index, *wheel) for wheel in WHEELS}
    pins = [("engine", "2.0"), ("numpy", "2.4")]
    lock = [f"{'=='.join(pin)} \\\n    --hash=sha256:{sha256_of(files[pin])}\n" for pin in pins]
    (tmp_path / "tool.txt").write_text("".join(lock))
    monkeypatch.setattr(environments, "LOCKS", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.as_uri())
    monkeypatch.setenv("UV_OFFLINE", "1")
    return index


def board(python="3.11.2", libc="glibc 2.36", arch="aarch64", **own):
    return {"arch": arch, "python": python, "os": f"Linux {libc}", "runtimes": own}


def choose(facts):
    return runtimes.choose(BACKEND.packages, BACKEND.environment, facts)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (board(), "engine 2.0"),
        (board(libc="glibc 2.43"), "engine 2.0"),
        (board(libc="glibc 2.27"), "engine 1.9"),
        (board(libc="musl"), "engine 1.6"),
        (board("3.8.0", "glibc 2.27"), "engine 1.8"),
        (board("3.8.0", "glibc 2.23"), "engine 1.7"),
        (board("3.6.9", "glibc 2.27"), "old_engine 2.5"),
    ],
)
def test_a_board_gets_the_locked_version_or_else_the_newest_that_fits(index, facts, expected):
    choice = choose(facts)
    assert f"{choice.module} {choice.version}" == expected
    assert (choice.folder / choice.module / "__init__.py").read_text() == choice.version
    numpy = "2.4" if expected == "engine 2.0" else "1.19.4"
    assert (choice.folder / "numpy/__init__.py").read_text() == numpy


def test_only_what_the_board_loads_is_kept(index):
    folder = choose(board("3.8.0")).folder
    assert {each.name for each in folder.iterdir() if not each.suffix} == {
        "engine",
        "helper",
        "numpy",
    }
    assert [each.name for each in (folder / "engine").iterdir()] == ["__init__.py"]


def test_many_jobs_fetch_once_and_later_ones_need_no_index(index):
    def mark(_):
        return (choose(board()).folder / "engine").stat().st_ctime_ns

    with ThreadPoolExecutor(4) as jobs:
        marks = set(jobs.map(mark, range(4)))
    shutil.rmtree(index)
    assert marks == {mark(None)}


@pytest.mark.parametrize(
    "facts",
    [board("3.7.3"), board(arch="armv7l"), board(arch="x86_64"), board(libc="glibc 2.12")],
)
def test_a_platform_without_wheels_is_told_what_to_install(index, facts):
    expected = f"lacks engine or old-engine.* on {facts['arch']} .*install it and numpy"
    with pytest.raises(Unsupported, match=expected):
        choose(facts)


def test_a_failed_download_is_transient(index):
    index.rename(away := index.with_name("away"))
    with pytest.raises(Transient, match="engine could not be downloaded"):
        choose(board())
    away.rename(index)
    assert choose(board()).version == "2.0"


def test_a_wheel_that_differs_from_the_lock_is_refused(index):
    shutil.rmtree(index / "engine")
    write_wheel(index, "engine", "2.0", "py3-none-any")
    with pytest.raises(Transient, match="Hash mismatch"):
        choose(board())


@pytest.mark.parametrize(
    ("facts", "plan", "warning"),
    [
        (board(engine="2.0.1", numpy="2"), "the board's own engine 2.0.1", None),
        (board(engine="1.10", numpy="1"), "the board's own engine 1.10", "host's engine 2.0"),
        (board(old_engine="2.14", numpy="1"), "the board's own old_engine", "host's engine 2.0"),
        (board(engine="unknown", numpy="1"), "the board's own engine", "does not import"),
        (board(), "engine 2.0 for Python 3.11 on aarch64 Linux glibc 2.36, from wheels", None),
        (board("3.8.0"), "engine 1.8 for Python 3.8", "name a newer Python"),
    ],
)
def test_the_doctor_is_told_which_runtime_will_run(index, facts, plan, warning):
    said, warned = runtimes.assess(BACKEND, facts)
    assert said.startswith(plan)
    assert warning in warned if warning else warned is None
    assert environments.cache_folder().exists() == (not facts["runtimes"])


def test_a_vendors_runtime_is_not_held_against_the_hosts():
    facts = board(onnxruntime="1.15.0", numpy="1")
    assert runtimes.assess(BACKENDS["tidl"], facts) == ("the board's own onnxruntime 1.15.0", None)


def test_a_runtime_without_numpy_is_refused():
    with pytest.raises(Failed, match="own engine 2 has no numpy; install"):
        choose(board(engine="2", numpy=None))


def test_the_hosts_versions_come_from_the_locks():
    found = runtimes.of_host(BACKENDS.values())
    assert list(found) == runtimes.modules(BACKENDS.values())
    here = {"numpy": "numpy", "onnxruntime": "onnxruntime", "tvm": "apache-tvm"}
    assert found.items() >= {(module, version(wheel)) for module, wheel in here.items()}
    assert found["ai_edge_litert"] and found["tflite_runtime"] is None
