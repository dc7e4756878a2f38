"""An image file becomes the uint8 pixels that a network is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgebench.errors import Failed


@dataclass(frozen=True)
class Geometry:
    """All that stored pixels depend on. Models that agree on it share them."""

    height: int
    width: int
    depth: int
    resize: str
    interpolation: str
    crop: float
    pad: int
    anchor: str


def read_image(file: Path) -> Image.Image:
    """Upright, 8-bit RGB."""
    try:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise Failed(f"{file} cannot be read: {cause}") from error


def fit(image: Image.Image, geometry: Geometry) -> Any:
    """Pixels of shape (height, width, depth)."""
    resample = Image.Resampling[geometry.interpolation.upper()]
    if geometry.resize == "center_crop":
        image = _center_crop(image, geometry, resample)
    elif geometry.resize == "letterbox":
        corner = (0.5, 0.5) if geometry.anchor == "center" else (0.0, 0.0)
        size = (geometry.width, geometry.height)
        image = ImageOps.pad(image, size, resample, (geometry.pad,) * 3, corner)
    else:
        image = image.resize((geometry.width, geometry.height), resample)
    return np.atleast_3d(np.asarray(image.convert("L") if geometry.depth == 1 else image))


def _center_crop(image: Image.Image, geometry: Geometry, resample: Image.Resampling) -> Image.Image:
    """Resize to cover size / crop, then cut, rounding as timm and torchvision do."""
    width, height = int(geometry.width / geometry.crop), int(geometry.height / geometry.crop)
    if width * image.height >= height * image.width:
        height = width * image.height // image.width
    else:
        width = height * image.width // image.height
    left, top = round((width - geometry.width) / 2), round((height - geometry.height) / 2)
    resized = image.resize((width, height), resample)
    return resized.crop((left, top, left + geometry.width, top + geometry.height))
