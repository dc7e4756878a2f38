"""preview.png shows the inputs as they are, with their labels and answers."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from edgebench.api.task import Box
from edgebench.report.charts.picture import FOUND_COLOUR, TRUTH_COLOUR
from edgebench.report.preview import Sample, save_preview
from report.drawn import legible_pages

AWKWARD = "$x^$ | <b>_é_"
FILL = (200, 10, 120)
RANDOM = np.random.default_rng(0)
TENSORS = {
    "scalar": np.array(3.5),
    "flags": np.array([True, False]),
    "tokens": RANDOM.integers(0, 30_000, 128),
    "audio": RANDOM.normal(size=(1, 160_000)).astype(np.float32),
    "sensor": RANDOM.normal(size=(128, 3)).astype(np.float16),
    "spectrogram": RANDOM.normal(0, 1e-7, size=(49, 10, 1)),
    "video": RANDOM.integers(0, 255, (3, 4, 16, 16), dtype=np.uint8),
    "holes": np.array([1, np.nan, np.inf, 2]),
    "nothing": np.full(4, np.nan),
    "empty": np.zeros((0, 4)),
}


def image(height, width, colour=FILL, name="a.jpg", **more):
    return Sample(
        name, {"x": np.full((height, width, len(colour)), colour, np.uint8)}, True, **more
    )


def extent(pixels, colour):
    """The left, top, right and bottom of the pixels of a colour."""
    rows, columns = np.nonzero((pixels == colour).all(axis=-1))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


@pytest.fixture
def pixels_of(tmp_path):
    def save(sample):
        save_preview(tmp_path / "preview.png", "net", [], [sample])
        return np.asarray(Image.open(tmp_path / "preview.png").convert("RGB"))

    return save


@pytest.fixture
def text_of(tmp_path):
    def draw(samples, title="net", facts=()):
        save_preview(tmp_path / "preview.pdf", title, list(facts), samples)
        (page,) = legible_pages(tmp_path / "preview.pdf", margin=5)
        return page

    return draw


@pytest.mark.parametrize(("colour", "drawn"), [(FILL, FILL), ((7,), (7, 7, 7))])
def test_an_image_keeps_its_values_and_proportions(pixels_of, colour, drawn):
    left, top, right, bottom = extent(pixels_of(image(20, 40, colour)), drawn)
    assert (right - left) / (bottom - top) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(("kind", "colour"), [("truth", TRUTH_COLOUR), ("found", FOUND_COLOUR)])
def test_a_box_is_drawn_where_its_pixels_are(pixels_of, kind, colour):
    pixels = pixels_of(image(50, 100, **{kind: [Box(10, 5, 60, 40, "")]}))
    left, top, right, bottom = extent(pixels, FILL)
    box = extent(pixels[top:bottom, left:right], np.round(255 * np.array(to_rgb(colour))))
    assert box * 100 / (right - left) == pytest.approx([10, 5, 60, 40], abs=1)


def test_names_stay_text_and_answers_are_marked(text_of):
    samples = [
        image(8, 8, name=AWKWARD, label=AWKWARD, answer=AWKWARD, is_right=False),
        image(8, 8, name="W" * 200, label="W" * 200, answer="tench (0.93)", is_right=True),
    ]
    text = text_of(samples * 4, AWKWARD * 20, [("Input", "and on " * 60), ("Reference", AWKWARD)])
    for expected in (f"Reference {AWKWARD}", f"Label: {AWKWARD}", f"✗ {AWKWARD}", "✓ tench (0.93)"):
        assert expected in text


def test_crowded_and_senseless_boxes_stay_legible(text_of):
    crowd = [Box(*RANDOM.uniform(-50, 150, 4), AWKWARD * 9) for _ in range(60)]
    senseless = [Box(np.nan, 0, np.inf, 5, "nan"), Box(-1e30, -1e30, 1e30, 1e30, "huge")]
    text = text_of([image(100, 100, truth=crowd, found=senseless + crowd)])
    assert "huge" in text
    assert "60 labelled, 62 found" in text


def test_inputs_of_any_rank_and_type_are_drawn(text_of):
    samples = [Sample(name, {name: values}) for name, values in TENSORS.items()]
    text = text_of([*samples, Sample("all", TENSORS)])
    for expected in (
        "audio: float32 [1, 160000]",
        "values 1 to 2, 2 NaN or infinite",
        "empty: float64 [0, 4]",
        "and 6 more inputs",
    ):
        assert expected in text


def test_cjk_characters_are_drawn_as_themselves(pixels_of):
    """A font that lacks them draws one box for all."""

    def drawn(name="a", label="a", tag="a"):
        return pixels_of(image(8, 8, name=name, label=label, found=[Box(1, 1, 7, 7, tag)]))

    for place in ("name", "label", "tag"):
        assert not np.array_equal(drawn(**{place: "猫"}), drawn(**{place: "犬"})), place
