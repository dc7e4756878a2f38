"""Which sources PyTorch exports. No heavy imports: the Snakefile loads this."""

from typing import Any

from edgebench.api.plugins import Ref
from edgebench.api.source import Entry, Exporter, Format, Source
from edgebench.sources import frameworks

LIBRARY = r"(timm|torchvision):([\w.-]+)"


class PyTorch(Format):
    suffixes = (".pt2", ".pt", ".pth", ".torchscript")
    names = (*frameworks.NAMES, "timm:NAME", "torchvision:NAME")

    def identify(self, entry: Entry) -> Source | None:
        if fields := frameworks.function_or_hub(entry, "pytorch"):
            return _source(entry, **fields)
        if entry.is_named(LIBRARY):
            library, _, name = entry.text.partition(":")
            files, settings = entry.weights()
            return _source(
                entry, f"{library}_name", files=files, settings={"name": name} | settings
            )
        if entry.suffix in self.suffixes:
            return _source(entry, "file", files=entry.source_file())
        return None


FORMAT = PyTorch()


def _source(entry: Entry, module: str, **fields: Any) -> Source:
    exporter = Ref[Exporter](f"{__package__}.{module}:export")
    formats, runtime = ("pytorch", "onnx"), Ref[Any](f"{__package__}.runtime")
    return Source(entry.text, exporter, "pytorch", formats, runtime, needs_shape=True, **fields)
