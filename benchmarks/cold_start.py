"""From a fresh clone of HEAD with empty caches: one file, then the default study, then a no-op.

python benchmarks/cold_start.py MODEL.onnx FOLDER
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from common import PROJECT, Targets, read_rows

CACHE_OVERRIDES = ("HF_HOME", "HF_HUB_CACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR")


def fresh_clone(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", str(PROJECT), str(folder / "clone")], check=True)
    return folder / "clone"


def seconds_to_run(clone: Path, *arguments: str) -> float:
    variables = {name: value for name, value in os.environ.items() if name not in CACHE_OVERRIDES}
    variables["XDG_CACHE_HOME"] = str(clone.parent / "cache")
    start = time.monotonic()
    subprocess.run(["./run", *arguments], cwd=clone, env=variables, check=True)
    return time.monotonic() - start


def modification_times(clone: Path) -> dict[Path, int]:
    files = filter(Path.is_file, (clone / "results").rglob("*"))
    return {file: file.stat().st_mtime_ns for file in files}


def main(model: Path, folder: Path) -> None:
    one_file = seconds_to_run(fresh_clone(folder / "one-file"), "--config", f"model={model}")
    clone = fresh_clone(folder / "default")
    first = seconds_to_run(clone)
    before = modification_times(clone)
    second = seconds_to_run(clone)
    rebuilt = len(modification_times(clone).items() - before.items())
    ok = sum(row["status"] == "ok" for row in read_rows(clone))

    targets = Targets()
    targets.check("one file, cold", f"{one_file:.0f} s", "< 120 s", one_file < 120)
    targets.check("default study, cold", f"{first:.0f} s", "< 900 s", first < 900)
    targets.check("rows that are ok", str(ok), "18", ok == 18)
    targets.check("second run", f"{second:.1f} s", "< 3 s", second < 3)
    targets.check("files that it rebuilt", str(rebuilt), "0", rebuilt == 0)
    targets.exit()


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
