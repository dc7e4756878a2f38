"""Keras straight to LiteRT, from the SavedModel that the export left."""

import re
from pathlib import Path

import tensorflow as tf

from edgebench.errors import Unsupported


def convert(source: Path, simplified: Path, converted: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(source / "saved_model"), signature_keys=["serving_default"]
    )
    try:
        converted.write_bytes(converter.convert())
    except Exception as error:
        if missing := re.findall(r"(?:TF Select|Custom) ops: (.+)", str(error)):
            raise Unsupported(
                f"LiteRT has no built-in operator for {', '.join(missing)}"
            ) from error
        raise
