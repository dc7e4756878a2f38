"""Files of Keras 2. Loading one changes what `keras` means, so they have their own process."""

import os

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow as tf
import tf_keras as keras
from harness import run
from tf_keras import layers

from edgebench.sources.tensorflow import keras_file, saved_model

USER_LAYERS = """
import keras
from tensorflow.keras import backend

class Doubling(keras.layers.Layer):
    def call(self, x):
        return backend.relu(x) * 2

def objects():
    return {"Doubling": Doubling}
"""


class Doubling(layers.Layer):
    def call(self, x):
        return tf.nn.relu(x) * 2


def custom_network():
    image = keras.Input((6, 6, 3))
    features = Doubling()(layers.DepthwiseConv2D(3)(layers.Conv2D(4, 1)(image)))
    model = keras.Model(image, tf.sigmoid(tf.reduce_mean(features, [1, 2])))
    model.compile(loss=lambda truth, guess: guess)
    return model


def h5_with_operations_and_a_custom_layer(case):
    model, x = custom_network(), case.floats(1, 6, 6, 3)
    model.save(case.folder / "net.h5")
    file = (case.folder / "net.h5").rename(case.folder / "net.keras")
    code = case.folder / "mine.py"
    code.write_text(USER_LAYERS)
    case.export(keras_file, file=file, custom_objects=code, name="objects")
    case.expect({"input": x}, {"output": model(x)})


def h5_without_its_custom_layer(case):
    custom_network().save(case.folder / "net.h5")
    case.export(keras_file, file=case.folder / "net.h5", name=None)


def h5_sequential_with_one_sigmoid(case):
    model = keras.Sequential([layers.Dense(1, "sigmoid", input_shape=(5,))])
    model.save(case.folder / "net.h5")
    case.export(keras_file, file=case.folder / "net.h5", name=None)
    x = case.floats(1, 5)
    case.expect({"input": x}, {"output": model(x)}, litert=False)


def saved_model_of_keras_2(case):
    x = keras.Input((None, 4), name="Frames")
    model = keras.Model(x, layers.Dense(2, name="Word")(layers.BatchNormalization()(x)))
    model.save(case.folder / "saved")
    case.export(saved_model, {"shapes": {"Frames": [2, 3, 4]}}, folder=case.folder / "saved")
    x = case.floats(2, 3, 4)
    case.expect({"Frames": x}, {"Word": model(x)})


keras.utils.set_random_seed(0)
run(
    [
        h5_with_operations_and_a_custom_layer,
        h5_without_its_custom_layer,
        h5_sequential_with_one_sigmoid,
        saved_model_of_keras_2,
    ]
)
