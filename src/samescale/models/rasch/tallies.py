"""The sufficient statistics: how many persons have each item score, and each total on each booklet."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from samescale.data.categories import Categories
from samescale.data.packed import row_totals
from samescale.data.responses import Responses
from samescale.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Tallies:
    items: Ints
    """(booklets, places), padded with -1."""
    totals: Floats
    """(booklets, totals): persons."""
    counts: Floats
    """(items, categories): persons."""


def tally(categories: Categories, width: int) -> Tallies:
    """With room for `width` categories. Trial items count towards the totals here, which is what calibrates them."""
    responses = categories.responses
    items = responses.booklets.items
    persons = responses.added(partial(_totals, int(responses.per_place(categories.tops).sum(axis=1).max()) + 1))
    persons = persons[:, : np.flatnonzero(persons.any(axis=0))[-1] + 1]
    counts = np.pad(categories.counts, ((0, 0), (0, width - categories.counts.shape[1])))
    return Tallies(items, persons * (responses.booklets.lengths > 0)[:, None] * 1.0, counts.astype(float))


def _totals(room: int, responses: Responses) -> Ints:
    cells = responses.booklet * room + row_totals(responses.scores)
    return np.bincount(cells, minlength=len(responses.booklets.items) * room).reshape(-1, room)


def informative(tallies: Tallies, held: Bools) -> tuple[Tallies, Bools]:
    """Without the persons whose total gives away every answer; and the categories that can be estimated or are `held`.

    A score that only such persons have lies infinitely far out. Taking it away can make other totals the extreme
    ones, so this repeats.
    """
    totals, counts, items = tallies.totals.copy(), tallies.counts.copy(), tallies.items
    possible, given = (counts > 0) | held, items >= 0
    possible[~possible.any(axis=1), 0] = True
    while True:
        for end in ends(possible):
            extreme = (end[items] * given).sum(axis=1)
            booklets = np.flatnonzero(extreme < totals.shape[1])
            persons = np.zeros(len(items))
            persons[booklets] = totals[booklets, extreme[booklets]]
            totals[booklets, extreme[booklets]] = 0
            counts[np.arange(len(end)), end] -= np.bincount(items[given], persons.repeat(given.sum(axis=1)), len(end))
        left = (counts > 0) | held
        unseen = np.flatnonzero(~left.any(axis=1))
        left[unseen, tallies.counts[unseen].argmax(axis=1)] = True
        if np.array_equal(left, possible):
            return replace(tallies, totals=totals, counts=counts), possible
        possible = left


def ends(possible: Bools) -> tuple[Ints, Ints]:
    """Each item's lowest and highest category."""
    return possible.argmax(axis=1), possible.shape[1] - 1 - possible[:, ::-1].argmax(axis=1)
