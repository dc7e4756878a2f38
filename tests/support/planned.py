"""python -m support.planned FILE writes the jobs that Snakemake plans for study.yaml to FILE."""

import sys
from pathlib import Path

from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, OutputSettings, ResourceSettings

from edgebench.files import write_json
from support.studies import PROJECT

if __name__ == "__main__":
    with SnakemakeApi(OutputSettings(dryrun=True)) as api:
        workflow = api.workflow(
            ResourceSettings(cores=2),
            ConfigSettings(configfiles=[Path("study.yaml")]),
            snakefile=PROJECT / "Snakefile",
        )
        workflow.dag().execute_workflow("dryrun")
        jobs = [
            {
                "rule": job.name,
                "request": job.params.job.request,
                "is_possible": not job.params.job.unsupported_reason,
                "inputs": list(job.input.keys()),
                "outputs": list(job.output.keys()),
            }
            for job in workflow._workflow.dag.jobs
            if job.params.get("job")
        ]
    write_json(Path(sys.argv[1]), jobs)
