# edgebench: which build of a network to ship. See README.md and docs/architecture.md.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(str(workflow.current_basedir)) / "scripts"))

from edgebench import paths
from edgebench.engine.snakemake import Engine
from edgebench.study import explanations
from edgebench.study.outcome import conclude, previews
from edgebench.study.startup import start

engine = Engine(workflow)
plan = start(engine) if engine.is_main_process else engine.resume()
study, routes, jobs, needs = plan


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/model.smk"
include: "rules/data.smk"
include: "rules/build.smk"
include: "rules/measure.smk"
include: "rules/layers.smk"
include: "rules/errors.smk"
include: "rules/imports.smk"
include: "rules/sweeps.smk"
include: "rules/report.smk"
include: "rules/decide.smk"


rule all:
    """Build the summaries and the sweeps, and print the table. It has no output, so it always runs."""
    default_target: True
    input:
        paths.SUMMARIES if study.has_summary else [],
        routes.sweep_targets,
        # Named here so that deleting one builds it again.
        [routes.every(each) for each in (paths.ARTIFACT, paths.QUALITY, paths.TIMING, paths.METRICS)],
        lambda wildcards: previews(study, is_run=engine.executes),
        routes.every(paths.DEPLOY),
        routes.choices(),
        [paths.COMPARE_MD] if study.comparison else [],
        explanations.tables(study),
    localrule: True
    threads: 1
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
