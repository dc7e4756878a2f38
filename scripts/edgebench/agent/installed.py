"""The versions of what this Python has. Importing a runtime to ask it would take seconds."""

import hashlib
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Iterable, Iterator, List, Optional

if TYPE_CHECKING:
    from edgebench.api.facts import Installed

UNKNOWN = "unknown"
IMPORT_TIME_LIMIT_S = 10
PRINT_VERSION = """\
import importlib, sys
sys.modules["openvino_telemetry"] = None  # which would report the import
print("\\n" + importlib.import_module(sys.argv[1]).__version__)
"""
PRINT_RUNTIMES = """
sys.path[:] = filter(None, sys.path)
found = {name: each for name, each in versions(sys.argv[1:]).items() if each}
print("\\n" + json.dumps({"runtimes": found, "builds": builds(found)}))
"""
ASK_LIMIT_S = 40


def under(python: str, source: str, modules: Iterable[str]) -> Optional["Installed"]:
    """What another Python has; None if it does not run. `source` is the text of this module, which
    a board that is only being probed has in no file."""
    command = [os.path.expanduser(python), "-B", "-c", source + PRINT_RUNTIMES, *modules]  # noqa: PTH111
    try:
        printed = subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=ASK_LIMIT_S)
        return json.loads(printed.decode().splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None


def versions(modules: Iterable[str]) -> Dict[str, Optional[str]]:
    return {module: version(module) for module in modules}


def version(module: str) -> Optional[str]:
    """None if the package is absent; `UNKNOWN` if it has no metadata and does not import."""
    folder = package_folder(module)
    if folder is None:
        return None
    declared = set(_declared_versions(module, folder))
    # Several mean that one distribution was installed over another.
    return declared.pop() if len(declared) == 1 else _imported_version(module)


def builds(modules: Iterable[str]) -> Dict[str, str]:
    """Tells two builds of one version apart, by the names and sizes of their libraries."""
    found = {}
    for module in modules:
        folder = package_folder(module)
        if folder:
            libraries = filter(Path.is_file, folder.rglob("*.so*"))
            listing = sorted((each.name, each.stat().st_size) for each in libraries)
            found[module] = hashlib.sha256(ascii(listing).encode()).hexdigest()[:8]
    return found


def file_key(path: str) -> str:
    """Stands for a path in a device's facts, which are passed on."""
    return hashlib.sha256(path.encode()).hexdigest()[:8]


def of_named(
    files: Iterable[str], pythons: Iterable[str], modules: List[str], source: str
) -> Dict[str, Any]:
    """The facts of what backends name on a device. None for one that cannot be read or run."""
    return {
        "files": {file_key(each): _digest(Path(each)) for each in files},
        "pythons": {file_key(each): under(each, source, modules) for each in pythons},
    }


def _digest(file: Path) -> Optional[str]:
    digest = hashlib.sha256()
    try:
        with file.expanduser().open("rb") as content:
            for block in iter(lambda: content.read(2**20), b""):
                digest.update(block)
    except (OSError, RuntimeError):  # the latter for the home of an unknown user
        return None
    return digest.hexdigest()[:16]


def c_library() -> str:
    """Before Python 3.8, `platform.libc_ver` tells only what Python was linked against."""
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (OSError, ValueError):
        return "musl" if "ld-musl" in _text(Path("/proc/self/maps")) else ""


def is_older(version: str, than: str) -> bool:
    """By major and minor number. False where either has none."""
    first, second = (re.match(r"(\d+)\.(\d+)", each) for each in (version, than))
    if not (first and second):
        return False
    return [*map(int, first.groups())] < [*map(int, second.groups())]


def package_folder(module: str) -> Optional[Path]:
    try:
        spec = importlib.util.find_spec(module)
    except ImportError:  # of the namespace, for a name such as iree.runtime
        return None
    # Any folder of that name has a spec, even what an uninstaller left behind, but no location.
    return Path(spec.origin).parent if spec and spec.origin and spec.has_location else None


def _declared_versions(module: str, package: Path) -> Iterator[str]:
    """Vendors add to the name: onnxruntime comes as onnxruntime_gpu and as onnxruntime_tidl."""
    site = package.parents[module.count(".")]
    for metadata in site.glob("*{}*-info".format(package.name)):
        if _provides(metadata, module):
            fields = _text(metadata / "METADATA") or _text(metadata / "PKG-INFO")
            yield from re.findall(r"^Version: *(\S+)", fields, re.M)[:1]


def _provides(metadata: Path, module: str) -> bool:
    files = _text(metadata / "RECORD")
    if files:
        return "\n{}/__init__.py,".format(module.replace(".", "/")) in "\n" + files
    return module in _text(metadata / "top_level.txt").split()


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _imported_version(module: str) -> str:
    try:
        printed = subprocess.check_output(
            [sys.executable, "-B", "-c", PRINT_VERSION, module],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=dict(os.environ, ORT_DISABLE_TELEMETRY="1"),
            timeout=IMPORT_TIME_LIMIT_S,
        )
    except subprocess.SubprocessError:
        return UNKNOWN
    return printed.decode(errors="replace").rstrip().rpartition("\n")[2] or UNKNOWN
