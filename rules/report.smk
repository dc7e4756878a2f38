rule collect:
    """Join the rows, and add the findings that compare them."""
    input:
        **explanations.summary_inputs(study),
        metrics=routes.every(paths.METRICS),
        timings=routes.every(paths.TIMING),
    output:
        table=report(paths.SUMMARY_CSV, caption="captions/table.rst", category="Summary"),
        summary=paths.SUMMARY_JSON,
        record=paths.record("collect"),
    log:
        paths.log("collect"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("collect", mem_mb=2000),
    params:
        job=jobs.decisions.collect,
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
    threads: 1
    resources:
        **needs.on_host("report", mem_mb=2000),
    params:
        job=jobs.decisions.report,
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
    threads: 1
    resources:
        **needs.on_host("page", mem_mb=2000),
    params:
        job=jobs.decisions.page,
    shell:
        STAGE
