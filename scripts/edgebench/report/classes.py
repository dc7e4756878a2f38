"""What a row says about each class: its name and its score."""

from dataclasses import dataclass

from edgebench.api.row import Row

NO_ANSWER = -1


@dataclass(frozen=True)
class ClassChange:
    index: int
    count: int
    """Its objects, or its samples."""
    reference: float
    variant: float

    @property
    def change(self) -> float:
        return self.variant - self.reference


def class_name(row: Row, index: int) -> str:
    if index == NO_ANSWER:
        return "(NaN)"
    names = row["detail"].get("class_names") or []
    if index >= len(names) or not names[index]:
        return str(index)
    # ImageNet has two classes called "crane".
    return f"{names[index]} [{index}]" if names.count(names[index]) > 1 else names[index]
