"""A table with a row per person, marked batch by batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
import polars as pl

from samescale.data import limits
from samescale.data.bits import columns_to_bits, no_bits
from samescale.data.key import Key, stem
from samescale.data.packed import stacked
from samescale.data.reading.columns import Choice, Roles
from samescale.data.reading.marking import Markers, Marks, Status, coded
from samescale.data.reading.table_parts import (
    BLANKS,
    count_double_marks,
    design_labels,
    double_mark_notices,
    encode_names,
    keyed_items,
    markers_for,
    person_labels,
    plain_answers,
)
from samescale.data.sheet import Dense, Pile, Sheet
from samescale.data.table import CHARACTERS, Stream, Table
from samescale.errors import InputError
from samescale.numerics.arrays import Ints, Numbers
from samescale.numerics.threads import in_threads
from samescale.options.reading import Reading

BATCH_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class Wide:
    stream: Stream
    roles: Roles
    choice: Choice
    key: Key | None
    reading: Reading

    def sheet(self) -> Sheet:
        first, items = self.stream.first, self.choice.items
        markers = markers_for(self.key, self.reading, first)
        blanks = {status: Pile(no_bits(0, len(items))) for status in BLANKS}
        labels, rows, notices, count, doubled = [], [], list(self.choice.notices), 0, 0

        def marked_batches() -> Iterator[Numbers]:
            nonlocal count, doubled
            for batch in self._batches():
                cells = (count + batch.frame.height) * len(items)
                limits.check_limit(batch.name, "persons times items", cells, limits.CELLS)
                people = person_labels(batch, self.choice.person, self.roles)
                values, status = self._mark(batch, people, markers)
                # At four bytes each, and holding on to none of the batch's text.
                labels.append(people.cast({role: pl.Categorical for role in ("form", "group") if role in people}))
                highest = status.max()
                doubled += count_double_marks(status) if highest and self.key else 0
                for meaning, pile in blanks.items():
                    if meaning <= highest and (marked := status == meaning.value).any():
                        pile.put(count, columns_to_bits(marked))
                rows.append(batch.row_numbers)
                notices.extend(batch.notices)
                count += batch.frame.height
                yield values.T

        scores = stacked(marked_batches())
        if not count:
            raise InputError(f"{first.name} is empty: it has no row of responses. Check that it is the right file.")
        people = pl.concat(labels, how="vertical_relaxed")
        return Sheet(
            first.name,
            tuple(items),
            Dense(scores, np.concatenate(rows)),
            people["person"] if self.choice.person else pl.int_range(1, count + 1, eager=True),
            {status: pile.grown(count) for status, pile in blanks.items() if len(pile.array)},
            *design_labels(people, self.roles),
            maxima=dict(first.maxima),
            doubtful=self.choice.doubtful,
            notices=tuple(dict.fromkeys([*notices, *double_mark_notices(first, doubled)])),
        )

    def answers(self, persons: Ints | None, items: Sequence[str] | None) -> pl.DataFrame:
        if not (items := keyed_items(self.choice.items, self.key, items)):
            return pl.DataFrame()
        wanted, order = (None, None) if persons is None else np.unique(persons, return_inverse=True)
        parts, first = [], 0
        for batch in self._batches():
            cells = batch.frame[items]
            if wanted is not None:
                low, high = np.searchsorted(wanted, [first, first + batch.frame.height])
                cells = cells[wanted[low:high] - first]
            parts.append(replace(batch, frame=cells))
            first += batch.frame.height
        # Batches are spelt out together, since there may be hundreds of small ones.
        runs = [list(run) for _, run in groupby(parts, lambda part: (part.compact, part.frame.dtypes))]
        tables = (replace(run[0], frame=pl.concat(part.frame for part in run)) for run in runs)
        answers = pl.concat(map(_plain, tables))
        return answers if order is None else answers[order]

    def _batches(self) -> Iterator[Table]:
        """An empty row is an absent person only where persons are known by their position."""
        for table in chain([self.stream.first], (self.stream.compact_rest or self.stream.rest)()):
            table = table.where(table.filled_rows()) if self.choice.person else table
            size, offsets = max(BATCH_CELLS // table.frame.width, 1), table.row_numbers - table.first_row
            for first in range(0, table.frame.height, size):
                yield replace(table, frame=table.frame.slice(first, size), offsets=offsets[first : first + size])

    def _mark(self, batch: Table, labels: pl.DataFrame, markers: Markers) -> Marks:
        """(items, persons)."""
        items, one_form = self.choice.items, ((stem(batch.name),), np.zeros(0, np.int64))
        forms, form = encode_names(labels["form"]) if self.key and self.roles.form else one_form
        entries = self.key.lookup(forms, items, batch.name) if self.key else np.zeros((1, len(items)), np.int64)
        reasons = [batch.reasons.get(item, {}) for item in items]
        scores, status = markers.mark_columns(coded(batch, items), entries, form, reasons)
        if status.max() == Status.UNREADABLE:
            row, k = np.argwhere(Status.UNREADABLE.value == status.T)[0].tolist()
            marker = markers.marker(entries[form[row] if len(form) else 0, k], {})
            raise marker.refusal(batch.place(row), items[k], batch.cells(items[k])[row])
        return scores, status


def _plain(table: Table) -> pl.DataFrame:
    """A column of bytes is looked up, and never held as text."""
    characters = plain_answers(pl.Series(CHARACTERS)) if table.compact else None

    def plain(cells: pl.Series) -> pl.Series:
        if characters is None or cells.dtype != pl.UInt8:
            return plain_answers(cells)
        return characters.gather(cells).alias(cells.name)

    columns = table.frame.get_columns()
    return pl.DataFrame(in_threads(plain, columns) if table.compact else [*map(plain, columns)])
