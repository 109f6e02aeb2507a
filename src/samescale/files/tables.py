"""Tables from files of any format, and to CSV."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from samescale.data import limits
from samescale.data.batches import Batches, Tabular
from samescale.data.key import is_key
from samescale.data.table import Stream, Table, as_table
from samescale.errors import InputError
from samescale.files import fixed, statistical
from samescale.files.header import stream_of_grids
from samescale.files.parameters import may_be_parameters, parameters_of_lines
from samescale.files.text import RUNS_IN_A_SPREADSHEET, find_separator, grids, open_text, opened
from samescale.files.workbooks import has_key_sheet, read_sheet
from samescale.options.reading import Reading

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_BATCH_CELLS = 1 << 23
_WRITTEN_ROWS = 1 << 18


def open_table(path: Path, reading: Reading, *, responses: bool = False, key: bool = False) -> Stream:
    """Cells of text and workbooks come as text: what they mean depends on their column's role.

    Only `responses` can be in fixed width. For a `key`, a workbook's sheet of that name is preferred.
    """
    with opened(path, unpack=False) as file:
        start = file.read(4)
    if path.suffix.lower() in statistical.READERS:
        return Stream(statistical.read_statistical(path, reading))
    if start == b"PAR1":
        return Stream(next(_parquet(path, 0)), partial(_parquet, path, 1))
    if start in _WORKBOOKS:
        stream = _sheet(path, reading, key)
        return _with_own_key(stream, path, reading) if responses and reading.key is None else stream
    text = open_text(path, reading)
    top = text.top()
    if responses and (reading.answer_start is not None or reading.id_span):
        return fixed.read_fixed(text, reading)
    if fixed.is_control_file(top):
        return Stream(fixed.read_control_file(text, reading))
    if not responses and may_be_parameters(top) and (table := parameters_of_lines(text.lines(), str(path))):
        return Stream(table)
    if separator := find_separator(top, reading):
        cells = partial(grids, text, separator, top)
        return stream_of_grids(cells, reading, str(path), separator == ";", partial(cells, compact=True))
    layout = fixed.bare_layout(top)
    if layout == "strings" and responses:
        return fixed.read_fixed(text, reading)
    cells = partial(fixed.spaced_grids, text) if layout == "spaced" else partial(grids, text, "", top)
    return stream_of_grids(cells, reading, str(path))


def _sheet(path: Path, reading: Reading, key: bool) -> Stream:
    return stream_of_grids([read_sheet(path, reading, key)].__iter__, reading, str(path))


def _with_own_key(stream: Stream, path: Path, reading: Reading) -> Stream:
    if not has_key_sheet(path) or not is_key(key := _sheet(path, reading, key=True).whole()):
        return stream
    notices = tuple(
        notice.replace(" was read.", " was read, with the workbook's own key.") for notice in stream.first.notices
    )
    return replace(stream, first=replace(stream.first, key=replace(key, name=f"{path} (key sheet)"), notices=notices))


def read_bytes(path: Path) -> bytes:
    with opened(path, unpack=False) as file:
        return file.read()


def write_csv(table: Tabular, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading takes off."""
    pattern, texts = f"^({RUNS_IN_A_SPREADSHEET})", pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    with path.open("wb") as file, closing(_batches(table)) as batches:
        for number, batch in enumerate(batches):
            rows = batch.with_columns(texts)
            risky = any(column.dtype == pl.String and _may_run(column) for column in rows)
            rows = rows.with_columns(pl.col(pl.String).str.replace(pattern, "'$1")) if risky else rows
            rows.columns = pl.Series(batch.columns, dtype=pl.String).str.replace(pattern, "'$1").to_list()
            rows.write_csv(file, include_header=not number)


def write_parquet(table: Tabular, path: Path) -> None:
    if isinstance(table, pl.DataFrame):
        table.write_parquet(path)
        return
    # Polars cannot add to a Parquet file, but it can stream several into one.
    with TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as folder, closing(_batches(table)) as batches:
        parts = [Path(folder, f"{number}.parquet").absolute() for number in range(len(table.heights))]
        for batch, part in zip(batches, parts, strict=True):
            batch.write_parquet(part, compression="uncompressed", statistics=False)
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)


def _batches(table: Tabular) -> Generator[pl.DataFrame, None, None]:
    """To be closed, so that the threads that make them end with the writing, even after Ctrl-C."""
    yield from table if isinstance(table, Batches) else table.iter_slices(_WRITTEN_ROWS) if table.height else [table]


def _may_run(cells: pl.Series) -> bool:
    """Comparing is much faster than searching, and what starts a formula sorts below 0, or from = to @."""
    return bool((cells.lt("A") & ~(cells.ge("0") & cells.lt("="))).any())


def _parquet(path: Path, skipped: int) -> Iterator[Table]:
    name = str(path)
    try:
        scan = pl.scan_parquet(path.absolute(), glob=False)
        width, height = max(len(scan.collect_schema()), 1), scan.select(pl.len()).collect().item()
        limits.check_limit(name, "the number of columns", width, limits.COLUMNS)
        limits.check_limit(name, "the number of cells", width * height, limits.CELLS)
        size = _PARQUET_BATCH_CELLS // width
        for first in range(skipped * size, max(height, 1), size):
            yield Table(as_table(scan.slice(first, size).collect(), name).frame, name, first + 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as Parquet: {cause}. Write it again.") from error
