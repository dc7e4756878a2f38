rule peaks:
    """Find the most that the device can compute and move, with the device to itself."""
    output:
        peaks=paths.PEAKS,
        record=paths.record("peaks"),
    log:
        paths.log("peaks"),
    localrule: True
    threads: jobs.variant.timing_threads
    resources:
        **jobs.variant.slots(),
        **needs.on_host("peaks", mem_mb=2000),
    params:
        job=jobs.layers.peaks,
    shell:
        STAGE


rule profile:
    """Time each layer with the runtime's own profiler, with the device to itself."""
    input:
        artifact=paths.ARTIFACT,
        simplified=paths.SIMPLIFIED,
        inputs=paths.INPUTS,
        peaks=paths.PEAKS,
        upstream=paths.records("compile", "prepare"),
        optional=paths.records("peaks"),
    output:
        table=paths.LAYERS,
        profile=directory(paths.PROFILE),
        record=paths.record("profile"),
    log:
        paths.log("profile"),
    localrule: True
    threads: jobs.variant.timing_threads
    resources:
        **jobs.variant.slots(),
        **needs.on_host("profile", mem_mb=4000),
    params:
        job=jobs.layers.profile,
    shell:
        STAGE
