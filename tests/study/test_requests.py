"""Each rule, its request and its stage agree."""

import ast
from pathlib import Path

import pytest

from edgebench.engine import fingerprints
from edgebench.engine.environments import SCRIPTS
from edgebench.engine.request import Request
from edgebench.stages import requests

REQUESTS = {
    each.rule: each
    for each in vars(requests).values()
    if isinstance(each, type) and issubclass(each, Request) and getattr(each, "rule", "")
}


def file_of(request):
    return Path(SCRIPTS, *request.module().split(".")).with_suffix(".py")


@pytest.mark.parametrize("request_type", REQUESTS.values(), ids=list(REQUESTS))
def test_a_requests_stage_takes_it(request_type):
    """From the source, as the stages' imports lie in several environments."""
    body = ast.parse(file_of(request_type).read_text()).body
    (run,) = (each for each in body if getattr(each, "name", "") == "run")
    assert ast.unparse(run.args.args[0]) == f"request: {request_type.__name__}"


def test_the_stages_are_those_of_the_requests():
    modules = {file.stem for file in (SCRIPTS / "edgebench/stages").glob("[!_]*.py")}
    assert modules == {*REQUESTS, "requests", "gate"}


def test_no_stages_fingerprint_holds_the_requests_of_the_others():
    reached = fingerprints.with_imports(map(file_of, REQUESTS.values()), SCRIPTS)
    assert SCRIPTS / "edgebench/files.py" in reached
    assert Path(requests.__file__) not in reached
