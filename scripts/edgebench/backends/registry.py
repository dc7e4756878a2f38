"""The backends that are installed."""

from edgebench.api.backend import Backend
from edgebench.api.plugins import Registry

BACKENDS: Registry[Backend] = Registry("backends", Backend)
BASELINE = {"backend": "onnxruntime", "precision": "fp32"}
