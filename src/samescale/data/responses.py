"""Item scores of persons, on any design of forms and groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl

from samescale.data.answers import AnswerReader, read_renamed, read_span, read_taken
from samescale.data.bits import Bits, count_bits, from_bits, to_bits
from samescale.data.blocks import blocks_of
from samescale.data.booklets import Block, Booklets
from samescale.data.packed import row_totals
from samescale.data.sheet import number_rows, pack
from samescale.errors import counted, listing
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks
from samescale.numerics.cluster import added

Tally = TypeVar("Tally")

RUN = 1 << 18
"""Persons who are worked on at a time."""
MANY_BOOKLETS = 16


@dataclass(frozen=True, eq=False)
class Origin:
    """The files that responses were read from, and how."""

    paths: tuple[str, ...]
    options: Mapping[str, Any]
    stamps: Mapping[str, tuple[int, int]]
    """Size and time of change of each of them and of the key, when it was read."""


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Each person's scores on the items that the person was given.

    Row p of `scores` lines up with row `booklet[p]` of `booklets.items`, so memory follows the number of
    answers, however many items the design has in all. An absent person has a booklet without items.
    """

    items: tuple[str, ...]
    min_scores: Floats
    max_scores: Floats
    """Per item, as declared; NaN where nothing was."""
    forms: tuple[str, ...]
    on_form: Bools
    scored: Bools
    """(forms, items): whether the item is on the form, and whether it counts there (a trial item does not)."""
    groups: tuple[str, ...]
    sources: tuple[str, ...]
    booklets: Booklets
    persons: pl.Series
    booklet: Ints
    scores: Numbers
    """(persons, longest booklet), 0 in the padding. Integers if every score is whole; `Packed` if very many."""
    rows: Ints
    """Where each score stood in its source: like `scores`, or (persons, 1) if a person has one row."""
    omits: Bits | None = None
    """Like `scores`, in bits: blanks that were scored as wrong. None if there are none."""
    unreached: Bits | None = None
    """Those of the omits that the source calls not reached. None if it does not say."""
    skip_not_reached: bool = False
    unsettled: str = ""
    """Why the blanks, here held as not given, may not be: a refusal for any model that scores omits."""
    doubtful: tuple[str, ...] = ()
    """Items that may be none, and so are not anchors unless the user names them."""
    kept: pl.DataFrame | None = None
    """The columns about the persons that `keep_column` named."""
    key: pl.DataFrame | None = None
    """The key as it was used: `form`, `item`, `key` (several answers as A|B), `role`, and its content columns."""
    read_answers: AnswerReader | None = None
    origin: Origin | None = None
    notices: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.booklet)

    def __repr__(self) -> str:
        sizes = {"person": len(self), "item": len(self.items), "form": len(self.forms), "group": len(self.groups)}
        return f"<Responses: {', '.join(counted(size, noun) for noun, size in sizes.items())}>"

    @property
    def name(self) -> str:
        return ", ".join(self.sources) if len(self.sources) <= 6 else f"{listing(self.sources, 3)} files"

    @cached_property
    def booklet_sizes(self) -> Ints:
        return np.bincount(self.booklet, minlength=len(self.booklets.form))

    @cached_property
    def group_sizes(self) -> Ints:
        """Persons per group, the absent left out."""
        present = self.booklet_sizes * (self.booklets.lengths > 0)
        return np.bincount(self.booklets.group, present, len(self.groups)).astype(np.int64)

    @cached_property
    def present(self) -> Bools:
        present: Bools = (self.booklets.lengths > 0)[self.booklet]
        return present

    @cached_property
    def counts_in_score(self) -> Bools:
        """Like `booklets.items`: whether the item in each place counts towards the person's score."""
        counts: Bools = self.scored[self.booklets.form[:, None], self.booklets.items]
        return counts & (self.booklets.items >= 0)

    @cached_property
    def raw(self) -> Floats:
        """Each person's total on the scored items; NaN for the absent."""
        trial = (self.booklets.items >= 0) & ~self.counts_in_score
        totals = np.empty(len(self))
        for span in chunks(self.scores, 1 << (17 if trial.any() else 23)):
            scores = self.scores[span]
            totals[span] = row_totals(scores * self.counts_in_score[self.booklet[span]] if trial.any() else scores)
        totals[~self.present] = np.nan
        totals.flags.writeable = False
        return totals

    @property
    def omitted(self) -> Bools | None:
        """Like `scores`: blanks that were scored as wrong, reached or not. None if there are none."""
        return None if self.omits is None else from_bits(self.omits, self.scores.shape[1])

    @property
    def omit_count(self) -> int:
        return 0 if self.omits is None else int(count_bits(self.omits).sum())

    def not_reached(self) -> Bools:
        """Like `scores`: the omits that the source calls not reached, or else those after a person's last answer."""
        width = self.scores.shape[1]
        if self.unreached is not None:
            return from_bits(self.unreached, width)
        if (omitted := self.omitted) is None:
            return np.zeros(self.scores.shape, dtype=bool)
        unanswered = omitted | (self.booklets.items < 0)[self.booklet]
        return omitted & np.logical_and.accumulate(unanswered[:, ::-1], axis=1)[:, ::-1]

    def for_calibration(self) -> Responses:
        """With items that were not reached as not given, if the user asked for that."""
        return self.without(self.not_reached()) if self.skip_not_reached and self.omits is not None else self

    def without(self, marked: Bools) -> Responses:
        """With the marked scores (`marked` is like `scores`) as not given."""
        given = to_bits((self.booklets.items >= 0)[self.booklet] & ~marked)
        omitted = None if (omitted := self.omitted) is None else pack(omitted, given)
        booklet, first = number_rows([self.booklet, *given.T])
        old = self.booklet[first]
        items = pack(self.booklets.items[old] + 1, given[first]) - 1
        return replace(
            self,
            booklets=Booklets(items, self.booklets.form[old], self.booklets.group[old], self.booklets.source[old]),
            booklet=booklet,
            scores=pack(self.scores, given),
            rows=self.rows if self.rows.shape[1] == 1 else pack(self.rows, given),
            omits=to_bits(omitted) if omitted is not None and omitted.any() else None,
            unreached=None,
            skip_not_reached=False,
            origin=None,
        )

    def answers(self, items: Sequence[str] | None = None) -> pl.DataFrame:
        """What each person chose: a column per keyed item, in capitals, null where the cell was empty.

        The answers are not held, but read from the source again. Without a key there are no columns.
        """
        return self.read_answers(None, items) if self.read_answers else pl.DataFrame()

    def form_items(self, form: int = 0) -> tuple[str, ...]:
        """The names of a form's scored items."""
        return tuple(self.items[item] for item in np.flatnonzero(self.scored[form]))

    def blocks(self, pooled: Bools | None = None) -> Iterator[Block]:
        """Every present person once, booklet by booklet; but the `pooled` booklets of a group come together, last."""
        return blocks_of(self, pooled)

    def small_booklets(self, fewest: int) -> Bools:
        """Those with fewer persons, in a group that has so many of them that they are better `pooled`."""
        small = (self.booklet_sizes < fewest) & (self.booklet_sizes > 0)
        many: Bools = np.bincount(self.booklets.group, small)[self.booklets.group] > MANY_BOOKLETS
        return small & many

    def runs(self, length: int = 1) -> list[Responses]:
        """The persons in runs that are short enough to work on at once. They share the booklets.

        `length` is in units of `RUN`.
        """
        size = max(length * RUN, 1000 * len(self.booklets.form))
        if len(self) <= size:
            return [self]
        return [self._of_persons(slice(first, first + size)) for first in range(0, len(self), size)]

    def by_source(self) -> list[Responses]:
        """Each source's persons, if they stand together, with answers that come from that source alone."""
        if len(self.sources) == 1:
            return [self]
        source = self.booklets.source.astype(np.int32)[self.booklet]
        if (source[1:] < source[:-1]).any():
            return [self]
        edges = [0, *(np.flatnonzero(source[1:] != source[:-1]) + 1).tolist(), len(self)]
        return [
            replace(
                self._of_persons(slice(first, end)),
                read_answers=self.read_answers and partial(read_span, self.read_answers, range(first, end)),
            )
            for first, end in pairwise(edges)
        ]

    def added(self, tally: Callable[[Responses], Tally]) -> Tally:
        """The sum of a tally over the runs, each taken in a thread or on the cluster. It must not need the ids."""
        # Each booklet of a run has a fixed cost, and a tally needs little memory for each person.
        runs = self.runs(min(len(self.booklets.form), 4))
        if len(runs) > 1:
            runs = [replace(run, persons=run.persons.clear(), kept=None) for run in runs]
        return added(tally, runs)

    def sample(self, most: int) -> Responses:
        """About so many persons of each form that has more, drawn at random: the same ones every time."""
        sizes = np.bincount(self.booklets.form, self.booklet_sizes)
        if sizes.max() <= most:
            return self
        share = (most / np.maximum(sizes, 1))[self.booklets.form]
        rng = np.random.default_rng(0)
        runs = (self.booklet[span] for span in chunks(self.booklet[:, None]))
        return self.take(np.flatnonzero(np.concatenate([rng.random(len(run)) < share[run] for run in runs])))

    def matrix(self) -> Floats:
        """Scores as (persons, items), with NaN for not given."""
        matrix = np.full((len(self), len(self.items) + 1), np.nan)
        np.put_along_axis(matrix, self.booklets.items[self.booklet], self.scores, axis=1)
        return matrix[:, :-1]

    def roster(self) -> pl.DataFrame:
        """The columns that every table of scores starts with: person, form, group and raw."""
        raw = pl.Series("raw", self.raw, nan_to_null=True)
        roster = self.persons.cast(pl.String).to_frame("person")

        def labels(names: tuple[str, ...], of_booklet: Ints) -> pl.Expr:
            # Polars holds a constant column as one value.
            return pl.lit(names[0] if len(names) == 1 else pl.Series(names).gather(of_booklet[self.booklet]))

        return roster.with_columns(
            form=labels(self.forms, self.booklets.form),
            group=labels(self.groups, self.booklets.group),
            raw=raw.cast(pl.Int64) if self.scores.dtype.kind == "i" else raw,
        )

    def first_where(self, marked: Bools) -> tuple[str, int, float]:
        """The first marked score (`marked` is like `scores`): its place in words, its item and its value."""
        person, place = np.unravel_index(np.argmax(marked), marked.shape)
        booklet = self.booklet[person]
        item = int(self.booklets.items[booklet, place])
        row = self.rows[person, min(int(place), self.rows.shape[1] - 1)]
        where = f"{self.sources[self.booklets.source[booklet]]}, row {row}, item {self.items[item]}"
        return where, item, float(self.scores[person, place])

    def per_place(self, per_item: Numbers) -> Numbers:
        """A value per item, laid out like `booklets.items`, with 0 in the padding."""
        per_place: Numbers = np.append(per_item, per_item.dtype.type(0))[self.booklets.items]
        return per_place

    def per_score(self, per_item: Numbers) -> Numbers:
        """A value per item, spread out so that it broadcasts against `scores`."""
        per_place = self.per_place(per_item)
        return per_place if len(per_place) == 1 else per_place[self.booklet]

    def rename(self, names: Mapping[str, str]) -> Responses:
        if not names:
            return self
        return replace(
            self,
            items=tuple(names.get(item, item) for item in self.items),
            doubtful=tuple(names.get(item, item) for item in self.doubtful),
            key=None if self.key is None else self.key.with_columns(pl.col("item").replace(dict(names))),
            read_answers=self.read_answers and partial(read_renamed, self.read_answers, names),
            origin=None,
        )

    def take(self, persons: Ints) -> Responses:
        """These persons, in this order; the booklets that none of them has are gone."""
        used, booklet = np.unique(self.booklet[persons], return_inverse=True)
        old = self.booklets
        width = max(int(old.lengths[used].max(initial=0)), 1)
        booklets = Booklets(old.items[used, :width], old.form[used], old.group[used], old.source[used])
        answers = self.read_answers and partial(read_taken, self.read_answers, persons)
        return replace(self._of_persons(persons, width), booklets=booklets, booklet=booklet, read_answers=answers)

    def _of_persons(self, persons: Ints | slice, width: int | None = None) -> Responses:
        words = None if width is None else -(-width // 64)
        omits, unreached = (None if bits is None else bits[persons, :words] for bits in (self.omits, self.unreached))
        return replace(
            self,
            persons=self.persons[persons],
            booklet=self.booklet[persons],
            scores=self.scores[persons, :width],
            rows=self.rows[persons, :width],
            omits=omits,
            unreached=unreached,
            kept=None if self.kept is None else self.kept[persons],
            read_answers=None,
            origin=None,
        )

    def with_bounds(self, low: float | None, high: float | None) -> Responses:
        """With these bounds for the items that have none yet."""
        if low is None and high is None:
            return self
        low_scores = np.where(np.isnan(self.min_scores), np.nan if low is None else low, self.min_scores)
        high_scores = np.where(np.isnan(self.max_scores), np.nan if high is None else high, self.max_scores)
        return replace(self, min_scores=low_scores, max_scores=high_scores)

    def as_one_group(self, name: str) -> Responses:
        booklets = replace(self.booklets, group=np.zeros_like(self.booklets.group))
        return replace(self, groups=(name,), booklets=booklets, origin=None)

    def of_form(self, *forms: int) -> Responses:
        """The persons of these forms, which are in ascending order, with only their items and groups."""
        if len(self.forms) == len(forms):
            return self
        own = self.take(np.flatnonzero(np.isin(self.booklets.form, forms)[self.booklet]))
        present, names = self.on_form[list(forms)].any(axis=0), [self.forms[form] for form in forms]
        items = np.flatnonzero(present)
        groups, group = np.unique(own.booklets.group, return_inverse=True)
        renumbered = np.append(np.cumsum(present) - 1, -1)[own.booklets.items]
        return replace(
            own,
            items=tuple(self.items[item] for item in items),
            min_scores=self.min_scores[items],
            max_scores=self.max_scores[items],
            forms=tuple(names),
            on_form=self.on_form[np.ix_(np.array(forms), items)],
            scored=self.scored[np.ix_(np.array(forms), items)],
            groups=tuple(self.groups[kept] for kept in groups),
            booklets=Booklets(renumbered, np.searchsorted(forms, own.booklets.form), group, own.booklets.source),
            key=None if self.key is None else self.key.filter(pl.col("form").is_in(names)),
        )
