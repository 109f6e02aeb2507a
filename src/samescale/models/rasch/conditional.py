"""The likelihood of the answers given the totals, from which ability cancels (Andersen, 1972)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samescale.models.rasch import fourier
from samescale.models.rasch.tallies import Cells, Tallies, cells_of, ends, given_on, on_booklets
from samescale.numerics import symmetric
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.threads import in_threads, threaded_if

BATCH_CELLS = 1 << 17
SLAB = 1 << 15
"""Cells that a thread takes at a time."""
FEW_BOOKLETS = 16


@dataclass(frozen=True, eq=False)
class Batch:
    """Booklets of like shape, laid out for `numerics.symmetric`."""

    booklets: Ints
    items: Ints
    """(places, booklets); -1 is a filler that always scores 0."""
    layout: list[list[int]]
    persons: Floats
    """(totals, booklets)."""
    cells: Ints
    """(indicators, booklets): each one's place among the flattened (items + 1, categories), the filler last."""

    def forward(self, weights: Floats) -> tuple[Floats, list[Floats]]:
        """`weights` is (sets, items, categories). The forms of the result are the booklets, once for each set."""
        filler = np.full((len(weights), 1, weights.shape[2]), symmetric.IMPOSSIBLE)
        filler[..., 0] = 0.0
        placed = np.concatenate([weights, filler], axis=1)[:, self.items].transpose(1, 3, 0, 2)
        return symmetric.forward(placed.reshape(*placed.shape[:2], -1), self.layout)


def batches(items: Ints, cells: Cells, possible: Bools) -> Iterator[Batch]:
    """The booklets that have persons. Sorting booklets and their items by size keeps the padding small."""
    width, (used, row) = possible.shape[1], np.unique(cells.booklet, return_inverse=True)
    items, totals = items[used], np.zeros((len(used), cells.total.max(initial=0) + 1))
    totals[row, cells.total] = cells.persons
    tops, possible = np.append(ends(possible)[1], -1), np.vstack([possible, np.zeros(width, dtype=bool)])
    items = np.take_along_axis(items, np.argsort(-tops[items], axis=1, kind="stable"), axis=1)
    sizes = np.maximum(tops[items], 0).sum(axis=1)
    order = np.argsort(-sizes, kind="stable")
    order = order[sizes[order] > 0]
    while len(order):
        booklets, order = np.split(order, [max(1, BATCH_CELLS // int(sizes[order[0]]) ** 2)])
        placed = items[booklets].T
        placed = placed[(tops[placed] > 0).any(axis=1)]
        occurs = np.asarray(possible[placed].any(axis=1))
        occurs[:, 0] = False
        layout = [[0, *np.flatnonzero(row).tolist()] for row in occurs]
        persons = np.zeros((sum(scores[-1] for scores in layout) + 1, len(booklets)))
        persons[: totals.shape[1]] = totals[booklets, : len(persons)].T
        place, score = np.nonzero(occurs)
        yield Batch(used[booklets], placed, layout, persons, placed[place] % len(tops) * width + score[:, None])


class Likelihood:
    """As a function of the log weights of the `free` categories, all above 0. The others stay as in `weights`."""

    def __init__(self, tallies: Tallies, possible: Bools, weights: Floats, free: Bools) -> None:
        self.weights, self.free, self.counts = weights, free, tallies.counts
        self.size = int(free.sum())
        # Booklets that differ only in their group have the same symmetric functions.
        rows = np.ascontiguousarray(tallies.items, np.min_scalar_type(-len(weights)))
        keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        self.items, self.possible = tallies.items, possible
        self.cells = cells_of(first[same][tallies.cells.booklet], tallies.cells.total, tallies.cells.persons)
        self.gradient_by_cell, self.information_by_cell = _quicker_by_cell(self.items, self.cells, possible)
        # Indicators that are not free share a last place, which is thrown away.
        self.place = np.full(free.size + free.shape[1], self.size)
        self.place[np.flatnonzero(free)] = np.arange(self.size)

    @cached_property
    def batches(self) -> list[Batch]:
        return list(batches(self.items, self.cells, self.possible))

    @cached_property
    def given(self) -> Bools:
        return given_on(self.items, len(self.possible))

    def filled(self, points: Floats) -> Floats:
        """(sets, items, categories) from (sets, free categories)."""
        weights = np.repeat(self.weights[None], len(points), axis=0)
        weights[:, self.free] = points
        return weights

    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """The negative log-likelihood at each row of `points`, and its gradient."""
        return self._evaluate(points, None)

    def with_information(self, point: Floats) -> tuple[float, Floats, Floats]:
        information = np.zeros((self.size + 1,) * 2)
        loss, gradient = self._evaluate(point[None], information)
        return float(loss[0]), gradient[0], information[:-1, :-1]

    def _evaluate(self, points: Floats, information: Floats | None) -> tuple[Floats, Floats]:
        weights = self.filled(points)
        if self.gradient_by_cell if information is None else self.information_by_cell:
            found = in_threads(lambda own: self._by_cell(own, information), list(weights))
            logs, expected = map(np.array, zip(*found, strict=True))
        else:
            logs, expected = self._by_booklet(self.batches, weights, information)
        return logs - (weights * self.counts).sum(axis=(1, 2)), expected[:, :-1] - self.counts[self.free]

    def _by_cell(self, weights: Floats, information: Floats | None) -> tuple[float, Floats]:
        """Like `_by_booklet`, for one set of weights."""
        item, score = fourier.indicators(weights)
        places, left = self.place[item * weights.shape[1] + score], np.ones(len(self.cells), dtype=bool)

        def slab(first: int) -> tuple[float, Floats, Floats]:
            cells, logs = self.cells[first : first + SLAB], 0.0
            counts, covariance = np.zeros(len(item)), np.zeros((len(item),) * 2)
            for part in fourier.spectra(weights, self.given[cells.booklet], cells.total):
                persons, left[first + part.cells] = cells.persons[part.cells], False
                logs += float(persons @ part.logs)
                counts += part.expected_counts(persons)
                if information is not None:
                    covariance += part.covariance(persons)
            return logs, counts, covariance

        loss, expected = 0.0, np.zeros(self.size + 1)
        # Even for one slab, to be rid of the linear-algebra library's own threads: they stall on a busy machine.
        for logs, counts, covariance in threaded_if(True, slab, range(0, len(self.cells), SLAB)):
            loss, expected = loss + logs, expected + np.bincount(places, counts, len(expected))
            if information is not None:
                information[np.ix_(places, places)] += covariance
        rest = self._by_booklet(batches(self.items, self.cells[left], self.possible), weights[None], information)
        return loss + rest[0][0], expected + rest[1][0]

    def _by_booklet(self, own: Iterable[Batch], weights: Floats, information: Floats | None) -> tuple[Floats, Floats]:
        """Per set of weights, the sum of the log symmetric functions and its gradient. Adds to `information`."""
        sets, room = len(weights), self.size + 1
        loss, expected = np.zeros(sets), np.zeros(sets * room)
        for batch in own:
            logs, chances = batch.forward(weights)
            persons, places = np.tile(batch.persons, sets), self.place[batch.cells]
            loss += (logs * persons).sum(axis=0).reshape(sets, -1).sum(axis=1)
            flows = symmetric.backward(chances, batch.layout, persons)
            cells = places[:, None] + room * np.arange(sets)[:, None]
            expected += np.bincount(cells.ravel(), symmetric.expected_counts(flows).ravel(), len(expected))
            if information is not None:
                covariance = symmetric.given_total(chances, flows, batch.layout)[1]
                np.add.at(information.reshape(-1), (places[:, None] * room + places).ravel(), covariance.ravel())
        return loss, expected.reshape(sets, room)


def _quicker_by_cell(items: Ints, cells: Cells, possible: Bools) -> tuple[bool, bool]:
    """For the gradient, and for the information too. The costs are measured; both ways give the same result."""
    if len(used := np.unique(cells.booklet)) <= FEW_BOOKLETS:
        return False, False
    steps, count = possible.sum(axis=1) - 1.0, len(possible)
    sizes, tops, places = (on_booklets(items, own)[used] for own in (steps, ends(possible)[1], steps > 0))
    share = places.mean() / count
    per_pair = 0.15 if possible.shape[1] == 2 else min(2, 50 * min(share, 1 - share) ** 2 + 0.15)
    pairs = 700 * steps.sum() ** 2 + per_pair * len(cells) * count**2 + (possible.shape[1] > 2) * 5000 * count**2
    by_cell, by_booklet = 1.5e7 + len(cells) * (3000 + 50 * steps.sum()), 40.0 * sizes * tops
    return bool(by_cell < by_booklet.sum()), bool(by_cell + pairs < by_booklet @ (1 + places / 13))
