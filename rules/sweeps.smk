# A sweep's points are variants like any other, and need no rules of their own.


rule sweep:
    """Join the rows of a sweep's points, and set them against their devices' peaks."""
    input:
        jobs.sweeps.descriptions,
        metrics=jobs.sweeps.metrics,
        peaks=jobs.sweeps.peaks,
    output:
        table=paths.SWEEP_CSV,
        summary=paths.SWEEP_JSON,
        record=paths.record("sweep"),
    log:
        paths.log("sweep"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("sweep", mem_mb=2000),
    params:
        job=jobs.sweeps.table,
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
    threads: 1
    resources:
        **needs.on_host("plot", mem_mb=2000),
    params:
        job=jobs.sweeps.plot,
    shell:
        STAGE
