"""A `file.py:function` source: MobileNetV3-Small, trained from a seed on 3,800 digits."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from edgebench.datasets.digits import load_digits

EPOCHS = 6
BATCH = 64


def train() -> Any:
    keras.utils.set_random_seed(0)
    tf.config.experimental.enable_op_determinism()
    images, labels = load_digits("training")
    # The network scales its own input, so it takes RGB from 0 to 255 and needs no `preprocess`.
    model = keras.applications.MobileNetV3Small((32, 32, 3), weights=None, classes=10)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.9  # at the default, 0.999, so short a training never settles them
    rate = keras.optimizers.schedules.CosineDecay(0.004, EPOCHS * math.ceil(len(labels) / BATCH))
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(np.stack([images] * 3, axis=-1), labels, BATCH, EPOCHS, verbose=2)
    return model
