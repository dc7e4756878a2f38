"""Sets up a study in this folder. `snakemake` then runs it."""

import argparse
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

from edgebench import WORKFLOW
from edgebench.errors import ConfigError


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "doctor":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        _run(options, others)
    except ConfigError as error:
        parser.exit(2, f"edgebench: {error}\n")
    except OSError as error:
        parser.exit(2, f"edgebench: {error.filename} cannot be used: {error.strerror}.\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="edgebench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write config.yaml, a Snakefile and the profile")
    init.add_argument("model", nargs="?", help="a model's file, or any other `source`")
    init.add_argument("images", nargs="?", help="a folder of images to test it on, or a data.yaml")
    commands.add_parser("doctor", help="check the devices; other arguments go to Snakemake")
    commands.add_parser("schema", help="print the config's JSON Schema")
    commands.add_parser("path", help="print the folder of the installed profiles and studies")
    commands.add_parser("version", help="print the version")
    return parser


def _run(options: argparse.Namespace, others: list[str]) -> None:
    match options.command:
        case "init":
            from edgebench.study.cli.init import init

            init(Path(), options.model, options.images)
        case "doctor":
            from edgebench.study.cli.doctor import ASKED_VARIABLE

            snakefile = ["--snakefile", str(WORKFLOW / "Snakefile")]
            command = [sys.executable, "-m", "snakemake", *snakefile, *others]
            os.execve(sys.executable, command, os.environ | {ASKED_VARIABLE: "1"})
        case "schema":
            from edgebench.study.config.backends import whole_schema

            print(json.dumps(whole_schema(), indent=1))
        case "path":
            print(WORKFLOW)
        case "version":
            print(version("edgebench"))


if __name__ == "__main__":
    main()
