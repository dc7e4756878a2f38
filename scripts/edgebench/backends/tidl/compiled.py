"""A compiled folder is checked, and becomes the artifact."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgebench.api.backend import Built, Options, Order
from edgebench.backends.tidl import compatibility, formats
from edgebench.backends.tidl.device.session import SETTINGS
from edgebench.backends.tidl.options import BITS, in_ti_terms, mixes_precisions
from edgebench.backends.tidl.package import ALLOWED_NODES, NETWORK, SUBFOLDER, Package
from edgebench.errors import Failed, Unsupported
from edgebench.files import write_json

RECORDS = "records"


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

    def install(self, order: Order, **settings: Any) -> Built:
        """`settings` are for the device side."""
        notes = self._require_fit(order)
        _copy(self.package.deployed(), order.folder / SUBFOLDER)
        _copy(self.package.reports(), order.folder / RECORDS)
        is_uniform = order.precision == "int16" or not (
            self.options is None or mixes_precisions(self.options)
        )
        if not is_uniform:
            notes.append("Some of its layers may have 16 bits, and TIDL does not tell which.")
        settings |= {
            "options": in_ti_terms(order.options),
            "subgraphs": self.subgraphs,
            "precision": order.precision if is_uniform else None,
            "network_version": self.headers[0].version,
            "outputs": {name: each["shape"] for name, each in order.interface["outputs"].items()},
        }
        write_json(order.folder / SETTINGS, settings)
        records = [f"{RECORDS}/{file.name}" for file in (order.folder / RECORDS).iterdir()]
        # What must match the board is the SDK, and not the version of a runtime.
        return Built(built_with={}, records=sorted(records), notes=notes)

    def _require_fit(self, order: Order) -> list[str]:
        sdk, notes = order.options.get("sdk") or order.facts["sdk"], []
        for header in self.headers:
            compatibility.require_device_id(header.device_id, board_soc(order), "the artifacts")
            notes += compatibility.require_sdk(header.version, sdk)
            if header.bits != BITS[order.precision]:
                raise Unsupported(
                    f"the artifacts have {header.bits}-bit weights, not {order.precision}"
                )
        return list(dict.fromkeys(notes))


def board_soc(order: Order) -> compatibility.Soc:
    soc = compatibility.of_board(order.facts)
    assert soc, "the spec refuses other devices"
    return soc


def read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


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
