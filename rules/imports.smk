rule import_logs:
    """Turn what trtexec printed or exported elsewhere into a row and a table of layers."""
    input:
        unpack(jobs.imports.model_files),
    output:
        table=paths.IMPORTED_LAYERS,
        metrics=paths.IMPORTED_METRICS,
        record=paths.record("import"),
    log:
        paths.log("import"),
    wildcard_constraints:
        imported=one_of(study.imports),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("import", mem_mb=2000),
    params:
        job=jobs.imports.read,
    shell:
        STAGE
