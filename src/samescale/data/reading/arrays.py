"""An array of scores as a sheet."""

from typing import Any

import numpy as np
import polars as pl

from samescale.data import limits
from samescale.data.bits import Bits, no_bits, to_bits
from samescale.data.cells import parse_number
from samescale.data.key import Entry
from samescale.data.packed import stacked
from samescale.data.reading.columns import chosen_items
from samescale.data.reading.marking import Marker, Status, declared_codes
from samescale.data.sheet import Dense, Sheet, narrowest
from samescale.errors import InputError
from samescale.numerics.arrays import Numbers, chunks
from samescale.options.reading import Reading


def sheet_of_array(array: Any, name: str, reading: Reading) -> Sheet:
    """Persons and items are named by their numbers, from 1."""
    if array.size == 0:
        raise InputError(f"{name} is empty. Give a row per person and a column per item.")
    limits.check_limit(name, "the number of items", array.shape[1], limits.COLUMNS)
    numbers = [str(column + 1) for column in range(array.shape[1])]
    if len(items := chosen_items(numbers, name, reading)) < len(numbers):
        array = array[:, [int(item) - 1 for item in items]]
    codes = {parse_number(code, "."): status for code, status in declared_codes(reading).items()}
    blanks: dict[int, Bits] = {}
    if array.dtype in (bool, np.int8) and not codes:
        # Always a copy: some results are worked out when they are first read, and by then the array may have changed.
        scores = stacked(narrowest(array[span]) for span in chunks(array, 1 << 20))
    else:
        scores = np.empty(array.shape, np.int8)
        for span in chunks(array):
            part = _array_part(array[span], codes, span, blanks, len(array))
            if part.dtype != np.int8 and (stray := np.abs(part.astype(float)) > limits.SCORE).any():
                row, k = np.argwhere(stray)[0]
                raise Marker(Entry()).refusal(f"{name}, row {span.start + row + 1}", items[k], part[row, k])
            scores = scores.astype(np.result_type(scores, part), copy=False)
            scores[span] = part
    rows = np.arange(1, len(array) + 1)
    return Sheet(name, tuple(items), Dense(scores, rows), pl.Series(rows), blanks)


def _array_part(
    part: Numbers, codes: dict[float | None, int], span: slice, blanks: dict[int, Bits], count: int
) -> Numbers:
    """The scores of some rows. Their blanks are added to `blanks`."""
    marks = [(status, part == code) for code, status in codes.items() if code is not None]
    if part.dtype.kind == "f":
        marks.append((Status.BLANK, np.isnan(part)))
    if not (marks := [(status, marked) for status, marked in marks if marked.any()]):
        return narrowest(part)
    for status, marked in marks:
        if status not in blanks:
            blanks[status] = no_bits(count, part.shape[1])
        blanks[status][span] |= to_bits(marked)
    scored = ~np.logical_or.reduce([marked for _, marked in marks])
    with np.errstate(invalid="ignore"):
        small = part.astype(np.int8) * scored
    return small if np.array_equal((small == part) & scored, scored) else narrowest(np.where(scored, part, 0))
