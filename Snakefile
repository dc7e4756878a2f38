# edgebench: which build of a network to ship. See README.md and docs/architecture.md.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(str(workflow.current_basedir)) / "scripts"))

from edgebench import paths
from edgebench.engine.snakemake import Engine
from edgebench.study.outcome import conclude, previews
from edgebench.study.startup import start

engine = Engine(workflow)
plan = start(engine) if engine.is_main_process else engine.resume()
study, routes, jobs, needs = plan


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/model.smk"
include: "rules/quality.smk"
include: "rules/build.smk"
include: "rules/measure.smk"
include: "rules/report.smk"


rule all:
    """Build the summaries and the sweeps, and print the table. It has no output, so it always runs."""
    default_target: True
    input:
        jobs.report.default_targets(),
        lambda wildcards: previews(study, is_run=engine.executes),
    localrule: True
    resources:
        mem_mb=10,
        runtime=1,
    shell:
        ":"  # the table is printed below, once Snakemake has no more to say


onstart:
    engine.before_jobs(plan, plan.names)


onsuccess:
    if engine.builds_all:
        conclude(study)
