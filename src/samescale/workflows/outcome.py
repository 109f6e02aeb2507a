"""What one method contributes to a job's result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from samescale.data.batches import Tabular
from samescale.equating.classification import Measurement
from samescale.equating.classification_totals import Reliability
from samescale.equating.conversion import Conversion, Cut
from samescale.equating.passmark_chances import TOLERANCE, places_on
from samescale.numerics.arrays import Floats
from samescale.report.content import Section

Precision = Callable[[], Measurement] | Reliability


@dataclass(frozen=True, eq=False)
class Outcome:
    answer: Sequence[str]
    facts: Sequence[tuple[str, str]]
    notices: Sequence[str]
    figures: Mapping[str, Any]
    tables: Mapping[str, pl.DataFrame]
    sections: Callable[[], Sequence[Section]]
    equating: Conversion | None = None


@dataclass(frozen=True, eq=False)
class Cohort:
    """A group's scores on its own form, and how many persons have each."""

    scores: Floats
    counts: Floats

    @classmethod
    def of_persons(cls, scores: Floats) -> "Cohort":
        """NaN is an absent person."""
        distinct, counts = np.unique(scores, return_counts=True)
        return cls(distinct[np.isfinite(distinct)], counts[np.isfinite(distinct)].astype(float))

    @property
    def size(self) -> int:
        return round(self.counts.sum())

    def mean(self, values: Floats) -> float:
        return float(np.sum(values * self.counts, where=self.counts > 0) / self.counts.sum())

    @property
    def moments(self) -> tuple[float, float]:
        mean = self.mean(self.scores)
        return mean, self.mean((self.scores - mean) ** 2) ** 0.5

    def reaching(self, cut: float) -> float:
        return self.mean((self.scores >= cut - TOLERANCE) * 1.0)

    def counts_on(self, grid: Floats) -> Floats:
        return np.bincount(places_on(grid, self.scores), self.counts, len(grid)).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Equated:
    """What a method of `equate` found. `reporting.conclude` words it, and adds scale scores and decisions."""

    conversion: Conversion
    cuts: Sequence[Cut]
    base: Cohort
    new: Cohort
    base_pass_rates: Sequence[float]
    """The new group's shares who would reach each cut on the base form."""
    precision: Precision
    """A model's account of measurement error, or the reliability from which to estimate one."""
    facts: Sequence[tuple[str, str]]
    notices: Sequence[str]
    figures: Mapping[str, Any]
    tables: Mapping[str, pl.DataFrame]
    sections: Callable[[], Sequence[Section]]
    persons: tuple[Tabular, Floats] | None = None
    """The table scores.csv, and the score of each of its rows that decides the result."""
    reliabilities: tuple[float, float] | None = None
    """Of the base and the new form, where the items give them."""
    groups_differ: bool = True
    """False if the design takes the two groups to be alike."""
    range_known: bool = True
    """False if a form's highest score is only the highest that someone got."""
    error_source: str = ""
    verdict: str = ""
    """On the forms' difficulty, from a method that rescores the answers. Its `conversion` is then the identity."""
