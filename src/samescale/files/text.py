"""Text files, packed or not, as blocks of lines and as grids of cells."""

import contextlib
import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import polars as pl

from samescale.data import limits
from samescale.data.table import Table
from samescale.errors import InputError
from samescale.files.characters import character_cells
from samescale.numerics.threads import ahead
from samescale.options.reading import Reading

BLOCK = 1 << 24
"""Characters read at a time."""
TOP = 60
"""Lines that are looked at to find the separator and the header."""
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
RUNS_IN_A_SPREADSHEET = r"'*[=+\-@\t\r]"


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def blocks(self, first: int = 0, quoted: bool = False) -> Iterator[str]:
        """Whole lines, each ending in a line feed. If `quoted`, a block does not end inside quotation marks.

        The first two are small, since a caller may read them only to learn the layout and whether there is more.
        """
        name, unpacked = str(self.path), 0
        try:
            with opened(self.path) as raw, io.TextIOWrapper(raw, self.encoding) as file:
                sizes = chain([first or BLOCK // 16] * 2, repeat(BLOCK))
                while block := file.read(next(sizes)):
                    block += _rest_of_row(file, quoted and '"' in block and block.count('"') % 2 == 1, quoted, name)
                    block = block if unpacked else block.removeprefix("\ufeff")
                    unpacked += len(block) + 1
                    if isinstance(raw, gzip.GzipFile):
                        limits.check_unpacked(name, unpacked, os.lseek(raw.fileno(), 0, os.SEEK_CUR))
                    if "\0" in block:
                        raise InputError(f"{name} is not text. Save it as CSV, or name its encoding with --encoding.")
                    yield block.removesuffix("\x1a")
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{name} is not text in {self.encoding}. Name its encoding with --encoding.") from error

    def lines(self) -> list[str]:
        return "".join(self.blocks()).split("\n")

    def top(self) -> list[str]:
        """The first lines."""
        return next(self.blocks(1 << 16), "").split("\n")[: TOP * 50]


@contextlib.contextmanager
def opened(path: Path, unpack: bool = True) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if they are gzip."""
    try:
        with path.open("rb") as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if unpack and file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error, ValueError) as error:
        if isinstance(error, UnicodeError):
            raise
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the name and the folder.") from error


def open_text(path: Path, reading: Reading) -> Text:
    from charset_normalizer import from_bytes

    if reading.encoding:
        return Text(path, reading.encoding)
    with opened(path) as file:
        sample = file.read(BLOCK // 2)
    if len(sample) == BLOCK // 2:
        # Cut back to the end of a character, by whole pairs of bytes for the sake of UTF-16.
        ends = np.flatnonzero(np.frombuffer(sample[-4096:], np.uint8)[1::2] < 0x80)
        sample = sample[: len(sample) - 4094 + 2 * int(ends.max(initial=0))]
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False, steps=1)
    if not matches:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    return Text(path, min((match.encoding for match in matches), key=ENCODINGS.index))


def find_separator(lines: list[str], reading: Reading) -> str:
    """Empty for a file of one column."""
    from clevercsv import Detector

    if chosen := {"tab": "\t", "\\t": "\t", "space": " "}.get(reading.separator or "", reading.separator):
        if len(chosen.encode()) != 1 or chosen in '"\n':
            raise InputError(f"--separator cannot be {chosen!r}. Give one character, or the word tab.")
        return chosen
    sample = "\n".join([line[:300] for line in lines[:TOP] if line.strip() and line[:2] != "# "][: TOP // 3])
    dialect = Detector().detect(sample + "\n", delimiters=list(",;\t|"))
    return dialect.delimiter or "" if dialect else ""


def grids(text: Text, separator: str, lines: list[str], compact: bool = False) -> Iterator[Table]:
    """Every cell as text, in columns named by number. `compact` is as in `Table`."""
    separator = separator or "\x1f"
    try:
        width = max(map(len, csv.reader(lines[: TOP * 2], delimiter=separator)), default=0)
    except csv.Error:
        width = max(line.count(separator) + 1 for line in lines)
    limits.check_limit(str(text.path), "the number of columns", width, limits.COLUMNS)
    name, first_row = str(text.path), 1
    blocks, read = text.blocks(quoted=True), partial(_cells, name, separator, width, compact and width > 2)
    for block, cells in ahead(read, blocks, 2) if compact else map(read, blocks):
        if cells is None:
            raise _stray_quote(name, block, separator, first_row)
        if "'" in block:
            cells = cells.with_columns(pl.col(pl.String).str.replace(f"^'({RUNS_IN_A_SPREADSHEET})", "$1"))
        grid = Table(cells, name, first_row, compact=compact)
        _check_cells(grid, block)
        first_row += cells.height
        if cells["0"].has_nulls() and len(lines := block.removesuffix("\n").split("\n")) == cells.height:
            grid = grid.where(np.array([bool(line.strip(" ")) for line in lines]))
        yield grid


def _cells(name: str, separator: str, width: int, compact: bool, block: str) -> tuple[str, pl.DataFrame | None]:
    """The block and its cells; None if its quotation marks do not pair up."""
    # Polars searches many times faster than Python does.
    padded = '"' in block and pl.Series([block]).str.contains(f'{separator} "', literal=True).item()
    content = (block.replace(f'{separator} "', f'{separator}"') if padded else block).encode()

    def scan(lines: bytes, width: int) -> pl.LazyFrame:
        """With one column more than the lines should have, so that a row with too many cells shows."""
        return pl.scan_csv(
            lines,
            has_header=False,
            separator=separator,
            quote_char='"' if b'"' in lines else None,
            schema={str(column): pl.String for column in range(width + 1)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )

    try:
        if compact and (cells := character_cells(content, separator, width, scan)) is not None:
            return block, cells
        count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
        limits.check_limit(name, "the number of cells that short rows leave out", count * width - len(block), 2 * BLOCK)
        return block, scan(content, width).collect()
    except pl.exceptions.PolarsError:
        return block, None


def _check_cells(grid: Table, block: str) -> None:
    """A cell over the limit covers a whole stretch of half that length without a line end, unless it is quoted."""
    step = limits.CELL_LENGTH // 2
    one_line_each = '"' not in block or block.count("\n") <= grid.frame.height
    if one_line_each and all(block.find("\n", at, at + step) >= 0 for at in range(0, len(block) - step, step)):
        return
    lengths = grid.frame.select(pl.max_horizontal(pl.all().cast(pl.String).str.len_bytes())).to_series().fill_null(0)
    if (row := lengths.arg_max()) is not None:
        limits.check_limit(grid.place(row), "the length of a cell", lengths[row], limits.CELL_LENGTH)


def _rest_of_row(file: io.TextIOWrapper, inside: bool, quoted: bool, name: str) -> str:
    rest = ""
    while line := file.readline(limits.LINE_LENGTH + 1):
        rest += line
        limits.check_limit(name, "the length of a row (is a quotation mark left open?)", len(rest), limits.LINE_LENGTH)
        if not (inside := inside ^ (quoted and line.count('"') % 2 == 1)):
            break
    return rest


def _stray_quote(name: str, block: str, separator: str, first_row: int) -> InputError:
    lines = block.split("\n")
    row = next((k for k, line in enumerate(lines) if line.count('"') % 2), None)
    row = next((k for k, line in enumerate(lines) if '"' in line), 0) if row is None else row
    return InputError(
        f"{name}, row {first_row + row} or below: a quotation mark does not enclose a whole cell. Remove it, or save "
        f"the file again as CSV. If {separator!r} is not what separates the cells, give --separator."
    )
