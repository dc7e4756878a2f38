"""Layers in the forms that exporters write. Each takes and gives a tensor of four axes."""

import numpy as np

LAYERS = {}
# A logarithm magnifies any rounding of the values near 0, so less can be asked of it.
MAGNIFYING = "log_power"
# Other quantizers round their epsilons away, which leaves nothing to compare.
WITH_EPSILON = {MAGNIFYING, "unit_length"}


def layer(function):
    LAYERS[function.__name__] = function
    return function


def plain_conv(net, x, channels=8, side=1):
    depth = net.shape(x)[1]
    weights = net.noise(channels, depth, side, side, fan_in=depth * side * side)
    return net("Conv", x, weights, net.noise(channels) / 4, pads=[side // 2] * 4)


def _padding(net, window):
    most = [side // 2 for side in window]
    return net.pick(
        {"pads": most * 2},
        {"pads": most * 2},
        {"pads": [0] * len(most) + most},
        {"auto_pad": net.pick("SAME_UPPER", "SAME_LOWER")},
    )


def _as_tokens(net, x):
    batch, channels, *_ = net.shape(x)
    return net("Transpose", net("Reshape", x, [batch, channels, -1]), perm=[0, 2, 1])


def _as_image(net, tokens, like):
    batch, _, height, width = net.shape(like)
    return net("Reshape", net("Transpose", tokens, perm=[0, 2, 1]), [batch, -1, height, width])


@layer
def conv(net, x):
    depth, window = net.shape(x)[1], net.pick([1, 1], [3, 3], [2, 2], [1, 5], [3, 1], [4, 4])
    group = net.pick(1, depth, 2 - depth % 2)
    settings = _padding(net, window) | {"strides": net.pick([1, 1], [2, 2], [2, 1], [3, 3])}
    shape = [group * net.pick(1, 2, 3), depth // group, *window]
    bias = net.pick([], [net.noise(shape[0])])
    weights = net.noise(*shape, fan_in=np.prod(shape[1:]))
    return net("Conv", x, weights, *bias, group=group, **settings)


@layer
def dilated_conv(net, x):
    depth, rate = net.shape(x)[1], net.pick([2, 2], [3, 1], [6, 6])
    group, strides = net.pick(1, depth), net.pick([1, 1], [2, 2])
    weights = net.noise(depth, depth // group, 3, 3, fan_in=9 * depth // group)
    return net("Conv", x, weights, group=group, dilations=rate, pads=rate * 2, strides=strides)


@layer
def dead_channels(net, x):
    """As pruning, or a folded batch normalization, leaves them."""
    depth = net.shape(x)[1]
    kind, group = net.pick(("Conv", 1), ("Conv", depth), ("ConvTranspose", 1), ("Gemm", 1))
    weights, bias = net.noise(depth, depth // group, 1, 1, fan_in=depth), net.noise(depth)
    weights[0] *= net.pick(0, 1e-9, 1e-30)
    bias[0] = net.pick(2, -1.5)
    if kind == "Gemm":
        rows = net("Flatten", net("GlobalMaxPool", x))
        return net("Unsqueeze", net(kind, rows, weights[..., 0, 0], bias, transB=1), axes=[2, 3])
    return net(kind, x, weights if kind == "Conv" else weights.swapaxes(0, 1), bias, group=group)


@layer
def shared_weights(net, x):
    depth = net.shape(x)[1]
    shared = [*map(net.constant, (net.noise(depth, depth, 1, 1, fan_in=depth), net.noise(depth)))]
    return net("Conv", net("Tanh", net("Conv", x, *shared)), *shared)


@layer
def transposed_conv(net, x):
    depth = net.shape(x)[1]
    side, pad, more = net.pick((2, 0, 0), (4, 1, 0), (3, 1, 1), (3, 0, 0), (3, 1, 0))
    group = net.pick(1, 1, depth, 2 - depth % 2)
    each = net.pick(1, 3)
    operands = [net.noise(depth, each, side, side, fan_in=depth // group)]
    operands += net.pick([], [net.noise(each * group)])
    settings = {"strides": [2, 2], "pads": [pad] * 4, "output_padding": [more] * 2}
    return net("ConvTranspose", x, *operands, group=group, **settings)


@layer
def conv_1d(net, x):
    batch, depth, *_ = net.shape(x)
    group, wave = net.pick(1, depth), net("Reshape", x, [batch, depth, -1])
    weights = net.noise(depth, depth // group, 3, fan_in=3 * depth // group)
    kind, settings = net.pick(
        ("Conv", {"pads": [4, 0], "dilations": [2]}),
        ("Conv", {"pads": [1, 1], "strides": [2]}),
        ("ConvTranspose", {"strides": [2]}),
    )
    wave = net(kind, wave, weights, net.noise(depth), group=group, **settings)
    if pool := net.pick(None, "MaxPool", "AveragePool"):
        wave = net(pool, wave, kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=net.pick(0, 1))
    return net("Unsqueeze", wave, axes=[2])


@layer
def conv_3d(net, x):
    batch, _, height, width = net.shape(x)
    clip = net("Reshape", plain_conv(net, x), [batch, 2, 4, height, width])
    clip = net("Conv", clip, net.noise(3, 2, 3, 3, 3, fan_in=54), net.noise(3), pads=[1] * 6)
    if pool := net.pick(None, "MaxPool", "AveragePool"):
        clip = net(pool, clip, kernel_shape=[2, 1, 1], strides=[2, 1, 1])
    return net("Reshape", clip, [batch, -1, height, width])


def _window(net, x):
    window = [min(side, net.pick(2, 3, 3, 5)) for side in net.shape(x)[2:]]
    padding = _padding(net, window)
    strides = [min(side, net.pick(1, 2, 2)) for side in window]
    ceil_mode = net.pick(0, 1) if "pads" in padding else 0
    return {"kernel_shape": window, "strides": strides, "ceil_mode": ceil_mode, **padding}


@layer
def average_pool(net, x):
    return net("AveragePool", x, count_include_pad=net.pick(0, 1), **_window(net, x))


@layer
def max_pool(net, x):
    return net("MaxPool", net.pick(x, net("Relu", x)), **_window(net, x))


@layer
def nearest_resize(net, x):
    mode, rounding = net.pick(
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
        ("half_pixel", "round_prefer_ceil"),
        ("align_corners", "round_prefer_ceil"),
    )
    return _resize(net, x, mode, mode="nearest", nearest_mode=rounding)


@layer
def smooth_resize(net, x):
    coordinates = net.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    return _resize(net, x, coordinates, mode=net.pick("linear", "linear", "linear", "cubic"))


def _resize(net, x, coordinates, **settings):
    factor, shape = net.pick(2.0, 1.5, 1.25, 0.75), net.shape(x)
    nothing = "" if net.opset >= 13 else np.zeros(0, np.float32)
    target = [nothing, [*shape[:2], net.pick(1, 7, 16), 13]]
    if min(shape[2:]) > 1:
        target = net.pick(target, [[1, 1, factor, factor]])
    settings["coordinate_transformation_mode"] = coordinates
    return net("Resize", x, nothing, *target, **settings)


@layer
def pad(net, x):
    reach = [min(2, side - 1) for side in net.shape(x)[2:]]
    around = [0, 0, *reach, 0, 0, 0, reach[1]]
    operands, mode = net.pick(
        ([around], "reflect"),
        ([around], "edge"),
        ([around, 0.5], "constant"),
        ([[0, 2, 0, 0, 0, 1, 0, 0]], "constant"),
        ([[0, 0, 1, -reach[1], 0, 0, 0, 1]], "constant"),
    )
    return net("Pad", x, *operands, mode=mode)


@layer
def slices(net, x):
    end = np.iinfo(np.int64).max
    return net.pick(
        lambda: net("Slice", x, [-1], [-end], [net.pick(1, 3)], [-1]),
        lambda: net("Slice", x, [0, 0], [end, end], [2, -1], [2, 3]),
        lambda: net("Gather", x, [0, -1, 0], axis=net.pick(1, 2, -1)),
        lambda: net("Unsqueeze", net("Gather", x, -1, axis=1), axes=[1]),
        lambda: net("Tile", x, [1, 2, 1, 2]),
    )()


@layer
def split_and_join(net, x):
    left, right = net("Split", plain_conv(net, x), results=2, axis=net.pick(1, -3), split=[3, 5])
    batch, _, *sides = net.shape(x)
    more = net.pick([], [left], [net.noise(batch, 2, *sides)])
    return net("Concat", net("Relu", right), left, *more, axis=net.pick(1, -3))


@layer
def shuffle(net, x):
    x = plain_conv(net, x)
    batch, _, *sides = shape = net.shape(x)
    if mode := net.pick(None, "DCR", "CRD"):
        x = net("DepthToSpace", x, blocksize=2, mode=mode)
        return net.pick(x, net("SpaceToDepth", net("Relu", x), blocksize=2))
    groups = net("Reshape", x, [batch, 2, 4, *sides])
    return net("Reshape", net("Transpose", groups, perm=[0, 2, 1, 3, 4]), [0, -1, *shape[2:]])


@layer
def activation(net, x):
    depth = net.shape(x)[1]
    simple = ["Relu", "Sigmoid", "Tanh", "Elu", "Selu", "Softplus", "Softsign", "Abs", "Neg"]
    simple += filter(net.has, ["HardSwish", "Mish", "Gelu", "Celu"])
    return net.pick(
        *[lambda: net(net.pick(*simple), x)] * 3,
        lambda: net("Clip", x, *net.pick([0.0, 6.0], [-0.5, 0.5], ["", 0.3], [0.1])),
        lambda: net("LeakyRelu", x, alpha=net.pick(0.1, 0.01)),
        lambda: net("PRelu", x, net.noise(*net.pick([depth, 1, 1], [1])) / 2),
    )()


@layer
def gate(net, x):
    return net.pick(
        lambda: net("Mul", x, net("Sigmoid", x)),
        lambda: net("Mul", x, net("HardSigmoid", x, alpha=net.pick(0.2, 1 / 6))),
        lambda: net("Div", net("Mul", x, net("Clip", net("Add", x, 3.0), 0.0, 6.0)), 6.0),
        lambda: net("Mul", net("Mul", x, net("Add", net("Erf", net("Div", x, 2**0.5)), 1.0)), 0.5),
        lambda: net("Mul", x, net("Tanh", net("Softplus", x))),
    )()


@layer
def squeeze_and_excite(net, x):
    pooled = net(net.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    return net("Mul", net("Sigmoid", plain_conv(net, pooled, net.shape(x)[1])), x)


@layer
def arithmetic(net, x):
    _, depth, height, width = net.shape(x)
    shape = net.pick([], [1], [width], [depth, 1, 1], [1, depth, 1, 1], [height, 1], [1, 1, 1, 1])
    kind, constant = net.pick("Add", "Sub", "Mul", "Div", "Max", "Min"), net.positive(*shape)
    x = net("Tanh", x)  # or it would be folded into a convolution
    if kind in ("Max", "Min"):
        constant = constant - 1
    return net(kind, *(net.pick([x, constant], [constant, x]) if kind != "Div" else [x, constant]))


@layer
def residual(net, x):
    other = plain_conv(net, x, net.shape(x)[1], 3)
    kind, *operands = net.pick(
        ("Add", x, other), ("Add", x, x), ("Sum", x, other, x), ("Max", x, other), ("Sub", other, x)
    )
    return net(kind, *operands)


@layer
def reduction(net, x):
    kind = net.pick("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    axes = net.pick([1], [2, 3], [-1], [2])
    if net.pick(True, False):
        return net(kind, x, axes=axes)
    return net("Unsqueeze", net(kind, x, axes=axes, keepdims=0), axes=axes)


@layer
def softmax(net, x):
    axis = net.pick(1, -1) if net.opset >= 13 else -1  # or INT8's steps of 1/256 would be too wide
    return net(net.pick("Softmax", "LogSoftmax"), plain_conv(net, x), axis=axis)


@layer
def channel_norm(net, x):
    x = plain_conv(net, x)
    batch, depth, *_ = shape = net.shape(x)
    affine = net.positive(depth), net.noise(depth)

    def by_groups():
        groups = net("Reshape", x, [batch, 2, -1])
        return net("Reshape", net("InstanceNormalization", groups, [1.0, 1], [0.0, 0]), shape)

    return net.pick(
        lambda: net("BatchNormalization", net("Relu", x), *affine, *affine[::-1]),
        lambda: net("InstanceNormalization", x, *affine),
        lambda: net("LRN", x, size=3, alpha=0.5),
        by_groups,
    )()


@layer
def layer_norm(net, x):
    tokens = _as_tokens(net, plain_conv(net, x))
    epsilon = net.pick(1e-5, 1e-12)
    if net.has("LayerNormalization") and net.pick(True, False):
        affine = [net.positive(8), net.noise(8)][: net.pick(1, 2)]
        return _as_image(net, net("LayerNormalization", tokens, *affine, epsilon=epsilon), x)
    centred = net.pick(tokens, net("Sub", tokens, net("ReduceMean", tokens, axes=[-1])))
    variance = net("ReduceMean", net("Pow", centred, 2.0), axes=[-1])
    spread = net("Sqrt", net("Add", variance, epsilon))
    if net.pick(True, False):
        return _as_image(net, net("Div", centred, spread), x)
    return _as_image(net, net("Mul", centred, net("Reciprocal", spread)), x)


@layer
def unit_length(net, x):
    """Some of the vectors are all zeros, which only the epsilon keeps from NaN."""
    x = net("Pad", plain_conv(net, x), [0, 0, 1, 0, 0, 0, 0, 0])
    if net.pick(True, False):
        return net("Div", x, net("Clip", net("ReduceL2", x, axes=[1]), 1e-12))
    power = net("ReduceSum", net("Mul", x, x), axes=[1])
    return net("Mul", x, net("Pow", net("Add", power, 1e-12), -0.5))


@layer
def log_power(net, x):
    x = net("Pad", x, [0, 0, 0, 0, 0, 0, 0, 2])  # silence
    return net("Log", net(net.pick("Add", "Max"), net("Mul", x, x), 1e-10))


@layer
def large_values(net, x):
    """Beyond FP16, as an audio front end that scales to 16-bit samples and squares them has."""
    loud = net("Mul", net("Tanh", x), net.pick(32768.0, 1e6))
    return net("Mul", net("Abs", loud), 1e-6)


@layer
def dense(net, x):
    rows = net("Flatten", net("GlobalMaxPool", x))
    batch, depth = net.shape(rows)
    bias, weights = net.noise(*net.pick([5], [1, 5], [batch, 5], [1], [])), net.noise(depth, 5)
    rows = net.pick(
        lambda: net("Add", net("MatMul", rows, weights), bias),
        lambda: net("Gemm", rows, weights, bias),
        lambda: net("Gemm", rows, weights.T, bias, transB=1, alpha=0.5, beta=2.0),
        lambda: net("Gemm", net("Transpose", rows), weights, transA=1),
    )()
    return net("Unsqueeze", rows, axes=[2, 3])


@layer
def token_product(net, x):
    tokens = _as_tokens(net, x)
    _, count, depth = net.shape(tokens)
    weights = net.noise(depth, 6, fan_in=depth)
    tokens = net.pick(
        lambda: net("Add", net.noise(*net.pick([6], [1, 1, 6])), net("MatMul", tokens, weights)),
        lambda: net("MatMul", net.noise(count, count, fan_in=count), tokens),
        lambda: net("MatMul", tokens, weights[None]),
        lambda: net("Unsqueeze", net("MatMul", tokens, weights[:, 0]), axes=[2]),
        lambda: (
            net("Einsum", tokens, weights, equation="btc,cd->btd") if net.has("Einsum") else tokens
        ),
    )()
    return _as_image(net, tokens, x)


@layer
def attention(net, x):
    tokens = _as_tokens(net, x)
    batch, count, depth = net.shape(tokens)

    def heads(*order):
        projected = net("MatMul", tokens, net.noise(depth, 8, fan_in=depth))
        return net("Transpose", net("Reshape", projected, [batch, count, 2, 4]), perm=order)

    scores = net("Mul", net("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1)), 0.5)
    seen, lowest = np.tri(count, dtype=bool), net.pick(-1e4, -1e9, np.finfo("f").min, -np.inf)
    scores = net.pick(
        lambda: scores,
        lambda: net("Add", scores, np.where(seen, 0, lowest)),
        lambda: net("Where", seen, scores, lowest),
    )()
    mixed = net("MatMul", net("Softmax", scores, axis=-1), heads(0, 2, 1, 3))
    mixed = net("Reshape", net("Transpose", mixed, perm=[0, 2, 1, 3]), [batch, count, 8])
    return _as_image(net, mixed, x)


@layer
def recurrent(net, x):
    steps = net("Slice", net("ReduceMax", x, axes=[2], keepdims=0), [0], [4], [2])
    steps = net("Transpose", steps, perm=[2, 0, 1])
    _, batch, depth = net.shape(steps)
    kind, gates, settings = net.pick(
        *[("LSTM", 4, {})] * 2, ("GRU", 3, {"linear_before_reset": net.pick(0, 1)}), ("RNN", 1, {})
    )
    direction, ways = net.pick(("forward", 1), ("forward", 1), ("reverse", 1), ("bidirectional", 2))
    operands = [net.noise(ways, 6 * gates, each, fan_in=each) for each in (depth, 6)]
    operands.append(net.noise(ways, 12 * gates) / 4)
    operands += net.pick([], ["", *(net.noise(ways, batch, 6) for _ in range(1 + (gates == 4)))])
    every, last = net(
        kind, steps, *operands, results=2, hidden_size=6, direction=direction, **settings
    )
    return net("Transpose", net.pick(every, net("Unsqueeze", last, axes=[0])), perm=[2, 3, 1, 0])
