rule deploy:
    """Package the variant to ship, with a script that runs it."""
    input:
        unpack(jobs.decisions.deploy_inputs),
    output:
        folder=directory(paths.DEPLOY),
        record=paths.record("deploy"),
    log:
        paths.log("deploy"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("deploy", mem_mb=1000),
    params:
        job=jobs.decisions.deploy,
    shell:
        STAGE


rule compare:
    """Hold the rows against those of `compare_to`."""
    input:
        table=paths.SUMMARY_CSV,
    output:
        markdown=report(paths.COMPARE_MD, caption="captions/compare.rst", category="Summary"),
        outcome=paths.COMPARE_JSON,
        record=paths.record("compare"),
    log:
        paths.log("compare"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("compare", mem_mb=1000),
    params:
        job=jobs.decisions.compare,
    shell:
        STAGE


rule gate:
    """Fail if a variant got worse. It has no output, so it always runs."""
    input:
        outcome=paths.COMPARE_JSON,
        markdown=paths.COMPARE_MD,
    localrule: True
    threads: 1
    resources:
        mem_mb=100,
        runtime=1,
    shell:
        GATE
