rule device:
    """Makes the probe's file a target. Start-up writes it, and no job depends on it: each takes
    the facts as a parameter, so that probing again reruns nothing."""
    output:
        paths.DEVICE,
    localrule: True
    threads: 1
    resources:
        mem_mb=10,
        runtime=1,
    params:
        facts=jobs.variant.facts,
    shell:
        "test -n {params.facts:q}'' && printf '%s\\n' {params.facts:q} > {output:q}"


rule reference:
    """Check the export against its framework, and run the test set on the host."""
    input:
        source=paths.SOURCE,
        simplified=paths.SIMPLIFIED,
        interface=paths.INTERFACE,
        inputs=paths.INPUTS,
        ground_truth=paths.GROUND_TRUTH,
        upstream=paths.records("simplify", "ground_truth", "prepare"),
    output:
        reference=directory(paths.REFERENCE),
        record=paths.record("reference"),
    log:
        paths.log("reference"),
    priority: TOWARDS_PREVIEW
    localrule: True
    threads: needs.host_cores
    resources:
        **needs.on_host("reference", mem_mb=4000),
    params:
        job=jobs.quality.reference,
    shell:
        STAGE


rule statistics:
    """Hold the reference's predictions against the labels, once for all variants."""
    input:
        ground_truth=paths.GROUND_TRUTH,
        reference=paths.REFERENCE,
        upstream=paths.records("reference"),
    output:
        statistics=paths.STATISTICS,
        record=paths.record("statistics"),
    log:
        paths.log("statistics"),
    priority: TOWARDS_PREVIEW
    localrule: True
    threads: 1
    resources:
        **needs.on_host("statistics", mem_mb=1000),
    params:
        job=jobs.quality.statistics,
    shell:
        STAGE


rule preview:
    """Show a few inputs as the network receives them."""
    input:
        unpack(jobs.quality.inputs_after("reference")),
        inputs=paths.INPUTS,
    output:
        preview=report(
            paths.PREVIEW, caption="captions/preview.rst", category="Inputs", subcategory="{model}"
        ),
        record=paths.record("preview"),
    log:
        paths.log("preview"),
    priority: TOWARDS_PREVIEW
    localrule: True
    threads: needs.host_cores
    resources:
        **needs.on_host("preview", mem_mb=1000),
    params:
        job=jobs.quality.preview,
    shell:
        STAGE


rule run_test_set:
    """Run the test set on the device, and read back what was executed."""
    input:
        artifact=paths.ARTIFACT,
        inputs=paths.INPUTS,
        ground_truth=paths.GROUND_TRUTH,
        reference=paths.REFERENCE,
        upstream=paths.records("compile", "reference"),
    output:
        predictions=directory(paths.PREDICTIONS),
        record=paths.record("run"),
    log:
        paths.log("run"),
    localrule: True
    threads: jobs.variant.threads
    resources:
        **jobs.variant.slots(),
        **needs.on_host("run", mem_mb=4000),
    params:
        job=jobs.variant.run,
    shell:
        STAGE


rule quality:
    """Score the variant's predictions beside the reference's, and give the verdict."""
    input:
        unpack(jobs.quality.inputs_after("run")),
        source=paths.SOURCE,
        interface=paths.INTERFACE,
        predictions=paths.PREDICTIONS,
    output:
        quality=paths.QUALITY,
        record=paths.record("quality"),
    log:
        paths.log("quality"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("quality", mem_mb=2000),
    params:
        job=jobs.quality.quality,
    shell:
        STAGE


rule race:
    """Time all of a model's variants and their baseline in turns, with the device to themselves."""
    input:
        unpack(jobs.timings.race_inputs),
        inputs=paths.INPUTS,
    output:
        # Not kept, so that whenever one variant must be timed again, all are.
        race=temp(paths.RACE),
        record=paths.record("race"),
    log:
        paths.log("race"),
    localrule: True
    threads: jobs.variant.timing_threads
    resources:
        **jobs.variant.slots(),
        **needs.on_host("time", mem_mb=4000),
    params:
        job=jobs.timings.race,
    shell:
        STAGE


rule time:
    """Take the variant's part of the race or, as a target by itself, time it with its baseline."""
    input:
        unpack(lambda names: jobs.timings.time_inputs(names, engine.targets)),
        artifact=paths.ARTIFACT,
        inputs=paths.INPUTS,
    output:
        timing=paths.TIMING,
        record=paths.record("time"),
    log:
        paths.log("time"),
    localrule: True
    threads: jobs.timings.time_threads
    resources:
        **jobs.variant.slots(),
        **needs.on_host("time", mem_mb=4000),
    params:
        job=jobs.timings.time,
    shell:
        STAGE


rule evaluate:
    """Turn the measurements into one row."""
    input:
        source=paths.SOURCE,
        interface=paths.INTERFACE,
        inputs=paths.INPUTS,
        reference=paths.REFERENCE,
        artifact=paths.ARTIFACT,
        ground_truth=paths.GROUND_TRUTH,
        predictions=paths.PREDICTIONS,
        quality=paths.QUALITY,
        timing=paths.TIMING,
        upstream=paths.records("quality", "time"),
    output:
        metrics=paths.METRICS,
        record=paths.record("evaluate"),
    log:
        paths.log("evaluate"),
    localrule: True
    threads: 1
    resources:
        **needs.on_host("evaluate", mem_mb=2000),
    params:
        job=jobs.variant.evaluate,
    shell:
        STAGE
