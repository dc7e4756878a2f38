"""A study in a folder of its own, run through Snakemake as a user would."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from support import networks, preloaded

PROJECT = Path(__file__).parents[2]
NULL_PLUGIN = Path(__file__).with_name("null_plugin")
QUICK_TIMING = {"rounds": 2, "seconds": 0.1, "yardstick": False}


class StudyFolder:
    def __init__(self, folder, copy_of=None):
        """A copy links to the inputs, whose change times are part of their fingerprints."""
        self.folder = folder
        self.project = PROJECT
        self.is_preloaded = True  # or each run is a new process, with its own seed for hashes
        self.results = folder / "results"
        # Tests assert no times, so parallel ones need not queue for the machine.
        self.variables = {"EDGEBENCH_LOCK_DIR": str(folder)}
        if copy_of:
            shutil.copytree(copy_of / "results", self.results, symlinks=True)
            shutil.copytree(copy_of / "images", folder / "images", copy_function=os.symlink)
            (folder / "net.onnx").symlink_to(copy_of / "net.onnx")
        else:
            networks.save(networks.colour_net(), folder / "net.onnx")
            networks.write_colour_folders(folder / "images", per_class=10)
        self.config = {
            "datasets": {"colours": {"images": "images"}},
            "models": {"net": self.model("net.onnx")},
            "precisions": ["fp32"],
            "devices": {"local": {"threads": 1}},
            "timing": QUICK_TIMING,
            "explain": [],  # the tests of those jobs ask for them
        }

    @staticmethod
    def model(source, **settings):
        return {"source": source, "dataset": "colours", "preprocess": {"scale": 255}, **settings}

    def start(self, *arguments, configured=True, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "snakemake", *self._command_line(arguments, configured)],
            cwd=self.folder,
            env=os.environ | self.variables,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options},
        )

    def run(self, *arguments, status=0, configured=True):
        if self.is_preloaded:
            words = self._command_line(arguments, configured)
            ended, output = preloaded.run(words, self.folder, os.environ | self.variables)
        else:
            process = self.start(*arguments, configured=configured)
            output, ended = process.communicate()[0], process.returncode
        assert ended == status, output
        assert "Traceback" not in output, output
        return output

    def rebuilt_by(self, *arguments):
        """Run, and return the jobs that it took, such as "compile/net/tvm/fp32/local"."""
        before = self._records()
        self.run(*arguments)
        return {job for job, record in self._records().items() if before.get(job) != record}

    def planned_by(self, *arguments):
        """The same from a dry run, which costs no job."""
        output = self.run("--dry-run", *arguments)
        return set(re.findall(r"^ +log: results/_logs/(.*)\.log$", output, re.M))

    def rows(self):
        with (self.results / "summary.csv").open(newline="", encoding="utf-8") as file:
            return {"/".join(list(row.values())[:3]): row for row in csv.DictReader(file)}

    def statuses(self):
        return {variant: row["status"] for variant, row in self.rows().items()}

    def json(self, path):
        return json.loads((self.results / path).read_text())

    def set_fault(self, fault):
        """Of the backend `null`: "crash", "kill", "hang", "lie" or "none"."""
        self.variables |= {"PYTHONPATH": str(NULL_PLUGIN), "NULL_FAULT": fault}

    def processes(self):
        """The ids of the live processes that work in this folder."""

        def works_here(process):
            try:
                return (process / "cwd").readlink() == self.folder
            except OSError:
                return False

        return [int(each.name) for each in Path("/proc").glob("[0-9]*") if works_here(each)]

    def _command_line(self, arguments, configured):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        config = ["--configfile", "study.yaml"] if configured else []
        return ["-s", self.project / "Snakefile", *arguments, *config]

    def _records(self):
        logs = self.results / "_logs"
        return {
            str(file.relative_to(logs).with_suffix("")): file.read_text()
            for file in filter(Path.is_file, logs.rglob("*.json"))
        }
