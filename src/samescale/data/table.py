"""A table as it arrived, and its cells as text or as numbers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from samescale.data.cells import WORDS_FOR_MISSING, fold, number_remedy, parse_number, shown, words
from samescale.errors import InputError, listing
from samescale.numerics.arrays import Bools, Floats, Ints, first_true

ROW_NAMES = "row names"
"""The header given to a first column that has none, as R and pandas write it."""
FEW_ROWS = 2000
"""Python gets through this many cells in the time that Polars takes to start a query."""
EMPTY, NOT_AVAILABLE = 128, 129
CHARACTERS = [*map(chr, range(EMPTY)), "", "NA"]
"""Text at a byte a cell: an ASCII character, nothing, or the word that R writes for nothing."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under a header, with what a message needs to point at one, and what the file says about them."""

    frame: pl.DataFrame
    name: str
    first_row: int = 1
    """The number by which the user knows the first row of cells."""
    offsets: Ints | None = None
    """How far below that each row stood, if some between were left out."""
    decimal: str | None = None
    """The decimal mark, if it is known."""
    maxima: Mapping[str, float] = field(default_factory=dict)
    """The items and their highest scores (NaN if not known), in a format that says which columns are items."""
    reasons: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By column, the codes that the file declares missing, each with its `marking.Status`."""
    key: "Table | None" = None
    """The key, in a format that holds one."""
    notices: tuple[str, ...] = ()
    compact: bool = False
    """Whether the columns of bytes are text, as places in `CHARACTERS`."""

    @property
    def row_numbers(self) -> Ints:
        offsets = np.arange(self.frame.height) if self.offsets is None else self.offsets
        return (offsets + self.first_row).astype(np.int32)

    def row_number(self, row: int) -> int:
        return self.first_row + int(row if self.offsets is None else self.offsets[row])

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.row_number(row)}"

    def where(self, kept: Bools) -> "Table":
        if kept.all():
            return self
        return replace(self, frame=self.frame.filter(kept), offsets=self.row_numbers[kept] - self.first_row)

    def filled_rows(self) -> Bools:
        """Which rows have anything in them."""
        empty = np.ones(self.frame.height, dtype=bool)
        if self.frame.width and (first := self.frame.to_series()).dtype == pl.String:
            empty = ~((first >= "!") & (first <= "~") & first.is_not_null()).to_numpy()
        for column in self.frame.columns:
            if not (rows := np.flatnonzero(empty)).size:
                break
            cells = self.cells(column)
            cells = cells if len(rows) == len(cells) else cells.gather(rows)
            empty[rows] = np.isnan(cells.to_numpy()) if is_plain_number(cells) else as_text(cells).is_null().to_numpy()
        return ~empty

    def find(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has, whatever its letter case."""
        for name in names:
            if (header := self._headers.get(fold(name))) is not None:
                return name if name == header or name in self.frame.columns else header
        return None

    @cached_property
    def _headers(self) -> dict[str, str]:
        return {fold(header): header for header in reversed(self.frame.columns)}

    def headed(self, usual: Iterable[str]) -> str | None:
        """The column with the first of these headings, which are in the plain form that `words` gives."""
        headers = {words(header): header for header in self.frame.columns}
        return next((headers[name] for name in usual if name in headers), None)

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find([name])) is None:
            raise InputError(
                f"{self.name} has no column {name!r}, which {purpose} needs. "
                f"Its columns are {listing(self.frame.columns)}."
            )
        return column

    def cells(self, column: str) -> pl.Series:
        cells = self.frame[column]
        return pl.Series(column, CHARACTERS).gather(cells) if self.compact and cells.dtype == pl.UInt8 else cells

    def spelt_out(self) -> "Table":
        if not self.compact:
            return self
        return replace(self, frame=pl.DataFrame([*map(self.cells, self.frame.columns)]), compact=False)

    def text(self, column: str) -> pl.Series:
        """A column as trimmed text, null where it is blank."""
        return as_text(self.cells(column))

    def labels(self, column: str) -> pl.Series:
        """A column of names, in which no cell may be blank."""
        cells = self.text(column)
        if cells.has_nulls():
            raise InputError(f"{self.place(cells.is_null().arg_true()[0])}: {column} is blank. Fill it in.")
        return cells

    def numbers(self, column: str) -> Floats:
        """A column as numbers, NaN where it is blank. A column that the table lacks is all blank."""
        if (found := self.find([column])) is None:
            return np.full(self.frame.height, np.nan)
        values, unread = parse_numbers(self.frame[found], self.decimal)
        if (row := first_true(unread)) is not None:
            cell = str(self.frame[found][row])
            remedy = number_remedy(cell, "Correct it, or leave it blank.")
            raise InputError(f"{self.place(row)}, column {found}: {shown(cell)} is not a number. {remedy}")
        if self.decimal is None and self.offsets is not None and (values % 1 > 0).any():
            self._check_points(found)
        return values

    def _check_points(self, column: str) -> None:
        """Among 5 and 17, in a file without any sure decimal, 1.200 may be twelve hundred."""
        cells = self.text(column)
        grouped, whole = (cells.str.contains(pattern) for pattern in (r"^[1-9]\d{0,2}\.\d{3}$", r"^\d\d\d?$"))
        if grouped.any() and whole.any() and (grouped | ~cells.str.contains(".", literal=True)).all():
            row = grouped.arg_true()[0]
            raise InputError(
                f"{self.place(row)}, column {column}: the point in {cells[row]} could mark decimals or thousands. Add "
                "--decimal point for the first, or --decimal comma."
            )


@dataclass(frozen=True, eq=False)
class Stream:
    """A table in batches of rows, so that a large file is never in memory as text. It can be walked again."""

    first: Table
    rest: Callable[[], Iterable[Table]] = tuple
    compact_rest: Callable[[], Iterable[Table]] | None = None
    """The same, faster, for a reader that can take tables that are `compact`."""

    def __iter__(self) -> Iterator[Table]:
        yield self.first
        yield from self.rest()

    def whole(self) -> Table:
        """All the batches as one table, without its empty rows."""
        table, *others = batches = list(self)
        if others:
            offsets = np.concatenate([batch.row_numbers for batch in batches]) - table.first_row
            notices = tuple(dict.fromkeys(notice for batch in batches for notice in batch.notices))
            table = replace(table, frame=pl.concat(batch.frame for batch in batches), offsets=offsets, notices=notices)
        return table.where(table.filled_rows())


def is_plain_number(cells: pl.Series) -> bool:
    """Whether NumPy takes the column as it is, with NaN for a blank."""
    return type(cells.dtype) in {pl.Int8, pl.UInt8, pl.Int16, pl.Int32, pl.Int64, pl.Float32, pl.Float64}


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype == pl.String and len(cells) < FEW_ROWS and all(c and c == c.strip() for c in cells.to_list()):
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(empty, None) if (empty := text == "").any() else text


def parse_numbers(cells: pl.Series, decimal: str | None = None) -> tuple[Floats, Bools]:
    """Cells as numbers, NaN where they are none; and which of those are not blank either."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values), infinite
    text = cells if cells.dtype == pl.String else as_text(cells)
    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    odd = ~np.isfinite(values) & text.is_not_null().to_numpy()
    if decimal == ",":
        odd |= text.str.contains(".", literal=True).fill_null(False).to_numpy()
    if odd.any():
        spellings, spelling = encode(text.filter(odd))
        parsed = np.array([parse_number(cell, decimal) for cell in spellings], dtype=float)
        values[odd] = parsed[spelling]
        odd[odd] = (np.isnan(parsed) & [cell.strip().upper() not in WORDS_FOR_MISSING for cell in spellings])[spelling]
    return values, odd


def encode(labels: pl.Series) -> tuple[tuple[str, ...], Ints]:
    """Distinct names in order of first appearance, and each row's index into them."""
    if len(labels) < FEW_ROWS:
        index: dict[str, int] = {}
        codes = [index.setdefault(label, len(index)) for label in labels.to_list()]
        return tuple(index), np.array(codes, dtype=np.int64)
    names = labels.unique(maintain_order=True).cast(pl.String)
    return tuple(names), labels.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)


def as_table(source: Any, name: str) -> Table:
    """A Polars or pandas frame, or a mapping of columns, as a table."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, dict):
        try:
            source = pl.DataFrame({str(header): cells for header, cells in source.items()}, strict=False)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"The columns of {name} do not make a table. Give lists of one length.") from error
    if isinstance(source, pl.DataFrame):
        headers = check_headers([header.strip() or ROW_NAMES for header in source.columns], name)
        renamed = {old: new for old, new in zip(source.columns, headers, strict=True) if old != new}
        return Table(source.rename(renamed) if renamed else source, name)
    if not hasattr(source, "iloc") or getattr(source, "ndim", 0) != 2:
        raise InputError(f"{name} is a {type(source).__name__}. Give a file, or a Polars or pandas frame.")
    if any(level is not None for level in source.index.names):
        source = source.reset_index(allow_duplicates=True)
    elif source.index.dtype.kind not in "iu" and source.index.nlevels == 1:
        source = source.reset_index(names=ROW_NAMES)
    headers = check_headers([str(h).strip().replace("Unnamed: 0", ROW_NAMES) for h in source.columns], name)
    if len(kinds := set(source.dtypes)) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "biuf":
        return Table(pl.DataFrame(source.to_numpy(), headers, orient="row"), name)
    return Table(pl.DataFrame([_from_pandas(h, c) for h, (_, c) in zip(headers, source.items(), strict=True)]), name)


def check_headers(headers: list[str], name: str, same: Callable[[str], str] = str) -> list[str]:
    seen: dict[str, int] = {}
    for column, header in enumerate(headers, start=1):
        if header and (first := seen.setdefault(same(header), column)) != column:
            raise InputError(
                f"{name}: the header {header} stands twice, in columns {first} and {column}. Rename or remove one."
            )
        # Polars takes such a name for a pattern that selects other columns.
        if header.startswith("^") and header.endswith("$"):
            raise InputError(f"{name}, column {column}: a header cannot run from ^ to $, as {header} does. Rename it.")
    return headers


def _from_pandas(header: str, column: Any) -> pl.Series:
    """Through NumPy, since Polars' own conversion needs pyarrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(header, column.to_numpy())
    if column.dtype.kind in "biuf" and column.hasnans:
        return pl.Series(header, column.to_numpy(dtype=float, na_value=np.nan))
    cells = column.astype(object).where(column.notna(), None).tolist()
    return pl.Series(header, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)
