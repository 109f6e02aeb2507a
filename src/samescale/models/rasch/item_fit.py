"""Item fit: observed against expected scores given the total, which needs no ability estimates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from samescale.data.booklets import Block
from samescale.data.packed import row_totals
from samescale.data.responses import Responses
from samescale.models.core.model import Model
from samescale.models.rasch import fourier
from samescale.models.rasch.conditional import batches
from samescale.models.rasch.tallies import Cells, cells_in
from samescale.numerics import symmetric
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.threads import Found, summed, threaded_if

BINS = 200
"""Of an item's expected score."""


@dataclass(frozen=True, eq=False)
class _Part:
    """The matrices are (cells, items), in scores from 0. `squares` is the mean squared residual."""

    cells: Cells
    items: Ints
    given: Bools
    observed: Floats
    expected: Floats
    variance: Floats
    squares: Floats


def by_score(model: Model, weights: Floats, responses: Responses) -> pl.DataFrame:
    """A row per booklet, total and item. `variance` is the model's, and `squares` the mean squared residual."""

    def rows(part: _Part) -> tuple[Ints, Floats]:
        (row, column), low, cells = np.nonzero(part.given), model.estimates.low[part.items], part.cells
        totals = cells.total + part.given @ low
        keys = np.array([part.items[column], cells.booklet[row], totals[row], cells.persons[row]], np.int64)
        matrices = low + part.observed, low + part.expected, part.variance, part.squares
        return keys, np.array([matrix[part.given] for matrix in matrices])

    none = np.empty((4, 0), np.int64), np.empty((4, 0))
    keys, figures = map(np.hstack, zip(none, *_over_parts(rows, model, weights, responses), strict=True))
    order = np.lexsort(keys[2::-1])
    keys, figures = keys.take(order, axis=1), figures.take(order, axis=1)
    if len(first := np.flatnonzero(np.diff(keys[:3], prepend=-1).any(axis=0))) < len(order):
        n = np.add.reduceat(keys[3], first)
        keys, figures = np.vstack([keys[:3, first], n]), np.add.reduceat(figures * keys[3], first, axis=1) / n
    table = {
        "item": pl.Series(model.estimates.names).gather(keys[0]),
        "form": pl.Series(responses.forms).gather(responses.booklets.form[keys[1]]),
    }
    names = "booklet", "score", "n", "observed", "expected", "variance", "squares"
    return pl.DataFrame(table | dict(zip(names, [*keys[1:], *figures], strict=True)))


def summary(model: Model, weights: Floats, responses: Responses) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The conditional infit and outfit of Christensen and Kreiner (2013); and `by_score` in short.

    That has each item's `n`, `observed` and `expected` in narrow bins of the expected score, in ascending order.
    """
    estimates, names = model.estimates, pl.Series("item", model.estimates.names)

    def added(part: _Part) -> tuple[Ints, Floats, Floats]:
        n, varies, count = part.cells.persons, part.given & (part.variance > 1e-9), len(part.items)
        squares, persons = part.squares * varies, part.given * n[:, None]
        figures = varies, squares, part.variance * varies, squares / np.maximum(part.variance, 1e-9)
        bins = (part.expected * (BINS / (estimates.high - estimates.low)[part.items].clip(1))).astype(np.int64)
        bins += (BINS + 1) * np.arange(count)
        tables = [
            np.bincount(bins.ravel(), own.ravel(), count * (BINS + 1)).reshape(count, BINS + 1)
            for own in (persons, persons * part.observed, persons * part.expected)
        ]
        return part.items, np.array([n @ figure for figure in figures]), np.array(tables)

    sums, binned = np.zeros((4, len(names))), np.zeros((3, len(names), BINS + 1))
    for items, figures, tables in _over_parts(added, model, weights, responses):
        sums[:, items] += figures
        binned[:, items] += tables
    n, squares, variance, ratios = np.where(sums[0] > 0, sums, np.nan)
    fit = pl.DataFrame({"item": names, "n": n, "infit": squares / variance, "outfit": ratios / n}).fill_nan(None)
    item, (n, *totals) = np.nonzero(binned[0])[0], binned[:, binned[0] > 0]
    observed, expected = estimates.low[item] + np.array(totals) / n
    curves = pl.DataFrame({"item": names.gather(item), "n": n, "observed": observed, "expected": expected})
    return fit.cast({"n": pl.Int64}), curves.cast({"n": pl.Int64})


def _over_parts(
    function: Callable[[_Part], Found], model: Model, weights: Floats, responses: Responses
) -> Iterator[Found]:
    """The parts hold every person once, except those whose total the model cannot give."""

    def by_person(block: Block) -> tuple[list[Found], list[Block]]:
        """And the blocks that are left to be taken by booklet."""
        if (given := block.given) is None:
            return [], [block]
        cells = Cells(responses.booklet[block.persons], row_totals(block.scores), np.ones(len(block.scores)))
        found, left = [], np.ones(len(cells), dtype=bool)
        for part in fourier.spectra(weights[block.items], given, cells.total):
            own, scores, left[part.cells] = part.cells, block.scores[part.cells].astype(float), False
            expected = part.moment(1), part.moment(2)
            found.append(function(_compared(cells[own], block.items, given[own], (scores, scores**2), expected)))
        return found, [
            replace(block, booklet=cells.booklet[p], items=block.items[given[p]], scores=block.scores[[p]][:, given[p]])
            for p in np.flatnonzero(left)
        ]

    pooled, apart = responses.small_booklets(_worth_a_pass(weights, responses)), list[Block]()
    for found, left in threaded_if(bool(pooled.any()), by_person, model.scored_blocks(responses, pooled)):
        yield from found
        apart += left
    if apart:
        yield from map(function, _by_booklet(weights, apart))


def _worth_a_pass(weights: Floats, responses: Responses) -> int:
    """The persons in a booklet from whom it is quicker to work out every total than to take them one by one."""
    steps = (weights[:, 1:] > symmetric.IMPOSSIBLE).sum(axis=1).mean()
    return int(60 + steps**2 * responses.booklets.items.shape[1] ** 3 / 5000)


def _by_booklet(weights: Floats, blocks: list[Block]) -> Iterator[_Part]:
    items = np.full((len(blocks), max(len(block.items) for block in blocks)), -1)
    totals = [row_totals(block.scores) for block in blocks]
    persons = np.zeros((len(blocks), max(total.max() for total in totals) + 1))
    for row, (block, total) in enumerate(zip(blocks, totals, strict=True)):
        items[row, : len(block.items)], persons[row] = block.items, np.bincount(total, minlength=persons.shape[1])
    width = weights.shape[1]
    for batch in batches(items, cells_in(persons), weights > symmetric.IMPOSSIBLE):
        logs, chances = batch.forward(weights[None])
        flows = symmetric.backward(chances, batch.layout, batch.persons)
        shares = symmetric.given_total(chances, flows, batch.layout)[0]
        starts = np.cumsum([0, *(len(scores) - 1 for scores in batch.layout[:-1])])
        first, second = (np.add.reduceat(shares * (batch.cells[:, None] % width) ** k, starts) for k in (1, 2))
        for column, row in enumerate(batch.booklets):
            block, placed = blocks[row], batch.items[:, column]
            scores = np.flatnonzero((batch.persons[:, column] > 0) & (logs[:, column] > symmetric.IMPOSSIBLE / 2))
            place, own = np.nonzero(placed[:, None] == block.items)
            cells = Cells(np.full(len(scores), block.booklet), scores, persons[row, scores])
            observed = _sums(block.scores, totals[row], scores)[:, :, own] / cells.persons[:, None]
            expected = [moment[place[:, None], scores, column].T for moment in (first, second)]
            yield _compared(cells, placed[place], np.ones(expected[0].shape, dtype=bool), list(observed), expected)


def _compared(cells: Cells, items: Ints, given: Bools, observed: Sequence[Floats], expected: Sequence[Floats]) -> _Part:
    """From the mean score and the mean squared score, as they are and as the model has them."""
    (first, second), mean = observed, expected[0]
    return _Part(cells, items, given, first, mean, expected[1] - mean**2, second - mean * (2 * first - mean))


def _sums(scores: Ints, totals: Ints, wanted: Ints) -> Floats:
    """(2, wanted totals, items): the sums of the scores and of their squares."""
    room = int(totals.max()) + 1

    def sums(span: slice) -> Floats:
        own, count = scores[span], len(totals[span])
        by_total = csc_array((np.ones(count, np.float32), totals[span], np.arange(count + 1)), (room, count))
        first = by_total @ own.astype(np.float32)
        return np.array([first, first if own.max() <= 1 else by_total @ np.square(own, dtype=float)])

    return summed(sums, scores, 1 << 19)[:, wanted]
