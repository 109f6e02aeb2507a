"""The sufficient statistics: how many persons have each item score, and each total on each booklet."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from samescale.data.categories import Categories
from samescale.data.packed import row_totals
from samescale.data.responses import Responses
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks


@dataclass(frozen=True, eq=False)
class Cells:
    """The totals that occur on each booklet, and how many persons have them."""

    booklet: Ints
    total: Ints
    persons: Floats

    def __len__(self) -> int:
        return len(self.total)

    def __getitem__(self, index: Ints | Bools | slice) -> "Cells":
        return Cells(self.booklet[index], self.total[index], self.persons[index])


def cells_in(persons: Numbers) -> Cells:
    """From a table of (booklets, totals)."""
    booklet, total = np.nonzero(persons)
    return Cells(booklet, total, persons[booklet, total] * 1.0)


def cells_of(booklet: Ints, total: Ints, persons: Floats | None = None) -> Cells:
    """In order, with those that are alike added up. By default each is one person."""
    room = int(total.max(initial=0)) + 1
    keys, same = np.unique(booklet * room + total, return_inverse=True)
    return Cells(keys // room, keys % room, np.bincount(same, persons) * 1.0)


@dataclass(frozen=True, eq=False)
class Tallies:
    items: Ints
    """(booklets, places), padded with -1."""
    cells: Cells
    counts: Floats
    """(items, categories): persons."""


def tally(categories: Categories, width: int) -> Tallies:
    """With room for `width` categories. Trial items count towards the totals here, which is what calibrates them."""
    responses = categories.responses
    items = responses.booklets.items
    room = int(on_booklets(items, categories.tops).max()) + 1
    if len(items) * room > 4 * len(responses):
        cells = cells_of(responses.booklet, row_totals(responses.scores))
    else:
        cells = cells_in(responses.added(partial(_totals, room)))
    counts = np.pad(categories.counts, ((0, 0), (0, width - categories.counts.shape[1])))
    return Tallies(items, cells[responses.booklets.lengths[cells.booklet] > 0], counts.astype(float))


def _totals(room: int, responses: Responses) -> Ints:
    cells = responses.booklet * room + row_totals(responses.scores)
    return np.bincount(cells, minlength=len(responses.booklets.items) * room).reshape(-1, room)


def on_booklets(items: Ints, per_item: Numbers) -> Numbers:
    """The sum over each booklet's items."""
    padded = np.append(per_item, 0)
    return np.concatenate([padded[items[span]].sum(axis=1) for span in chunks(items)])


def given_on(items: Ints, count: int) -> Bools:
    """(booklets, items), from the booklets' places."""
    given = np.zeros((len(items), count + 1), dtype=bool)
    given[np.arange(len(items))[:, None], items] = True
    return given[:, :-1]


def informative(tallies: Tallies, held: Bools) -> tuple[Tallies, Bools]:
    """Without the persons whose total gives away every answer; and the categories that can be estimated or are `held`.

    A score that only such persons have lies infinitely far out. Taking it away can make other totals the extreme
    ones, so this repeats.
    """
    cells, counts, items = tallies.cells, tallies.counts.copy(), tallies.items
    possible = (counts > 0) | held
    possible[~possible.any(axis=1), 0] = True
    while True:
        for end in ends(possible):
            extreme = cells.total == on_booklets(items, end)[cells.booklet]
            gone, cells = cells[extreme], cells[~extreme]
            persons = np.bincount(items[gone.booklet].ravel() + 1, gone.persons.repeat(items.shape[1]), len(end) + 1)
            counts[np.arange(len(end)), end] -= persons[1:]
        left = (counts > 0) | held
        unseen = np.flatnonzero(~left.any(axis=1))
        left[unseen, tallies.counts[unseen].argmax(axis=1)] = True
        if np.array_equal(left, possible):
            return replace(tallies, cells=cells, counts=counts), possible
        possible = left


def ends(possible: Bools) -> tuple[Ints, Ints]:
    """Each item's lowest and highest category."""
    return possible.argmax(axis=1), possible.shape[1] - 1 - possible[:, ::-1].argmax(axis=1)
