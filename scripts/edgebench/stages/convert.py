"""The `convert` stage: the float model in a backend's own format."""

import pkgutil

from edgebench.stages.requests import ConvertRequest


def run(request: ConvertRequest) -> None:
    pkgutil.resolve_name(request.function)(request.source, request.simplified, request.converted)
