"""Large matrices of scores at a bit or two each, which is what lets ten million persons fit in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from samescale.data.bits import Bits, columns_to_bits, complement, count_bits, from_bits, no_bits, to_bits
from samescale.numerics.arrays import Bools, Floats, Numbers, chunks

LARGE = 1 << 25
"""A matrix with more cells than this is packed."""
PIECE = 1 << 22
"""A part of a packed matrix comes as a plain array if it has no more cells than this."""


@dataclass(frozen=True, eq=False)
class Packed(NDArrayOperatorsMixin):
    """Stands in for a read-only (persons, items) array of 8-bit scores from 0 up.

    Code that walks it in `chunks` unpacks a few rows at a time. Any other use unpacks it all, and is right too.
    """

    planes: tuple[Bits, ...]
    """The scores' binary digits, the lowest first."""
    width: int

    dtype = np.dtype(np.int8)
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def size(self) -> int:
        return len(self) * self.width

    def __len__(self) -> int:
        return len(self.planes[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Numbers:
        scores = from_bits(self.planes[0], self.width).view(np.int8)
        for digit, plane in enumerate(self.planes[1:], start=1):
            scores += from_bits(plane, self.width).view(np.int8) * np.int8(1 << digit)
        return scores if dtype is None else scores.astype(dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(np.asarray(x) if isinstance(x, Packed) else x for x in inputs), **options)

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) and len(index) == 2 else (index, slice(None))
        across = isinstance(columns, slice) or (
            isinstance(rows, slice) and np.ndim(columns) <= 1 and columns is not None
        )
        if not across or not (isinstance(rows, slice) or (isinstance(rows, np.ndarray) and rows.ndim == 1)):
            return np.asarray(self)[index]
        if isinstance(rows, slice) or rows.dtype == bool:
            part = Packed(tuple(plane[rows] for plane in self.planes), self.width)
        else:
            # For such short rows, `take` is many times faster than indexing.
            part = Packed(tuple(plane.take(rows, axis=0) for plane in self.planes), self.width)
        if part.size <= PIECE:
            return np.asarray(part)[:, columns]
        if isinstance(columns, slice) and columns.indices(self.width) == (0, self.width, 1):
            return part
        if not isinstance(columns, slice) and not np.ndim(columns):
            word, bit = divmod(range(self.width)[columns], 64)
            digits = (plane[:, word] >> np.uint64(bit) & np.uint64(1) for plane in part.planes)
            return sum(own.astype(np.int8) << digit for digit, own in enumerate(digits))
        return _joined([packed(piece[:, columns]) for piece in part._pieces()])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def min(self, axis: int | None = None) -> Any:
        return self._range[0] if axis is None else np.asarray(self).min(axis)

    def max(self, axis: int | None = None) -> Any:
        return self._range[1] if axis is None else np.asarray(self).max(axis)

    def sum(self, axis: int | None = None, **options: Any) -> Any:
        sums = [piece.sum(axis, **options) for piece in self._pieces()]
        return np.concatenate(sums) if axis in (1, -1) else sum(sums)

    @cached_property
    def _range(self) -> tuple[np.int8, np.int8]:
        """From the top digit down, among the cells that are still level with the lowest, and with the highest."""
        ends = list[int]()
        for span in chunks(self.planes[0], 1 << 13):
            lowest = highest = complement(no_bits(1, self.width), self.width)
            low = high = 0
            for plane in self.planes[::-1]:
                clear, raised = lowest & ~plane[span], highest & plane[span]
                lowest, low = (clear, 2 * low) if clear.any() else (lowest, 2 * low + 1)
                highest, high = (raised, 2 * high + 1) if raised.any() else (highest, 2 * high)
            ends = [min([low, *ends]), max([high, *ends])]
            if ends == [0, 2 ** len(self.planes) - 1]:
                break
        return np.int8(ends[0]), np.int8(ends[1])

    def _pieces(self) -> Iterable[Numbers]:
        for span in chunks(cast(Numbers, self), min(PIECE, 1 << 20)):
            yield np.asarray(Packed(tuple(plane[span] for plane in self.planes), self.width))


def packed(scores: Numbers) -> Numbers:
    """Scores that are negative, large or not whole stay as they are."""
    if isinstance(scores, Packed) or scores.dtype != np.int8 or not scores.size or scores.min() < 0:
        return scores
    digits = max(int(scores.max()), 1).bit_length()
    marked = [scores.view(bool)] if digits == 1 else [scores & np.int8(1 << digit) != 0 for digit in range(digits)]
    planes = (columns_to_bits(plane.T) if plane.flags.f_contiguous else to_bits(plane) for plane in marked)
    return cast(Numbers, Packed(tuple(planes), scores.shape[1]))


def stacked(matrices: Iterable[Numbers]) -> Numbers:
    """One below the other, padded on the right with 0. They are packed as they come, once they make a large matrix."""
    parts, cells, done = list[Numbers](), 0, 0
    for matrix in matrices:
        parts.append(matrix)
        if (cells := cells + matrix.size) > LARGE:
            parts[done:], done = map(packed, parts[done:]), len(parts)
    return _joined(parts) if done else padded(parts or [np.zeros((0, 0), np.int8)], 0)


def padded(matrices: list[Numbers], padding: int) -> Numbers:
    """One below the other, as a plain array."""
    shape = sum(map(len, matrices)), max(matrix.shape[1] for matrix in matrices)
    whole, first = np.zeros(shape, np.result_type(*(matrix.dtype for matrix in matrices))), 0
    if padding:
        whole.fill(padding)
    for matrix in matrices:
        for span in chunks(matrix, 1 << 15):
            whole[first : first + len(matrix)][span, : matrix.shape[1]] = matrix[span]
        first += len(matrix)
    return whole


def _joined(parts: list[Any]) -> Numbers:
    if not all(isinstance(part, Packed) for part in parts):
        return padded(parts, 0)
    width = max(part.width for part in parts)
    planes = (
        padded([p.planes[digit] if digit < len(p.planes) else no_bits(len(p), width) for p in parts], 0)
        for digit in range(max(len(part.planes) for part in parts))
    )
    return cast(Numbers, Packed(tuple(planes), width))


def row_totals(scores: Numbers, counted: Bools | None = None) -> Numbers:
    """Row sums, over the `counted` columns. A matrix product in chunks is several times faster than `sum` on bytes."""
    if isinstance(scores, Packed):
        planes = scores.planes if counted is None else (plane & to_bits(counted[None]) for plane in scores.planes)
        return sum(count_bits(plane).astype(np.int64) << digit for digit, plane in enumerate(planes))
    if scores.dtype.itemsize > 1:
        return (scores if counted is None else scores[:, counted]).sum(axis=1)
    weights = np.ones(scores.shape[1]) if counted is None else counted
    return weighted_sums(scores, weights.astype(np.float32)).astype(np.int64)


def weighted_sums(scores: Numbers, weights: Floats) -> Floats:
    """`scores @ weights`, in the weights' precision. Each byte of packed scores is looked up in a table of its sums."""
    sums = np.zeros(len(scores), weights.dtype)
    if not isinstance(scores, Packed):
        for span in chunks(scores):
            np.matmul(scores[span].astype(weights.dtype), weights, out=sums[span])
        return sums
    tables = (
        np.pad(weights, (0, -len(weights) % 8)).reshape(-1, 8) @ from_bits(np.arange(256, dtype="<u8")[:, None], 8).T
    )
    for digit, plane in enumerate(scores.planes):
        for span in chunks(plane, 1 << 15):
            places = plane[span].view(np.uint8)[:, : len(tables)].T.astype(np.intp, order="C")
            for table, own in zip(tables * 2**digit, places, strict=True):
                sums[span] += table.take(own, mode="clip")
    return sums
