rule export:
    """Turn the model's source into ONNX."""
    input:
        unpack(lambda names: jobs.shared.export_inputs(names, engine.targets)),
    output:
        exported=paths.EXPORTED,
        source=directory(paths.SOURCE),
        record=paths.record("export"),
    log:
        paths.log("export"),
    priority: TOWARDS_PREVIEW
    threads: 1
    resources:
        **needs.on_node("export", mem_mb=8000),
    params:
        job=jobs.shared.export,
    shell:
        STAGE


rule simplify:
    """Fix the shapes, simplify the graph and count its operations."""
    input:
        exported=paths.EXPORTED,
        upstream=paths.records("export"),
    output:
        simplified=paths.SIMPLIFIED,
        ops=paths.OPS,
        interface=paths.INTERFACE,
        record=paths.record("simplify"),
    log:
        paths.log("simplify"),
    priority: TOWARDS_PREVIEW
    threads: 1
    resources:
        **needs.on_node("simplify", mem_mb=4000),
    params:
        job=jobs.shared.simplify,
    shell:
        STAGE
