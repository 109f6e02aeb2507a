"""From a grid of cells to a table: where the header is, and which rows are not data."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise, repeat

import numpy as np
import polars as pl

from samescale.data.cells import WORDS_FOR_MISSING, parse_number, shown, words
from samescale.data.reading.columns import id_header
from samescale.data.table import ROW_NAMES, Stream, Table, check_headers
from samescale.errors import InputError
from samescale.files.exports import recognise
from samescale.files.text import TOP
from samescale.numerics.arrays import first_true
from samescale.numerics.threads import ahead
from samescale.options.reading import Reading

Rows = list[list[str]]
Grids = Callable[[], Iterator[Table]]

_USUAL_HEADERS = {"item", "score", "count", "anchor", "base", "new", "item id", "measure"}
_SUMMARY_ROW = re.compile(r"((overall|grand|class|item) )?(totals?|sum|mean|average):?|(%|percent) correct|p value")


def stream_of_grids(
    grids: Grids, reading: Reading, name: str, comma: bool = False, compact: Grids | None = None
) -> Stream:
    """`comma` says that the separator is a semicolon, which goes with decimal commas. `compact` is as in `Stream`."""
    walk = grids()
    first = next(walk, None)
    if first is None or not (filled := np.flatnonzero(first.filled_rows())[:TOP]).size:
        raise InputError(f"{name} is empty. Check that it is the right file.")
    top = [[(cell or "").strip() for cell in row] for row in first.frame[filled].rows()]
    at = _header_row(top)
    headers, notices = top[at], list(first.notices)
    export = recognise(headers)
    if headerless := export is None and _is_data(headers, top[at + 1 :]):
        headers = _numbered(top[at:])
        notices.append(f"{name} has no header, so its items are numbered from 1.")
    elif export is None:
        headers = check_headers(_named(headers, top[at + 1 :]), name)
    decimal = {"point": ".", "comma": ","}.get(reading.decimal or "") or _decimal_mark(top[at:], comma)
    body = _Body(headers, decimal, export)
    start = int(filled[at]) + (not headerless)
    below = first.where(np.arange(first.frame.height) >= start)
    more = next(walk, None) is not None
    table = body.table(replace(below, notices=tuple(notices)), last=not more)
    if not more:
        return Stream(table)
    return Stream(
        table, partial(_later, grids, body), partial(_later, compact, body) if compact and not export else None
    )


@dataclass(frozen=True)
class _Body:
    headers: list[str]
    decimal: str | None
    export: Callable[[Table], Table] | None

    def table(self, grid: Table, last: bool) -> Table:
        grid = replace(_without_footer(grid.spelt_out()) if last else grid, decimal=self.decimal)
        if self.export:
            return self.export(grid)
        grid, names = self._without_repeated_header(grid), grid.frame.columns
        for k, header in enumerate(self.headers[: len(names)]):
            if not header and grid.frame.to_series(k).null_count() < grid.frame.height:
                grid = _check_unnamed(grid, grid.text(names[k]), k)
        frame = grid.frame[[name for name, header in zip(names, self.headers, strict=False) if header]]
        frame.columns = [header for header in self.headers if header]
        return replace(grid, frame=frame)

    def last_tables(self, grid: Table) -> list[Table]:
        """Only the rows that could be a footer are spelt out, which is slow."""
        filled = np.flatnonzero(grid.filled_rows())
        if len(filled) <= TOP or not grid.compact:
            return [self.table(grid, last=True)]
        above = np.arange(grid.frame.height) < filled[-TOP]
        return [self.table(grid.where(above), last=False), self.table(grid.where(~above), last=True)]

    def _without_repeated_header(self, grid: Table) -> Table:
        named = [(k, header) for k, header in enumerate(self.headers) if header][:4]
        if len(named) < 2 or any(header.isdigit() or len(header) == 1 for _, header in named[:1]):
            return grid
        repeated = np.ones(grid.frame.height, dtype=bool)
        for k, header in named:
            if repeated.any():
                repeated &= grid.frame.to_series(k).cast(pl.String).eq_missing(header).to_numpy()
        return grid.where(~repeated)


def _later(grids: Grids, body: _Body) -> Iterator[Table]:
    """The next grids are read while the caller works on this table."""
    tables = (
        table
        for grid, coming in pairwise(chain(islice(grids(), 1, None), [None]))
        if grid
        for table in (body.last_tables(grid) if coming is None else [body.table(grid, last=False)])
    )
    for table in ahead(lambda walk: next(walk, None), repeat(tables), 1):
        if table is None:
            break
        yield table


def _header_row(top: Rows) -> int:
    """Title rows are narrower than the table, or start as `Date:` or `# ` do.

    A full row with a usual header in it settles the matter.
    """
    counts = [sum(map(bool, row)) for row in top]
    usual = max(counts[len(counts) // 2 :])
    wide = [k for k, count in enumerate(counts) if 2 * count > usual]
    wide = [k for k in wide if not re.fullmatch(r"# .*|.*:", top[k][0], re.DOTALL) or counts[k] >= usual > 4] or wide
    for k in wide:
        cells = [cell for cell in top[k] if cell]
        if counts[k] >= usual - (usual > 3) and len(set(cells)) == len(cells) and _has_usual_header(cells):
            return k
    return wide[0]


def _has_usual_header(cells: Sequence[str]) -> bool:
    return bool(id_header(cells)) or any(words(cell) in _USUAL_HEADERS for cell in cells)


def _is_data(row: list[str], below: Rows) -> bool:
    """Whether the first row holds scores or answers like those under it, and not the items' names."""
    cells = [cell for cell in row if cell]
    if _has_usual_header(cells):
        return False
    if len(cells) > 2 and not re.fullmatch(r"[01]|[A-Za-z]", cells[0]):
        cells = cells[1:]
    cells = [cell for cell in cells if cell.upper() not in WORDS_FOR_MISSING]
    numbers = [number for cell in cells if (number := parse_number(cell, ".")) is not None]
    if len(numbers) < len(cells):
        return all(len(cell) == 1 for cell in cells) and len(set(cells)) < len(cells)
    if len(set(numbers)) < len(numbers) or set(numbers) <= {0, 1}:
        return True
    seen = [number for other in below for cell in other[1:] if (number := parse_number(cell, ".")) is not None]
    return bool(seen) and not (np.diff(numbers) == 1).all() and bool(np.median(numbers) <= max(seen))


def _numbered(rows: Rows) -> list[str]:
    """A first column of text, or of large numbers that all differ, holds the ids."""
    used = [k for k in range(len(rows[0])) if any(row[k] for row in rows)]
    ids = [row[used[0]] for row in rows]
    longest = max((len(cell) for row in rows for cell in row[used[0] + 1 :]), default=0)
    has_ids = len(used) > 1 and len(set(ids)) == len(ids) and (max(map(len, ids)) > longest or ids[:4] == list("1234"))
    names = (["person"] if has_ids else []) + [str(k + 1) for k in range(used[-1] + 1 - used[0] - has_ids)]
    return [""] * used[0] + names + [""] * (len(rows[0]) - used[-1] - 1)


def _named(headers: list[str], below: Rows) -> list[str]:
    """R and pandas write row names under an empty header, or under none, which leaves the header a cell short."""
    named = [k for k, header in enumerate(headers) if header]
    if named[0] > 0 and any(row[named[0] - 1] for row in below):
        return [ROW_NAMES if k == named[0] - 1 else header for k, header in enumerate(headers)]
    overhang = named[-1] + 1 < len(headers) and below and all(row[named[-1] + 1] for row in below)
    if overhang and not _has_usual_header(headers[:1]) and len({row[0] for row in below}) == len(below):
        return [ROW_NAMES, *headers[:-1]]
    return headers


def _decimal_mark(rows: Rows, comma: bool) -> str | None:
    """From numbers that can be read in only one way, unlike 1,234."""
    text = "\n".join(cell for row in rows for cell in row if len(cell) > 2)
    marks = {
        match[1]
        for match in re.finditer(r"(?m)^[-+]?\d+([.,])\d+$", text)
        if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", match[0])
    }
    if not marks and comma and not re.search(r"(?m)^[-+]?\d+\.\d+$", text):
        return ","
    return marks.pop() if len(marks) == 1 else None


def _check_unnamed(grid: Table, cells: pl.Series, column: int) -> Table:
    """A remark beside the table does no harm. What could be an answer shows that a row has slipped."""
    like_answers = cells.str.len_chars().le(3) | cells.str.contains(r"^[-+\d.,]+$")
    if (row := first_true(like_answers.fill_null(False).to_numpy())) is not None:
        raise InputError(
            f"{grid.place(row)}: {shown(cells[row])} stands in column {column + 1}, which has no header. Name the "
            "column, or remove the extra cell from the row. If the cells are split wrongly, give --separator."
        )
    if cells.null_count() == len(cells):
        return grid
    return replace(grid, notices=(*grid.notices, f"{grid.name}: column {column + 1} has no header and is left out."))


def _without_footer(grid: Table) -> Table:
    """Empty rows, totals and remarks at the foot of the table."""
    filled = np.flatnonzero(grid.filled_rows())
    numbers, notices, end = grid.row_numbers[filled], grid.notices, len(filled)
    gaps = np.flatnonzero(np.diff(numbers) > 1) + 1
    last = range(end - 1, max(end - 10, 0), -1)
    texts = {at: [text for cell in grid.frame.row(int(filled[at])) if (text := (cell or "").strip())] for at in last}
    summary = {at: cells == ["```"] or _SUMMARY_ROW.fullmatch(words(cells[0])) for at, cells in texts.items()}
    # A lone cell could be an absent person's name. It is a remark only below an empty row that no data follow.
    apart = range(gaps[-1], end) if len(gaps) and gaps[-1] in last and grid.frame.width > 2 else range(0)
    apart = apart if all(summary[at] or len(texts[at]) == 1 for at in apart) else range(0)
    for at, cells in texts.items():
        if not summary[at] and not (at in apart and " " in cells[0]):
            break
        notices += (f"{grid.name}: row {numbers[at]} ({shown(cells[0])}) is not data and is left out.",)
        end = at
    kept = np.arange(grid.frame.height) <= (filled[end - 1] if end else -1)
    return replace(grid.where(kept), notices=notices)
