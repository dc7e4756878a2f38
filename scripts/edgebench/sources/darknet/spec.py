"""A Darknet cfg with its weights. No heavy imports: the Snakefile loads this."""

from edgebench.api.plugins import Ref
from edgebench.api.source import Entry, Format, Source
from edgebench.errors import ConfigError


class Darknet(Format):
    suffixes = (".cfg",)

    def identify(self, entry: Entry) -> Source | None:
        if entry.suffix not in self.suffixes:
            return None
        if "weights" not in entry.unread:
            raise ConfigError(f"{entry.where}: a Darknet cfg needs `weights`: a file, or `random`.")
        weights, settings = entry.weights()
        return Source(
            entry.text,
            Ref(f"{__package__}.export:export"),
            "darknet",
            ("darknet", "onnx"),
            Ref(f"{__package__}.runtime"),
            files=weights | entry.source_file(),
            settings=settings,
            needs_shape=True,
            decode="darknet",
        )


FORMAT = Darknet()
