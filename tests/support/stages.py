"""The requests of a backend's stages, for a test that has the files and no study."""

from edgebench.stages.requests import CompileOnDeviceRequest, CompileRequest, QuantizeRequest


def at_recipe(recipe, precision, graph, interface, quantized, settings=None, **files):
    """Gives the graph to compile. `files` has what the recipe may calibrate on."""
    if not recipe.function:
        return graph
    calibration = {"float_head": False, **(settings or {})} if recipe.calibrates_on else {}
    if recipe.calibrates_on == "inputs":
        calibration["size"] = 100
    QuantizeRequest(
        graph=graph,
        interface=interface,
        quantized=quantized,
        precision=precision,
        function=recipe.function,
        settings=recipe.settings | calibration,
        weight_steps=recipe.weight_steps,
        **{key: file for key, file in files.items() if key in (recipe.calibrates_on, "chosen")},
    ).run()
    return quantized


def compiling(backend, precision, target, graph, interface, artifact, **more):
    """With `facts`, it builds on the device."""
    return (CompileOnDeviceRequest if "facts" in more else CompileRequest)(
        graph=graph,
        interface=interface,
        artifact=artifact,
        precision=precision,
        compiler=backend.compiler,
        target=target,
        **{"manifest": backend.deployment()} | more,
    )
