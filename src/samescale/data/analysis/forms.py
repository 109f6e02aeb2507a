"""Responses form by form, as plain matrices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from samescale.data.bits import count_bits, from_bits, has_bit
from samescale.data.packed import row_totals
from samescale.data.pair import NEW_SUFFIX
from samescale.data.responses import Responses
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks


@dataclass(frozen=True, eq=False)
class FormScores:
    """Some or all of the persons who sat one form. Every matrix is (persons, the form's items)."""

    responses: Responses
    form: int
    persons: Ints

    @property
    def name(self) -> str:
        return self.responses.forms[self.form]

    @cached_property
    def items(self) -> Ints:
        return np.flatnonzero(self.responses.on_form[self.form])

    @cached_property
    def columns(self) -> list[str]:
        """The items' names in `responses`."""
        return [self.responses.items[item] for item in self.items]

    @cached_property
    def names(self) -> list[str]:
        """The items' names as the user knows them."""
        return [name.removesuffix(NEW_SUFFIX) for name in self.columns]

    @cached_property
    def scored(self) -> Bools:
        scored: Bools = self.responses.scored[self.form, self.items]
        return scored

    @cached_property
    def keys(self) -> list[str | None]:
        """Several accepted answers are written A|B. None for an item that came as scores."""
        if (key := self.responses.key) is None:
            return [None] * len(self.items)
        own = dict(key.filter(key["form"] == self.name).select("item", "key").iter_rows())
        return [own.get(column) for column in self.columns]

    @cached_property
    def scores(self) -> Numbers:
        """0 where the item was not given."""
        return self.spread(self._own(self.responses.scores))

    @cached_property
    def given(self) -> Bools | None:
        """None if everyone was given everything."""
        return None if self._complete else self.spread(np.ones((len(self.persons), 1), dtype=bool))

    @cached_property
    def omitted(self) -> Bools | None:
        """Blanks that were scored as wrong, reached or not."""
        bits = self.responses.omits
        return None if bits is None else self.spread(from_bits(self._own(bits), self.responses.scores.shape[1]))

    def omitted_on(self, column: int) -> Bools | None:
        """A column of `omitted`, if possible without unpacking the others."""
        if self.responses.omits is not None and self._complete:
            marked: Bools = self._own(self.responses.omits[:, column // 64]) & np.uint64(1 << column % 64) != 0
            return marked
        return None if self.omitted is None else self.omitted[:, column]

    @property
    def blanks(self) -> tuple[Floats, Floats]:
        """For each item, the number of blanks that were scored as wrong; and of those that were not reached."""
        responses, blank, unreached = self.responses, *np.zeros((2, len(self.items)))
        for span in chunks(self.scores, 1 << 23):
            part = replace(self, persons=self.persons[span])
            if responses.omits is None or part.omitted is None:
                break
            blank += column_sums(part.omitted)
            if responses.unreached is None:
                stopped = has_bit(responses.omits, part.persons, responses.booklets.lengths[part._booklet] - 1)
            else:
                stopped = count_bits(responses.unreached[part.persons]) > 0
            if len(persons := part.persons[stopped]):
                unreached += column_sums(replace(self, persons=persons).spread(responses.take(persons).not_reached()))
        return blank, unreached

    @cached_property
    def sizes(self) -> Ints:
        return (
            np.full(len(self.items), len(self.persons)) if self.given is None else column_sums(self.given).astype(int)
        )

    @cached_property
    def means(self) -> Floats:
        return column_sums(self.scores) / np.where(self.sizes > 0, self.sizes, np.nan)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """Each item's lowest and highest score: as declared, or else 0 and the highest that anyone got."""
        low, high = self.responses.min_scores[self.items], self.responses.max_scores[self.items]
        least, most = float(self.scores.min()), float(self.scores.max())
        lowest = self.scores.min(axis=0) if least < 0 else 0
        highest = np.maximum(self.scores.max(axis=0), 1) if most > 1 else 1
        return np.where(np.isnan(low), np.minimum(lowest, 0), low), np.where(np.isnan(high), highest, high)

    @cached_property
    def totals(self) -> Floats:
        """On the scored items. One that was not given counts as its mean, so that it says nothing about the person."""
        totals = row_totals(self.scores if self.scored.all() else self.scores[:, self.scored]).astype(float)
        if self.given is not None:
            means = np.nan_to_num(self.means) * self.scored
            for span in chunks(self.given):
                totals[span] += ~self.given[span] @ means
        return totals

    def sample(self, most: int) -> "FormScores":
        """Persons spread evenly through the file."""
        if len(self.persons) <= most:
            return self
        return FormScores(self.responses, self.form, self.persons[np.arange(most) * len(self.persons) // most])

    def spread(self, packed: Numbers) -> Numbers:
        """From the layout of `Responses.scores` to a column per item."""
        count = len(self.items)
        if self._complete:
            return packed[:, :count]
        column = np.full(len(self.responses.items) + 1, count)
        column[self.items] = np.arange(count)
        places = column[self.responses.booklets.items]
        places = places[:, : packed.shape[1]] if packed.shape[1] > 1 else places
        matrix = np.zeros((len(packed), count + 1), packed.dtype)
        for span in chunks(matrix, 1 << 20):
            np.put_along_axis(matrix[span], places[self._booklet[span]], packed[span], axis=1)
        return matrix[:, :count]

    @cached_property
    def _booklet(self) -> Ints:
        return self._own(self.responses.booklet)

    @cached_property
    def _complete(self) -> bool:
        booklets = self.responses.booklets
        own = booklets.items[(booklets.form == self.form) & (booklets.lengths > 0), : len(self.items)]
        return own.shape[1] == len(self.items) and bool((own == self.items).all())

    def _own(self, rows: Numbers) -> Numbers:
        first, last = self.persons[0], self.persons[-1]
        return rows[first : last + 1] if last - first + 1 == len(self.persons) else rows[self.persons]


def forms_of(responses: Responses) -> Iterator[FormScores]:
    """Each form that somebody sat, with the absent left out."""
    count, booklets = len(responses.forms), responses.booklets
    if count == 1:
        parts = [np.flatnonzero(responses.present)]
    else:
        form = np.where(booklets.lengths > 0, booklets.form, count).astype(np.min_scalar_type(count))
        ends = np.cumsum(np.bincount(form, responses.booklet_sizes, count + 1)).astype(int)
        parts = np.split(np.argsort(form[responses.booklet], kind="stable"), ends[:-1])[:count]
    return (FormScores(responses, number, persons) for number, persons in enumerate(parts) if len(persons))


def column_sums(matrix: Numbers) -> Floats:
    """A matrix product in cache-sized chunks is several times faster than `sum` on small integers."""
    kind = np.float32 if matrix.dtype.itemsize == 1 else np.float64
    sums = np.zeros(matrix.shape[1])
    for span in chunks(matrix):
        sums += np.ones(len(matrix[span]), kind) @ matrix[span].astype(kind)
    return sums
