"""Wheels for a board's platform, downloaded and unpacked on the host: boards are often offline."""

import hashlib
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgebench.api.backend import RuntimePackage
from edgebench.api.facts import Facts
from edgebench.engine import environments
from edgebench.engine.locks import locked
from edgebench.errors import Transient, Unsupported
from edgebench.files import read_json, require_free_space, sha256_of, write_json

ARCHITECTURES = ("x86_64", "aarch64")
GLIBC_MINORS = (17, 28, *range(31, 41))  # those that uv can resolve for
NUMPY = "numpy!=1.19.5"  # which dies of an illegal instruction on Jetsons
# Older runtimes admit numpy 2 in their metadata, and then fail to import beside it.
OLD_NUMPY = "numpy<2; python_version < '3.13'"
UNUSED = ("bin", ".lock", "numpy/**/tests")
UNPACKED_BYTES = 500_000_000  # at most, before the unused files go
# How uv says that the index answered, and has nothing that fits.
NO_WHEEL = re.compile(r"no (usable )?wheels|does not satisfy Python")


@dataclass(frozen=True)
class Wheels:
    folder: Path  # for PYTHONPATH
    module: str
    version: str


@dataclass(frozen=True)
class Platform:
    arch: str
    python: str
    system: str

    @classmethod
    def of(cls, facts: Facts) -> Self:
        return cls(facts["arch"], ".".join(facts["python"].split(".")[:2]), facts["os"])

    def __str__(self) -> str:
        return f"Python {self.python} on {self.arch} {self.system}"

    @property
    def glibc_minor(self) -> int:
        """0 for another C library."""
        found = re.fullmatch(r"Linux glibc 2\.(\d+).*", self.system)
        return int(found[1]) if found else 0

    def targets(self) -> list[str]:
        """uv's names for it. A glibc that uv does not know gets the next newer, then the older."""
        if self.arch not in ARCHITECTURES:
            return []
        if self.system.startswith("Linux musl"):
            return [f"{self.arch}-unknown-linux-musl"]
        older = [minor for minor in GLIBC_MINORS if minor <= self.glibc_minor]
        newer = [minor for minor in GLIBC_MINORS if minor >= self.glibc_minor]
        minors = dict.fromkeys(newer[:1] + older[-1:]) if older else ()
        return [f"{self.arch}-manylinux_2_{minor}" for minor in minors]

    def takes(self, packages: Path) -> bool:
        for wheel in packages.glob("*.dist-info/WHEEL"):
            tags = wheel.read_text()
            minors = re.findall(r"manylinux_2_(\d+)", tags)
            if min(map(int, minors), default=0) > self.glibc_minor and "manylinux20" not in tags:
                return False
        return True


def fetch(runtimes: Sequence[RuntimePackage], environment: str, platform: Platform) -> Wheels:
    """numpy and the first runtime that has wheels for the board. Safe from many jobs at once."""
    lock = environments.lock_file(environment)
    wanted = [(each.module, each.wheel, *each.needs, *each.unused) for each in runtimes]
    key = hashlib.sha256(
        repr([wanted, NUMPY, OLD_NUMPY, UNUSED, platform, sha256_of(lock)]).encode()
    )
    folder = environments.cache_folder() / f"wheels-{lock.stem}-{key.hexdigest()[:16]}"
    packages, record = folder / "packages", folder / "complete.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / "lock"):
            if not record.exists():
                write_json(record, _unpack_first(runtimes, lock, platform, packages))
    return Wheels(packages, **read_json(record))


def _unpack_first(
    runtimes: Sequence[RuntimePackage], lock: Path, platform: Platform, packages: Path
) -> dict[str, str]:
    for runtime in runtimes:
        for target in platform.targets():
            options = ["--python", sys.executable, "--only-binary", ":all:"]
            options += ["--python-version", platform.python, "--python-platform", target]
            pins = _resolve(runtime, [NUMPY], lock, options, packages.parent)
            if pins and pins[runtime.wheel].split()[0] not in lock.read_text().split():
                pins = _resolve(runtime, [NUMPY, OLD_NUMPY], lock, options, packages.parent) or pins
            if pins:
                _unpack(runtime, pins, options, packages)
                if platform.takes(packages):
                    version = pins[runtime.wheel].split()[0].partition("==")[2]
                    return {"module": runtime.module, "version": version}
    shutil.rmtree(packages, ignore_errors=True)
    names = " or ".join(runtime.wheel for runtime in runtimes)
    raise Unsupported(
        f"the board lacks {names}, and the package index has no wheels for {platform}: install "
        "it and numpy there by hand, or set the device's `python` to one that has them"
    )


def _resolve(
    runtime: RuntimePackage, numpy: list[str], lock: Path, options: list[str], folder: Path
) -> dict[str, str]:
    """The hashed requirement of each package to send; none if the platform has no wheels."""
    wanted, resolved = folder / "wanted.in", folder / "resolved.txt"
    wanted.write_text("\n".join([runtime.wheel, *numpy]))
    shutil.copyfile(lock, resolved)  # uv keeps the versions and hashes in its output, where it can
    command = ["pip", "compile", str(wanted), "--output-file", str(resolved), "--generate-hashes"]
    try:
        _uv(runtime, *command, "--no-header", "--no-annotate", *options)
    except Transient as error:
        if NO_WHEEL.search(" ".join(str(error).split())):
            return {}
        raise
    lines = resolved.read_text().replace("\\\n", "").splitlines()
    pins = {line.partition("==")[0]: line for line in lines}
    return {name: pins[name] for name in (runtime.wheel, "numpy", *runtime.needs) if name in pins}


def _unpack(
    runtime: RuntimePackage, pins: dict[str, str], options: list[str], packages: Path
) -> None:
    shutil.rmtree(packages, ignore_errors=True)
    require_free_space(packages.parent, UNPACKED_BYTES, f"{runtime.wheel} for the board")
    listed = packages.with_name("requirements.txt")
    listed.write_text("\n".join(pins.values()))
    command = ["pip", "install", "--require-hashes", "--no-deps", "--requirements", str(listed)]
    _uv(runtime, *command, "--target", str(packages), *options)
    for pattern in (*UNUSED, *runtime.unused):
        for path in list(packages.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _uv(runtime: RuntimePackage, *arguments: str) -> None:
    environments.uv(f"{runtime.wheel} could not be downloaded for the board", *arguments)
