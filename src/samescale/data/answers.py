"""The options that persons chose are not held, but read again on demand. These readers follow changes to responses."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from samescale.numerics.arrays import Ints

AnswerReader = Callable[[Ints | None, Sequence[str] | None], pl.DataFrame]
"""Reads what these persons chose on these items. None stands for all."""


def read_renamed(
    read: AnswerReader, names: Mapping[str, str], persons: Ints | None, items: Sequence[str] | None
) -> pl.DataFrame:
    old = {new: old for old, new in names.items()}
    return read(persons, items and [old.get(item, item) for item in items]).rename(dict(names), strict=False)


def read_taken(read: AnswerReader, taken: Ints, persons: Ints | None, items: Sequence[str] | None) -> pl.DataFrame:
    return read(taken if persons is None else taken[persons], items)


def read_span(read: AnswerReader, span: range, persons: Ints | None, items: Sequence[str] | None) -> pl.DataFrame:
    return read(span.start + (np.arange(len(span)) if persons is None else persons), items)


def read_joined(
    readers: list[tuple[AnswerReader | None, int]], persons: Ints | None, items: Sequence[str] | None
) -> pl.DataFrame:
    wanted, order = (None, None) if persons is None else np.unique(persons, return_inverse=True)
    frames, first = [], 0
    for read, count in readers:
        own = None if wanted is None else wanted[(wanted >= first) & (wanted < first + count)] - first
        size = count if own is None else len(own)
        found = read(own, items) if read and size else pl.DataFrame()
        if size:
            frames.append(found if found.width else pl.DataFrame({"": [None] * size}))
        first += count
    answers = pl.concat(frames or [pl.DataFrame()], how="diagonal", rechunk=True)
    return (answers if order is None else answers[order]).drop("", strict=False)
