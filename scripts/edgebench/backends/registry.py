"""The backends that are installed."""

from edgebench.api.backend import Backend
from edgebench.api.plugins import discover

BACKENDS: dict[str, Backend] = {name: each.load() for name, each in discover("backends").items()}
BASELINE = {"backend": "onnxruntime", "precision": "fp32"}
