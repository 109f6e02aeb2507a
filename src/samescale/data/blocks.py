"""Responses booklet by booklet, as matrices."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from samescale.data.booklets import Block, by_label
from samescale.numerics.arrays import Bools, Ints, chunks

if TYPE_CHECKING:
    from samescale.data.responses import Responses


def blocks_of(responses: Responses, pooled: Bools | None) -> Iterator[Block]:
    in_order = bool(np.all(responses.booklet[1:] >= responses.booklet[:-1]))
    order = None if in_order else by_label(responses.booklet, len(responses.booklets.form))
    ends, apart = np.cumsum(responses.booklet_sizes), (responses.booklets.lengths > 0) & (responses.booklet_sizes > 0)
    for booklet in np.flatnonzero(apart if pooled is None else apart & ~pooled).tolist():
        span, length = slice(ends[booklet - 1] if booklet else 0, ends[booklet]), responses.booklets.lengths[booklet]
        persons, places = span if order is None else order[span], (booklet, slice(length))
        scores = responses.scores[persons, :length]
        yield Block(booklet, persons, responses.booklets.items[places], scores, responses.counts_in_score[places])
    if pooled is not None and (pooled & apart).any():
        yield from _pooled(responses, np.flatnonzero((pooled & apart)[responses.booklet]))


def _pooled(responses: Responses, persons: Ints) -> Iterator[Block]:
    booklets, counts, count = responses.booklets, np.asarray(responses.scored.any(axis=0)), len(responses.items)
    # An item that is a trial on only some forms keeps the forms apart.
    by_form = (responses.on_form & (responses.scored != counts)).any()
    pool = (booklets.group * len(responses.forms) + booklets.form * by_form)[responses.booklet[persons]]
    order = np.argsort(pool, kind="stable")
    for own in np.split(persons[order], np.flatnonzero(np.diff(pool[order])) + 1):
        first = int(responses.booklet[own[0]])
        counted = responses.scored[booklets.form[first]] if by_form else counts
        for span in chunks(np.broadcast_to(0, (len(own), count)), 1 << 19):
            # The padding, at -1, falls in a spare column.
            cells = booklets.items[responses.booklet[own[span]]] + 1 + (count + 1) * np.arange(len(own[span]))[:, None]
            scores, given = (np.zeros((len(cells), count + 1), kind) for kind in (responses.scores.dtype, bool))
            scores.ravel()[cells], given.ravel()[cells] = responses.scores[own[span]], True
            items = np.flatnonzero(given[:, 1:].any(axis=0))
            scores, given = (matrix.take(items + 1, axis=1) for matrix in (scores, given))
            yield Block(first, own[span], items, scores, counted[items], given)
