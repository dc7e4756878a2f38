"""Where things are in a folder that TI's tools have compiled into.

TI's model zoo has `artifacts/`, `model/` and `param.yaml`. The tools' own folder has just what
is in `artifacts/`, and a user may have put the model there. An artifact of ours is read too.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

SUBFOLDER = "artifacts"
ALLOWED_NODES = "allowedNode.txt"
METADATA = "onnxrtMetaData.txt"
NETWORK = "_tidl_net.bin"
DEPLOYED = (ALLOWED_NODES, METADATA, f"*{NETWORK}", "*_tidl_io_*.bin")
REPORTS = ("*netLog.txt", "*layer_info.txt", "graphvizInfo.txt")
PARAMETERS = "param.yaml"
MANIFEST = "manifest.json"

RECORDS = "records"  # in an artifact of ours: the reports, and the log of compiling


@dataclass(frozen=True)
class Package:
    root: Path
    compiled: Path  # what TI calls the artifacts_folder

    @classmethod
    def find(cls, folder: Path) -> Self:
        if (folder / SUBFOLDER).is_dir():
            return cls(folder, folder / SUBFOLDER)
        described = any((folder.parent / name).is_file() for name in (PARAMETERS, MANIFEST))
        return cls(folder.parent if folder.name == SUBFOLDER and described else folder, folder)

    def deployed(self) -> list[Path]:
        return _matching([self.compiled], DEPLOYED)

    def reports(self) -> list[Path]:
        return _matching([self.compiled, self.compiled / "tempDir"], REPORTS)

    def models(self) -> list[Path]:
        return _matching([self.root / "model", self.root], ("*.onnx", "*.tflite"))

    def files(self) -> list[Path]:
        descriptions = _matching([self.root], (PARAMETERS, MANIFEST))
        return [*self.deployed(), *self.reports(), *self.models(), *descriptions]


def _matching(folders: list[Path], patterns: tuple[str, ...]) -> list[Path]:
    found = (file for folder in folders for pattern in patterns for file in folder.glob(pattern))
    return sorted(filter(Path.is_file, found))
