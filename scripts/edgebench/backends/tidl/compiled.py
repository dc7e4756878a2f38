"""A compiled folder is checked, and becomes the artifact."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import onnx

from edgebench.api.backend import BuildRequest, BuildResult, Options
from edgebench.api.precision import INT16
from edgebench.backends.tidl import compatibility, formats
from edgebench.backends.tidl.device.session import SETTINGS
from edgebench.backends.tidl.formats import read_text
from edgebench.backends.tidl.options import in_ti_terms, mixes_precisions
from edgebench.backends.tidl.package import ALLOWED_NODES, NETWORK, RECORDS, SUBFOLDER, Package
from edgebench.errors import Failed, Unsupported
from edgebench.files import write_json
from edgebench.graph import storage


@dataclass(frozen=True)
class Compiled:
    package: Package
    subgraphs: list[list[int]]
    headers: list[formats.Header]
    options: Options | None  # TI's, with which it was compiled, where they are known

    @classmethod
    def read(cls, package: Package, options: Options | None, what: str) -> Self:
        """TI's runtime would take a folder with gaps, and run on the CPU or crash."""
        folder = package.compiled
        if not (folder / ALLOWED_NODES).is_file():
            lack = f"has no {ALLOWED_NODES}" if any(folder.iterdir()) else "is empty"
            raise Failed(f"{what} {lack}, so the whole model would run on the CPU")
        subgraphs = formats.parse_allowed_nodes(read_text(folder / ALLOWED_NODES))
        if not subgraphs:
            raise Unsupported("TIDL offloads none of the model's nodes to the C7x")
        networks = [file for file in package.deployed() if file.name.endswith(NETWORK)]
        if len(networks) != len(subgraphs):
            raise Failed(
                f"{what} has {len(networks)} *{NETWORK} for {len(subgraphs)} offloaded subgraphs"
            )
        return cls(package, subgraphs, [_header(each) for each in networks], options)

    def install(self, request: BuildRequest, **settings: Any) -> BuildResult:
        """`settings` are for the device side."""
        notes = self._require_fit(request)
        _copy(self.package.deployed(), request.folder / SUBFOLDER)
        _copy(self.package.reports(), request.folder / RECORDS)
        is_uniform = request.precision == INT16 or not (
            self.options is None or mixes_precisions(self.options)
        )
        if not is_uniform:
            notes.append("Some of its layers may have 16 bits, and TIDL does not tell which.")
        settings |= {
            "options": in_ti_terms(request.options),
            "subgraphs": self.subgraphs,
            "precision": request.precision.name if is_uniform else None,
            "network_version": self.headers[0].version,
            "outputs": {name: each["shape"] for name, each in request.interface["outputs"].items()},
        }
        write_json(request.folder / SETTINGS, settings)
        records = [f"{RECORDS}/{file.name}" for file in (request.folder / RECORDS).iterdir()]
        # What must match the board is the SDK, and not the version of a runtime.
        return BuildResult(built_with={}, records=sorted(records), notes=notes)

    def _require_fit(self, request: BuildRequest) -> list[str]:
        sdk, notes = request.options.get("sdk") or request.facts["sdk"], []
        for header in self.headers:
            compatibility.require_device_id(header.device_id, board_soc(request), "the artifacts")
            notes += compatibility.require_sdk(header.version, sdk)
            if header.bits != request.precision.weights.bits:
                raise Unsupported(
                    f"the artifacts have {header.bits}-bit weights, not {request.precision}"
                )
        return list(dict.fromkeys(notes))


def board_soc(request: BuildRequest) -> compatibility.Soc:
    soc = compatibility.of_board(request.facts)
    assert soc, "the spec refuses other devices"
    return soc


def save_graph(model: onnx.ModelProto, request: BuildRequest) -> None:
    """The read-back knows nodes by name. TI's tools, too, call a nameless one by its output."""
    taken = {node.name for node in model.graph.node}
    for node in model.graph.node:
        if not node.name and node.output[0] not in taken:
            node.name = node.output[0]
    storage.save(model, request.folder / "model.onnx")


def tensors_of(model: onnx.ModelProto) -> set[str]:
    return {name for node in model.graph.node for name in (*node.input, *node.output)}


def _header(network: Path) -> formats.Header:
    buffers = network.with_name(f"{network.name.removesuffix(NETWORK)}_tidl_io_1.bin")
    if not (buffers.is_file() and buffers.stat().st_size):
        raise Failed(f"{network.name} comes without its {buffers.name}")
    with network.open("rb") as content:
        return formats.parse_header(content.read(formats.HEADER.size), network.name)


def _copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
