"""Answer patterns, laid out once for the many passes of a marginal fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from samescale.data.booklets import by_label
from samescale.data.categories import Categories
from samescale.data.packed import Packed, packed
from samescale.data.responses import Responses
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks
from samescale.numerics.threads import threaded

OWN_BATCH = 100
"""A booklet with this many persons is a batch of its own. Smaller ones are pooled within their group."""
POOL = 2048
RUN_CELLS = 1 << 17
TASK = 8
"""Runs that a thread takes at a time."""
THREADED_CELLS, KEPT_CELLS = 1 << 21, 1 << 26
"""Indicators: from so many on a pass is worth threads, and up to so many are kept between passes, at a byte each."""
RARE, OF_A_GROUP = 0.01, 0.05
"""What a sketch keeps of each score on an item, and of each group, as a share of what it keeps of an item."""

Found = TypeVar("Found")
Expanded = tuple[list[Floats], Floats]
"""Each part's indicators as (categories, items, patterns), and the patterns' counts."""


@dataclass(frozen=True, eq=False)
class Part:
    """A batch's items of one bundle."""

    bundle: int
    rows: Ints
    """Places within the bundle."""
    columns: Ints
    """Places within the batch."""
    categories: Numbers
    """Those that need an indicator: all, or if nobody lacks an item, all but the lowest."""

    @property
    def complete(self) -> bool:
        return bool(self.categories[0])


@dataclass(frozen=True, eq=False)
class Batch:
    """Patterns from one group."""

    group: int
    items: Ints
    parts: list[Part]
    scores: Numbers
    """(patterns, items) bytes, with -1 for not given; or `Packed`."""
    counts: Floats

    @cached_property
    def width(self) -> int:
        """Indicators per pattern."""
        return sum(len(part.rows) * len(part.categories) for part in self.parts)

    @cached_property
    def runs(self) -> range:
        """Where each starts. They are short enough for their floating-point indicators to stay in the cache."""
        # The information has a row for about every indicator, and adding it up must not cost more than finding it.
        return range(0, len(self.counts), max(RUN_CELLS // max(self.width, 64), 2 * self.width))

    def indicators(self, run: slice) -> list[Bools]:
        scores = self.scores[run].T
        return [np.ascontiguousarray(scores[part.columns]) == part.categories[:, None, None] for part in self.parts]

    def thinned(self, least: float, wanted: Floats, rng: np.random.Generator) -> Batch:
        """A random sample that stands for all.

        A person's chance to be in it is the largest that is `wanted` for any of the person's answers, by (item,
        category), and at least `least`.
        """
        columns, categories = np.nonzero(wanted[self.items] > least)
        raised, chances = wanted[self.items[columns], categories], np.full(len(self.counts), least)
        for span in chunks(self.scores, 1 << 20) if len(columns) else ():
            persons, answers = np.nonzero(self.scores[span][:, columns] == categories.astype(np.int8))
            np.maximum.at(chances[span], persons, raised[answers])
        chances *= self.counts
        kept = np.flatnonzero(rng.random(len(chances)) < chances)
        counts = self.counts[kept] / np.minimum(chances[kept], 1)
        return replace(self, scores=self.scores[kept], counts=counts)


@dataclass(frozen=True, eq=False)
class Patterns:
    """Everyone's answers, or a sketch: a sample of them that is weighted to stand for everyone."""

    batches: list[Batch]
    share: float = 1.0
    """Of the persons, those who are in it."""
    _kept: dict[tuple[Batch, int], list[Bools]] = field(default_factory=dict)

    @cached_property
    def cells(self) -> int:
        return sum(len(batch.counts) * batch.width for batch in self.batches)

    def mapped(self, function: Callable[[Batch, Iterable[Expanded]], Found], precision: type) -> Iterator[Found]:
        """The function of each batch in turn; if the patterns are many, of each piece of one, in threads."""

        def expanded(batch: Batch, runs: range) -> Iterator[Expanded]:
            for first in runs:
                run = slice(first, first + runs.step)
                indicators = self._kept.get((batch, first)) or batch.indicators(run)
                if self.cells <= KEPT_CELLS:
                    self._kept[batch, first] = indicators
                yield [x.astype(precision) for x in indicators], batch.counts[run].astype(precision)

        if self.cells < max(THREADED_CELLS, RUN_CELLS * len(self.batches) / 2):
            return (function(batch, expanded(batch, batch.runs)) for batch in self.batches)
        tasks = [(b, b.runs[first : first + TASK]) for b in self.batches for first in range(0, len(b.runs), TASK)]
        return threaded(lambda task: function(task[0], expanded(*task)), tasks)

    def sketch(self, answers: int, counts: Ints, group_sizes: Ints) -> Patterns | None:
        """With about this many answers to each item, and enough of the rare ones; None if that saves little.

        `counts` has everyone's answers as (items, categories). The sample is the same every time.
        """
        of_items = answers / np.maximum(counts.sum(axis=1), 1)
        of_groups = OF_A_GROUP * answers / np.maximum(group_sizes, 1)
        least = [min(max(of_items[batch.items].max(), of_groups[batch.group]), 1.0) for batch in self.batches]
        size, persons = sum(len(batch.counts) for batch in self.batches), group_sizes.sum()
        drawn = sum(chance * batch.counts.sum() for chance, batch in zip(least, self.batches, strict=True))
        if drawn > size / 2:
            return None
        wanted, rng = np.where(counts > 0, RARE * answers / np.maximum(counts, 1), 0.0), np.random.default_rng(0)
        thinned = [batch.thinned(chance, wanted, rng) for chance, batch in zip(least, self.batches, strict=True)]
        return Patterns([batch for batch in thinned if len(batch.counts)], float(drawn / persons))


def patterns_of(categories: Categories, bundles: list[Ints]) -> Patterns:
    """`bundles` are lists of items that have the same number of categories and will follow the same model."""
    found, tops = [], categories.tops
    bundle_of, row_of = np.zeros((2, len(tops)), dtype=np.int64)
    for bundle, members in enumerate(bundles):
        bundle_of[members], row_of[members] = bundle, np.arange(len(members))
    for group, items, scores in _matrices(categories.responses):
        scores, counts = _distinct(scores, tops[items])
        lacking = np.zeros(len(items), dtype=bool)
        if not isinstance(scores, Packed) and scores.min() < 0:
            lacking = scores.min(axis=0) < 0
        parts = []
        for bundle in dict.fromkeys(bundle_of[items].tolist()):
            columns = np.flatnonzero(bundle_of[items] == bundle)
            needed = np.arange(int(not lacking[columns].any()), tops[bundles[bundle][0]] + 1, dtype=np.int8)
            parts.append(Part(bundle, row_of[items[columns]], columns, needed))
        found.append(Batch(group, items, parts, scores, counts))
    return Patterns(found)


def _matrices(responses: Responses) -> Iterator[tuple[int, Ints, Numbers]]:
    """A group, some items, and (persons, items) scores."""
    booklets, sizes = responses.booklets, responses.booklet_sizes
    in_order = bool(np.all(responses.booklet[1:] >= responses.booklet[:-1]))
    order, ends = None if in_order else by_label(responses.booklet, len(sizes)), np.cumsum(sizes)
    for booklet in np.flatnonzero((sizes >= OWN_BATCH) & (booklets.lengths > 0)):
        span, length = slice(ends[booklet] - sizes[booklet], ends[booklet]), booklets.lengths[booklet]
        scores = responses.scores[span if order is None else order[span], :length]
        scores = packed(scores) if isinstance(responses.scores, Packed) else scores
        yield int(booklets.group[booklet]), booklets.items[booklet, :length], scores
    if not (small := (sizes < OWN_BATCH) & (booklets.lengths > 0)).any():
        return
    pooled = np.flatnonzero(small[responses.booklet])
    pooled = pooled[by_label(responses.booklet[pooled], len(sizes))]
    groups = booklets.group[responses.booklet[pooled]]
    for group in np.unique(groups):
        members = pooled[groups == group]
        for persons in np.array_split(members, -(-len(members) // POOL)):
            given = booklets.items[responses.booklet[persons]]
            items = np.unique(given[given >= 0])
            scores = np.full((len(persons), len(items) + 1), -1, dtype=np.int8)
            places = np.where(given < 0, len(items), np.searchsorted(items, given))
            np.put_along_axis(scores, places, responses.scores[persons], axis=1)
            yield int(group), items, scores[:, :-1]


def _distinct(scores: Numbers, tops: Ints) -> tuple[Numbers, Floats]:
    """Each pattern once with its count, if the test is short enough for many to repeat."""
    if np.log(tops + 1).sum() > min(np.log(100 * len(scores)), 26):
        return scores, np.broadcast_to(1.0, len(scores))
    places = np.cumprod(np.append(1, tops[:-1] + 2))
    keys = np.concatenate([scores[span] @ places for span in chunks(scores)])
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return scores[first], counts.astype(float)
