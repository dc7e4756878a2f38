rule import_logs:
    """Turn what trtexec printed or exported elsewhere into a row and a table of layers."""
    input:
        unpack(jobs.report.import_inputs),
    output:
        table=paths.IMPORTED_LAYERS,
        metrics=paths.IMPORTED_METRICS,
        record=paths.record("import"),
    log:
        paths.log("import"),
    wildcard_constraints:
        imported=one_of(study.imports),
    localrule: True
    resources:
        **needs.on_host("import", mem_mb=2000),
    params:
        job=jobs.report.import_logs,
    shell:
        STAGE


# A sweep's points are variants like any other, and need no rules of their own.
rule sweep:
    """Join the rows of a sweep's points, and set them against their devices' peaks."""
    input:
        jobs.report.sweep_descriptions,
        unpack(jobs.report.sweep_inputs),
    output:
        table=paths.SWEEP_CSV,
        summary=paths.SWEEP_JSON,
        record=paths.record("sweep"),
    log:
        paths.log("sweep"),
    localrule: True
    resources:
        **needs.on_host("sweep", mem_mb=2000),
    params:
        job=jobs.report.sweep,
    shell:
        STAGE


rule plot_sweep:
    """Draw each measure against each swept value."""
    input:
        summary=paths.SWEEP_JSON,
    output:
        pdf=paths.SWEEP_PDF,
        record=paths.record("plot"),
    log:
        paths.log("plot"),
    localrule: True
    resources:
        **needs.on_host("plot", mem_mb=2000),
    params:
        job=jobs.report.plot_sweep,
    shell:
        STAGE


rule collect:
    """Join the rows, and add the findings that compare them."""
    input:
        **jobs.report.collect_inputs(),
    output:
        table=report(paths.SUMMARY_CSV, caption="captions/table.rst", category="Summary"),
        summary=paths.SUMMARY_JSON,
        record=paths.record("collect"),
    log:
        paths.log("collect"),
    localrule: True
    resources:
        **needs.on_host("collect", mem_mb=2000),
    params:
        job=jobs.report.collect,
    shell:
        STAGE


rule write_report:
    """Draw the figures, and write the PDF and the Markdown."""
    input:
        summary=paths.SUMMARY_JSON,
    output:
        pdf=report(paths.SUMMARY_PDF, caption="captions/pdf.rst", category="Summary"),
        markdown=paths.SUMMARY_MD,
        terminal=paths.SUMMARY_TEXT,
        figures=report(
            directory(paths.FIGURES),
            patterns=["{kind,[a-z]+}-{subject}.png"],
            caption="captions/figure.rst",
            category="Figures",
            subcategory="{kind}",
        ),
        record=paths.record("report"),
    log:
        paths.log("report"),
    localrule: True
    resources:
        **needs.on_host("report", mem_mb=2000),
    params:
        job=jobs.report.write_report,
    shell:
        STAGE


rule write_page:
    """Write the interactive page."""
    input:
        summary=paths.SUMMARY_JSON,
    output:
        page=report(paths.SUMMARY_HTML, caption="captions/page.rst", category="Summary"),
        record=paths.record("page"),
    log:
        paths.log("page"),
    localrule: True
    resources:
        **needs.on_host("page", mem_mb=2000),
    params:
        job=jobs.report.write_page,
    shell:
        STAGE


rule deploy:
    """Package the variant to ship, with a script that runs it."""
    input:
        unpack(jobs.report.deploy_inputs),
    output:
        folder=directory(paths.DEPLOY),
        record=paths.record("deploy"),
    log:
        paths.log("deploy"),
    localrule: True
    resources:
        **needs.on_host("deploy", mem_mb=1000),
    params:
        job=jobs.report.deploy,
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
    resources:
        **needs.on_host("compare", mem_mb=1000),
    params:
        job=jobs.report.compare,
    shell:
        STAGE


rule gate:
    """Fail if a variant got worse. It has no output, so it always runs."""
    input:
        outcome=paths.COMPARE_JSON,
        markdown=paths.COMPARE_MD,
    localrule: True
    resources:
        mem_mb=100,
        runtime=1,
    shell:
        GATE
