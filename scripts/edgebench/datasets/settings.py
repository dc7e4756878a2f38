"""The config's keys that the data stages take. No heavy imports: the Snakefile loads this."""

from typing import TypedDict


class ClassSettings(TypedDict):
    """How a data set's labels become a model's class indices."""

    # Each is a list of names in order, or the path of a file that holds one.
    of_dataset: list[str] | str | None
    of_model: list[str] | str | None
    background: str | None  # first, last or none
    category_ids: bool  # a detector answers with the annotation file's ids
