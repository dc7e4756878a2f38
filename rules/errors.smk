rule errors:
    """Replay a variant's roundings on the reference graph, all together and node by node."""
    input:
        unpack(jobs.errors.inputs),
        unpack(lambda names: jobs.errors.twin(names, engine.targets)),
    output:
        table=paths.ERRORS,
        record=paths.record("errors"),
    log:
        paths.log("errors"),
    threads: 1
    resources:
        **needs.on_node("errors", mem_mb=4000),
    params:
        job=jobs.errors.errors,
    shell:
        STAGE
