"""What a fitted model offers. Equating, pass marks and assembly are written against this alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from samescale.data.batches import Tabular
from samescale.data.booklets import Block
from samescale.data.categories import against_bounds
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.errors import InputError, counted
from samescale.models.core.estimates import NARROWEST, Estimates
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.options.reading import Reading

FOR_RELIABILITY = 1_000_000
"""Persons on a form. More would change only the fourth decimal."""


@dataclass(frozen=True)
class Convergence:
    """How estimation ended. A fit that does not converge is an error, so this records a success."""

    iterations: int = 0
    log_likelihood: float | None = None
    free_parameters: int = 0


@dataclass(frozen=True, eq=False)
class Scoring:
    """How a form's item categories add up to its score. `points` and `steps` are (items, categories)."""

    points: Floats
    grid: Floats
    """Every possible score on the form, equally spaced."""
    steps: Ints
    """`points` above the item's lowest, in places along `grid`."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """Item parameters on one ability scale, theta.

    The curve methods take `items`, rows of the estimates, and `values`, those items' parameters. Passing the
    values in lets shared code move them, which is how it gets derivatives without knowing the family.
    """

    estimates: Estimates
    notices: tuple[str, ...] = ()
    convergence: Convergence = field(default_factory=Convergence)

    reach: ClassVar[float] = 60.0
    """The curves are followed for this many units of `span` on either side of its centre."""

    @property
    @abstractmethod
    def name(self) -> str:
        """As given to --model."""

    @property
    @abstractmethod
    def items(self) -> pl.DataFrame:
        """The table items.csv."""

    @classmethod
    @abstractmethod
    def from_table(cls, table: Table, reading: Reading) -> Self:
        """The model in a table such as `items`. `reading` may supply what the table leaves out."""

    @abstractmethod
    def score(self, responses: Any) -> pl.DataFrame:
        """The table scores.csv for these responses. The parameters stay as they are."""

    @abstractmethod
    def reliability(self, responses: Any) -> float:
        """Of `measure` among these persons; NaN if they do not vary."""

    @abstractmethod
    def probabilities(self, items: Ints, values: Floats, theta: Floats) -> Floats:
        """P(category | theta) as (items, categories, nodes). Category k is the item's lowest score plus k.

        There are `self.categories` categories; one that an item does not have has probability 0.
        """

    @abstractmethod
    def rescale(self, items: Ints, values: Floats, slope: float, intercept: float) -> Floats:
        """The values that give the same curves on the scale slope * theta + intercept."""

    @abstractmethod
    def difficulty(self, items: Ints, values: Floats) -> Floats:
        """One figure per item, in the family's own unit, for comparing anchors."""

    @property
    def categories(self) -> int:
        return int(self.estimates.widest) + 1

    @cached_property
    def span(self) -> tuple[float, float]:
        """The unit and centre of the scale: the SD and mean to take for persons of whom nothing is known."""
        return 1.0, 0.0

    def scoring(self, items: Ints) -> Scoring:
        """The form's score is the sum of its item scores."""
        low, high = self.estimates.low[items], self.estimates.high[items]
        steps = np.minimum(np.arange(self.categories), (high - low)[:, None]).astype(np.int64)
        return Scoring(low[:, None] + steps, np.arange(low.sum(), high.sum() + 0.5), steps)

    def true_scores(self, items: Ints, values: Floats, theta: Floats, scoring: Scoring) -> Floats:
        """Each item's part of the form's characteristic curve, as (items, nodes)."""
        return np.einsum("ic,icn->in", scoring.points, self.probabilities(items, values, theta))

    def expected_score(self, items: Ints, theta: Floats) -> Floats:
        """The characteristic curve of the form made of these items."""
        curves = self.true_scores(items, self.estimates.values[items], theta, self.scoring(items))
        return curves.sum(axis=0)

    def conversion_columns(self, new: Ints, base: Ints, theta: Floats) -> dict[str, Floats]:
        """What the family adds to a true-score conversion; `theta` is the ability at each new score."""
        return {}

    def check_scores(self, responses: Responses) -> None:
        """Refuse what `score` would refuse, without scoring."""
        for run in responses.runs():
            next(self.scored_blocks(run), None)

    def scored_blocks(self, responses: Responses, pooled: Bools | None = None) -> Iterator[Block]:
        """Each booklet's scored items as rows of the estimates, and its scores as categories.

        Items that the model lacks, and scores that are not whole or not in range, are refused. `pooled` is as in
        `Responses.blocks`.
        """
        rows = self.estimates.rows_for(responses)
        bounds = (np.append(bound, np.nan)[rows] for bound in (self.estimates.low, self.estimates.high))
        for block in against_bounds(responses, *bounds).blocks(pooled):
            if scored := block.scored():
                yield replace(scored, items=rows[scored.items])

    @property
    def groups(self) -> pl.DataFrame:
        """Each group's ability distribution, on theta."""
        groups, errors = self.estimates.groups, self.estimates.standard_errors()[1]
        return pl.DataFrame(
            {
                "group": pl.Series([group.name for group in groups], dtype=pl.String),
                "n": np.array([group.n for group in groups], dtype=np.int64),
                "mean": np.array([group.mean for group in groups], dtype=float),
                "sd": np.array([group.sd for group in groups], dtype=float),
                "mean_se": errors[:, 0],
                "sd_se": errors[:, 1],
            }
        ).fill_nan(None)

    def prior(self, group: str, given: tuple[float, float] | None = None) -> tuple[float, float]:
        """The mean and SD of ability to assume: those `given`; else that group's; else those of all groups."""
        if given is not None and not given[1] > 0:
            raise InputError(f"The prior is {given}. Give a mean and an SD above 0.")
        return given or self._priors.get(group, self._priors[None])

    @cached_property
    def _priors(self) -> dict[str | None, tuple[float, float]]:
        groups = [group for group in self.estimates.groups if np.isfinite(group.sd)]
        rows = [(max(group.n, 1), group.mean, group.sd) for group in groups]
        n, means, sds = np.array(rows or [(1, *self.span[::-1])]).T
        mean = np.average(means, weights=n)
        pooled = float(mean), max(float(np.sqrt(np.average(sds**2 + (means - mean) ** 2, weights=n))), NARROWEST)
        return {None: pooled, **{group.name: (group.mean, max(group.sd, NARROWEST)) for group in groups}}

    def describe_groups(self, responses: Responses, scores: Tabular) -> pl.DataFrame:
        """The table groups.csv for the responses that were fitted, on the scale of `measure`."""
        return self.groups

    def __repr__(self) -> str:
        heading = f"{self.name} model, {counted(len(self.estimates.names), 'item')}"
        return "\n".join([heading, str(self.items), *(f"Note: {notice}" for notice in self.notices)])
