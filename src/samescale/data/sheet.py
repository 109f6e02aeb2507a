"""One source's scores by person and item, before its blanks have been given a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from samescale.data.bits import Bits, bits_before, count_bits, from_bits, has_bit
from samescale.data.packed import stacked
from samescale.data.table import FEW_ROWS
from samescale.data.table import encode as encode
from samescale.numerics.arrays import Bools, Ints, Numbers, chunks
from samescale.numerics.threads import threaded

Labels = tuple[tuple[str, ...], Ints]
"""Distinct names in order of first appearance, and each row's index into them."""
NUMBERED_AT_ONCE = 1 << 19
"""Rows. Numbering takes about a hundred bytes for each."""


@dataclass(frozen=True, eq=False)
class Dense:
    scores: Numbers
    """(persons, items), 0 where blank."""
    rows: Ints
    """The source's row for each person."""

    def packed(self, given: Bits | None) -> tuple[Numbers, Ints]:
        """Each person's given scores moved to the left, and their rows. None stands for all."""
        return self.scores if given is None else pack(self.scores, given), self.rows[:, None]


@dataclass(frozen=True, eq=False)
class Listed:
    """The rows of a long table."""

    person: Ints
    item: Ints
    scores: Numbers
    rows: Ints
    listed: Bits
    """The items for which each person has a row."""

    def packed(self, given: Bits | None) -> tuple[Numbers, Ints]:
        given = self.listed if given is None else given
        kept = has_bit(given, self.person, self.item)
        person = self.person[kept]
        place = bits_before(given, person, self.item[kept])
        shape = len(given), max(int(count_bits(given).max()), 1)
        scores, rows = np.zeros(shape, self.scores.dtype), np.zeros(shape, np.int32)
        rows[self.person, 0] = self.rows
        scores[person, place], rows[person, place] = self.scores[kept], self.rows[kept]
        return scores, rows


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    items: tuple[str, ...]
    cells: Dense | Listed
    persons: pl.Series
    blanks: dict[int, Bits] = field(default_factory=dict)
    """The cells without a score, by `marking.Status`."""
    forms: Labels | None = None
    groups: Labels | None = None
    kept: pl.DataFrame | None = None
    minima: dict[str, float] = field(default_factory=dict)
    maxima: dict[str, float] = field(default_factory=dict)
    doubtful: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


def pack(matrix: Numbers, given: Bits) -> Numbers:
    """Each row's given cells, moved to the left."""
    lengths = count_bits(given)
    width = max(int(lengths.max()), 1)

    def part(span: slice) -> Numbers:
        moved = np.zeros((len(lengths[span]), width), dtype=matrix.dtype)
        moved[leading(lengths[span], width)] = matrix[span][from_bits(given[span], matrix.shape[1])]
        return moved

    return stacked(threaded(part, chunks(matrix, 1 << 20)))


def leading(lengths: Ints, width: int) -> Bools:
    """Rows that start with so many True."""
    return np.arange(width, dtype=np.int16) < lengths.astype(np.int16)[:, None]


def number_rows(columns: Sequence[Numbers | pl.Series]) -> tuple[Ints, Ints]:
    """Equal rows, in which no cell is blank, get one number in order of appearance; and where each first appears."""
    if len(columns[0]) <= NUMBERED_AT_ONCE:
        return _number_rows(columns)
    numbers, firsts, count = np.empty(len(columns[0]), np.int64), [], 0
    spans = [slice(start, start + NUMBERED_AT_ONCE) for start in range(0, len(numbers), NUMBERED_AT_ONCE)]
    for span in spans:
        own, first = _number_rows([column[span] for column in columns])
        numbers[span], count = own + count, count + len(first)
        firsts.append(first + span.start)
    candidates = np.concatenate(firsts)
    common, first = _number_rows([column[candidates] for column in columns])
    for span in spans:
        numbers[span] = common[numbers[span]]
    return numbers, candidates[first]


def _number_rows(columns: Sequence[Numbers | pl.Series]) -> tuple[Ints, Ints]:
    # Equal rows mostly come in runs, of which only the first row needs hashing.
    changes = np.logical_or.reduce([np.asarray(column[1:] != column[:-1]) for column in columns])
    starts = np.flatnonzero(np.append(True, changes))
    heads = [pl.Series(column[starts]) for column in columns]
    if len(starts) < FEW_ROWS:
        seen: dict[tuple[int, ...], int] = {}
        rows = zip(*(head.to_list() for head in heads), strict=True)
        first = np.array([seen.setdefault(row, k) for k, row in enumerate(rows)])
    else:
        frame = pl.DataFrame({str(k): head for k, head in enumerate(heads)})
        first = frame.with_row_index("row").select(pl.col("row").first().over(frame.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    numbers = (np.cumsum(is_first) - 1)[first]
    return np.repeat(numbers, np.diff(starts, append=len(columns[0]))), starts[is_first].astype(np.int64)


def narrowest(values: Numbers) -> Numbers:
    """Finite numbers in the smallest type that holds them."""
    if values.dtype.kind == "b":
        return values.view(np.int8)
    with np.errstate(invalid="ignore"):
        for kind in (np.int8, np.int32):
            if values.dtype == kind == np.int8:
                return values
            if np.array_equal(narrow := values.astype(kind), values):
                return narrow
    return values.astype(np.float64)


class Pile:
    """Rows added batch by batch. The array grows in place, so that it is never in memory twice."""

    def __init__(self, empty: Numbers) -> None:
        self.array = empty

    def put(self, first: int, rows: Numbers) -> None:
        self.grown(first + len(rows))[first:] = rows

    def grown(self, length: int) -> Numbers:
        """With zeros for rows that were never put."""
        if length > len(self.array):
            self.array.resize((length, self.array.shape[1]), refcheck=False)
        return self.array
