"""A table with a row for each of very many persons, made a batch at a time so that it is never in memory whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import call
from typing import Any

import polars as pl

from samescale.data.responses import Responses
from samescale.numerics.cluster import streamed

Step = Callable[..., pl.DataFrame]

MOST_HELD = 4
"""Runs of persons whose table is made at once and kept."""


@dataclass(frozen=True, eq=False)
class Batches:
    makers: Sequence[Callable[[], pl.DataFrame]]
    """They may be sent to a cluster, so each should hold only its own batch's data."""
    heights: Sequence[int]

    @cached_property
    def whole(self) -> pl.DataFrame:
        return pl.concat(streamed(call, self.makers))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        if "whole" in vars(self):
            return (self.whole[span] for span in self.spans)
        return streamed(call, self.makers)

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.heights, initial=0))]


Tabular = pl.DataFrame | Batches


def by_runs(table_of: Callable[[Responses, int], pl.DataFrame], responses: Responses) -> Tabular:
    """One below the other, the tables of each run of persons and its number. A few are made at once."""
    runs = responses.runs()
    if len(runs) == 1:
        return table_of(responses, 0)
    table = Batches([partial(table_of, run, number) for number, run in enumerate(runs)], [len(run) for run in runs])
    return table if len(runs) > MOST_HELD else table.whole


def whole(table: Tabular) -> pl.DataFrame:
    return table.whole if isinstance(table, Batches) else table


def through(step: Step, table: Tabular, *beside: Any) -> Tabular:
    """`step(table, *beside)`, for a step that works row by row. Each of `beside` has an entry for every row."""
    if not isinstance(table, Batches):
        return step(table, *beside)
    others = [other.makers if isinstance(other, Batches) else [other[s] for s in table.spans] for other in beside]
    return Batches([partial(_made, step, *parts) for parts in zip(table.makers, *others, strict=True)], table.heights)


def _made(step: Step, *parts: Any) -> pl.DataFrame:
    return step(*(part() if callable(part) else part for part in parts))
