"""edgebench: which build of a network to ship. See README.md and docs/architecture.md."""

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.basedir) / "scripts"))

from edgebench import paths
from edgebench.study.startup import drop_rate_limit, start
from edgebench.study.terminal import conclude

study, routes, jobs = start(workflow)


include: "rules/common.smk"
include: "rules/model.smk"
include: "rules/data.smk"
include: "rules/build.smk"
include: "rules/measure.smk"
include: "rules/report.smk"


rule all:
    """Build the summaries and print the table. It has no output, so it always runs."""
    default_target: True
    input:
        paths.SUMMARY_CSV,
        paths.SUMMARY_MD,
        paths.SUMMARY_PDF,
        paths.SUMMARY_TEXT,
        paths.SUMMARY_JSON,
        paths.FIGURES,
        # Named here so that deleting one builds it again.
        [routes.every(each) for each in (paths.PREVIEW, paths.ARTIFACT, paths.TIMING, paths.METRICS)],
    shell:
        ":"  # the table is printed below, once Snakemake has no more to say


onstart:
    drop_rate_limit(workflow)


onsuccess:
    conclude(workflow, study.strict)
