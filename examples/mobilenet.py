"""A `file.py:function` source for speed alone: Keras' MobileNetV3-Large, with seeded weights."""

from typing import Any

import keras
import numpy as np

SIZE = 224
SAMPLES = 16
LOGIT_SPREAD = 3.0


def large() -> Any:
    keras.utils.set_random_seed(0)
    # The network scales its own input, so it takes RGB from 0 to 255 and needs no `preprocess`.
    model = keras.applications.MobileNetV3Large((SIZE, SIZE, 3), weights=None)
    # With their initial statistics the signal dies out, and every image gets the same scores.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            # An untrained network amplifies every rounding error, unless it is close to linear.
            layer.beta.assign(np.full(layer.beta.shape, 1.0))
    logits = model.get_layer("logits")
    spread = np.std(keras.Model(model.input, logits.output)(_patterns(), training=True))
    # A softmax that is nearly even has no score above INT8's first step.
    logits.kernel.assign(logits.kernel * (LOGIT_SPREAD / spread))
    return model


def _patterns() -> Any:
    """Blotches of every size, brightness and contrast, so that photographs fall among them."""
    generator = np.random.default_rng(0)
    images = []
    for cells in np.geomspace(2, SIZE, SAMPLES).astype(int):
        low, high = generator.uniform(0, 100), generator.uniform(155, 255)
        blotches = generator.uniform(low, high, (cells, cells, 3)).astype("float32")
        images.append(keras.ops.image.resize(blotches, (SIZE, SIZE), "nearest"))
    return np.stack(images)
