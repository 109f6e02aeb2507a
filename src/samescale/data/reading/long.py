"""A table with a row per answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from samescale.data import limits
from samescale.data.bits import Bits, complement, count_bits, listed_to_bits
from samescale.data.key import LENGTH_HEADERS, MAX_HEADERS, Key, stem
from samescale.data.reading.columns import Roles, chosen_items
from samescale.data.reading.marking import Status, coded
from samescale.data.reading.table_parts import (
    BLANKS,
    count_double_marks,
    design_labels,
    double_mark_notices,
    encode_names,
    keyed_items,
    markers_for,
    person_labels,
    plain_answers,
)
from samescale.data.sheet import Labels, Listed, Sheet, number_rows
from samescale.data.table import Table
from samescale.errors import InputError
from samescale.numerics.arrays import Ints, first_true
from samescale.options.reading import Reading


@dataclass(frozen=True, eq=False)
class Long:
    table: Table
    roles: Roles
    item: str
    cell: str
    key: Key | None
    reading: Reading

    def sheet(self) -> Sheet:
        table, (items, item), labels, person, first_rows = self._index()
        shape = len(first_rows), len(items)
        limits.check_limit(table.name, "the number of items", len(items), limits.COLUMNS)
        limits.check_limit(table.name, "persons times items", shape[0] * shape[1], limits.CELLS)
        forms, groups, kept = design_labels(labels[first_rows], self.roles)
        markers, case = markers_for(self.key, self.reading, table), item
        entries: Ints = np.zeros(1, np.int64)
        if self.key:
            entries = self.key.lookup(forms[0] if forms else [stem(table.name)], items, table.name).ravel()
            case = item + forms[1].astype(np.int64)[person] * len(items) if forms else item
        scores, status = markers.mark(coded(table, [self.cell])[0], entries, case, table.reasons.get(self.cell, {}))
        if (row := first_true(status == Status.UNREADABLE.value)) is not None:
            marker = markers.marker(entries[case[row]] if self.key else 0, {})
            raise marker.refusal(table.place(row), items[item[row]], table.frame[self.cell][row])

        listed = listed_to_bits(person, item, shape)
        if count_bits(listed).sum() < len(person):
            _refuse_repeat(table, person * len(items) + item, labels["person"], (items, item))
        blanks: dict[int, Bits] = {Status.BLANK: complement(listed, len(items))}
        for meaning in BLANKS:
            if (marked := status == meaning.value).any():
                blanks[meaning] = blanks.get(meaning, 0) | listed_to_bits(person[marked], item[marked], shape)
        doubled = count_double_marks(status)
        return Sheet(
            table.name,
            items,
            Listed(person, item, scores, table.row_numbers, listed),
            labels["person"].gather(first_rows),
            {meaning: bits for meaning, bits in blanks.items() if bits.any()},
            forms,
            groups,
            kept,
            minima=_bounds(table, table.headed(["min score"]), (items, item)),
            maxima=_bounds(table, table.headed(MAX_HEADERS + LENGTH_HEADERS), (items, item)),
            notices=(*table.notices, *double_mark_notices(table, doubled)),
        )

    def answers(self, persons: Ints | None, wanted: Sequence[str] | None) -> pl.DataFrame:
        table, (items, item), _, person, first_rows = self._index()
        cells, columns = plain_answers(table.frame[self.cell]), []
        for name in keyed_items(items, self.key, wanted):
            row = np.full(len(first_rows), np.nan)
            own = np.flatnonzero(item == items.index(name))
            row[person[own]] = own
            row = row if persons is None else row[persons]
            columns.append(cells.gather(pl.Series(row, nan_to_null=True).cast(pl.UInt32)).alias(name))
        return pl.DataFrame(columns)

    def _index(self) -> tuple[Table, Labels, pl.DataFrame, Ints, Ints]:
        """The chosen rows; their items, labels and persons; and each person's first row."""
        table = self.table
        names, item = encode_names(table.labels(self.item))
        if len(items := chosen_items(names, table.name, self.reading)) < len(names):
            table = table.where(np.isin(names, items)[item])
            names, item = encode_names(table.labels(self.item))
        labels = person_labels(
            table, self.roles.person or table.require("person", "a table with a row per answer"), self.roles
        )
        return table, (names, item), labels, *number_rows([column for column in labels if column.name != "kept"])


def _bounds(table: Table, column: str | None, items: Labels) -> dict[str, float]:
    """Each item's value in a column that need be filled in only once per item."""
    if column is None:
        return {}
    (names, item), values = items, table.numbers(column)
    rows, stated = np.flatnonzero(~np.isnan(values)), np.full(len(names), -1)
    stated[item[rows[::-1]]] = rows[::-1]
    if (row := first_true(~np.isnan(values) & (values != values[stated[item]]))) is not None:
        first = stated[item[row]]
        raise InputError(
            f"{table.place(row)}, item {names[item[row]]}: {column} is {values[row]:g} here and {values[first]:g} in "
            f"row {table.row_number(first)}. Give each item one value."
        )
    return {name: float(values[row]) for name, row in zip(names, stated, strict=True) if row >= 0}


def _refuse_repeat(table: Table, cell: Ints, persons: pl.Series, items: Labels) -> None:
    first, second = np.flatnonzero(cell == cell[pl.Series(cell).is_duplicated().arg_true()[0]])[:2].tolist()
    raise InputError(
        f"{table.name}, rows {table.row_number(first)} and {table.row_number(second)}: person {persons[first]} has two "
        f"scores on item {items[0][items[1][first]]}. Remove one, or add a group column if they are from different "
        "occasions."
    )
