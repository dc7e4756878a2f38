engine.allow("preparing", 1)


rule index:
    """Read every image, and split the data set into test and calibration."""
    output:
        listing=paths.INDEX,
        record=paths.record("index"),
    log:
        paths.log("index"),
    priority: TOWARDS_PREVIEW
    threads: max(1, needs.node_cores - 1)  # an export can run beside it
    resources:
        **needs.on_node("index", mem_mb=4000),
    params:
        job=jobs.shared.index,
    shell:
        STAGE


rule ground_truth:
    """Settle how the model's outputs are read, and put the labels in its terms."""
    input:
        unpack(routes.prepare_inputs),
        interface=paths.INTERFACE,
        source=paths.SOURCE,
    output:
        ground_truth=directory(paths.GROUND_TRUTH),
        record=paths.record("ground_truth"),
    log:
        paths.log("ground_truth"),
    priority: TOWARDS_PREVIEW + 1  # a wrong config shows here, and `prepare` takes long
    localrule: True
    threads: 1
    resources:
        **needs.on_host("ground_truth", mem_mb=2000),
    params:
        job=jobs.quality.ground_truth,
    shell:
        STAGE


rule prepare:
    """Write a model's input tensors. One job at a time, so that the next can share them."""
    input:
        unpack(routes.prepare_inputs),
        interface=paths.INTERFACE,
        source=paths.SOURCE,
    output:
        inputs=directory(paths.INPUTS),
        record=paths.record("prepare"),
    log:
        paths.log("prepare"),
    priority: TOWARDS_PREVIEW
    threads: needs.node_cores
    resources:
        **needs.on_node("prepare", mem_mb=4000),
        preparing=1,
    params:
        job=jobs.shared.prepare,
    shell:
        STAGE
