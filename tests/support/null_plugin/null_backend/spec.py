from dataclasses import replace

from edgebench.api.plugins import Ref
from edgebench.backends.onnxruntime.spec import BACKEND as ONNX_RUNTIME

BACKEND = replace(ONNX_RUNTIME, name="null", compiler=Ref("null_backend.build"))
