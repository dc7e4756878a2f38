"""Tables from fields: a field is a column, with the way to fill it for one item."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgebench.analysis.quantities import Format, significant
from edgebench.analysis.rows import distinct
from edgebench.report.document import Column, Table, TableRow, TableSection

Text = Callable[[Any], str]  # of a variant's row, of a layer, or of whatever the table lists


@dataclass(frozen=True)
class Field:
    column: Column
    text: Text
    key: str = ""  # of the number to sort by
    unit: Text | None = None  # where that depends on the row's metric


def words(title: str, text: str | Text) -> Field:
    """`text` is the item's key, or a function of the item."""
    return Field(Column(title), (lambda item: item[text] or "") if isinstance(text, str) else text)


def number(
    title: str, unit: str, value: str | Callable[[Any], float | None], show: Format = significant
) -> Field:
    """`value` is the item's key, or a function of the item."""
    column = Column(title, unit, numeric=True)
    if isinstance(value, str):
        return Field(column, lambda item: show(item[value]), value)
    return Field(column, lambda item: show(value(item)))


def known_fields(fields: list[Field], items: Sequence[object]) -> list[Field]:
    """Those that any item has. Where the items differ in a unit, it goes into each cell."""

    def settled(field: Field) -> Field:
        if (unit := field.unit) is None:
            return field
        first, *others = distinct(unit(item) for item in items if field.text(item))
        if not others:
            return replace(field, column=replace(field.column, unit=first))
        return replace(field, text=lambda r: field.text(r) and f"{field.text(r)} {unit(r)}".strip())

    return [settled(field) for field in fields if any(map(field.text, items))]


def cells(fields: list[Field], item: object) -> list[str]:
    return [field.text(item) for field in fields]


def section(
    fields: list[Field],
    items: Iterable[Any],
    title: str = "",
    highlighted: Callable[[Any], bool] = lambda _: False,
    caution: bool = False,
) -> TableSection:
    rows = [TableRow(cells(fields, item), highlighted=highlighted(item)) for item in items]
    return TableSection(title, rows, caution)


def table(fields: list[Field], *sections: TableSection) -> Table:
    return Table([field.column for field in fields], list(sections))
