import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from edgebench.agent.pipeline.images import check_header, decode, read_image
from edgebench.errors import Failed

pytestmark = pytest.mark.filterwarnings("error")

COLOUR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = COLOUR[..., 0]


def png(width, height, depth, colour_type, rows):
    """Pillow writes neither 16-bit colour nor a size without the pixels."""

    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


def with_alpha(pixels):
    return Image.fromarray(np.dstack([pixels, np.arange(48, dtype=np.uint8).reshape(6, 8)]))


def palette():
    image = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    image.putpalette(COLOUR.tobytes())
    image.info["transparency"] = bytes(range(48))
    return image


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(GREY), GREY),
        ("cmyk.tif", Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
        ("rgba.png", with_alpha(COLOUR), COLOUR),
        ("la.png", with_alpha(GREY), GREY),
        ("palette.png", palette(), COLOUR),
        ("one-bit.png", Image.fromarray(GREY > 99), (GREY > 99) * 255),
        ("16.png", Image.fromarray(GREY * np.uint16(257)), GREY),
        ("16.pgm", Image.fromarray(GREY * np.uint16(257)), GREY),
        ("16-big-endian.tif", Image.fromarray((GREY * np.uint16(256)).astype(">u2")), GREY),
        ("fractions.tif", Image.fromarray(GREY / np.float32(255)), GREY),
        ("floats.tif", Image.fromarray(GREY.astype(np.float32)), GREY),
    ],
)
def test_every_mode_gives_the_pixels_of_plain_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    expected = np.broadcast_to(np.atleast_3d(expected), COLOUR.shape)
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)


def test_16_bit_colour_and_cmyk_jpeg_keep_their_colours(tmp_path):
    (tmp_path / "a.png").write_bytes(png(8, 6, 16, 2, (COLOUR * np.uint16(256) + 9).astype(">u2")))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), COLOUR)
    Image.new("RGB", (8, 8), (200, 100, 30)).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    assert read_image(tmp_path / "a.jpg").getpixel((4, 4)) == pytest.approx((200, 100, 30), abs=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_an_image_is_turned_as_pillow_would_turn_it(tmp_path, suffix, orientation):
    file, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(COLOUR).save(file, exif=exif)
    decoded = decode(file)
    assert decoded.orientation == (orientation if 2 <= orientation <= 8 else 1)
    assert decoded.image.size == ((6, 8) if 5 <= orientation <= 8 else (8, 6))
    with Image.open(file) as stored:
        np.testing.assert_array_equal(decoded.image, ImageOps.exif_transpose(stored))


def test_broken_exif_does_not_cost_the_image(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.png", exif=b"Exif\0\0not tags at all")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), COLOUR)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "gif"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    file = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(Failed, match=rf"a\.{suffix} cannot be read"):
        read_image(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (png(20000, 6000, 8, 2, []), "20,000 × 6,000 pixels, and the limit is 100 megapixels"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"", "it is empty"),
    ],
)
def test_the_header_shows_what_cannot_be_read(tmp_path, content, message):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(Failed, match=message):
        check_header(tmp_path / "a.jpg")


def test_measurements_are_not_taken_for_pixels(tmp_path):
    Image.fromarray(np.array([[-40, 900]], np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(Failed, match="values run from -40 to 900, outside 0 to 255"):
        read_image(tmp_path / "a.tif")
