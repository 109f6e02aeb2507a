"""A calibrated continuous response model.

The logit of a score between its bounds is normal, with mean alpha * (theta - b) and SD alpha / a (Samejima, 1973).
A passage's values are (a, b, alpha).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

from samescale.data.batches import Tabular
from samescale.data.reading.intake import as_responses
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.errors import InputError
from samescale.models.core import abilities
from samescale.models.core.curves import ability_at
from samescale.models.core.estimates import Estimates
from samescale.models.core.model import Model, Scoring
from samescale.models.crm.growth import growth_table
from samescale.models.crm.likelihood import Posterior, as_point
from samescale.models.crm.persons import likeliest
from samescale.models.crm.readings import STEPS, Readings, blanks_not_given, bounded
from samescale.models.crm.table import passage_table, read_passages
from samescale.numerics.arrays import Floats, Ints, first_true
from samescale.numerics.quadrature import normal_grid
from samescale.options.reading import Reading

Z_95 = float(ndtri(0.975))


@dataclass(frozen=True, eq=False, repr=False)
class CrmModel(Model):
    @property
    def name(self) -> str:
        return "crm"

    @property
    def items(self) -> pl.DataFrame:
        return passage_table(self.estimates, self.reference)

    @classmethod
    def from_table(cls, table: Table, reading: Reading) -> Self:
        return cls(read_passages(table, reading))

    @cached_property
    def reference(self) -> int:
        """The row of the passage in whose units scores are also given."""
        details = self.estimates.details
        return int(np.argmax(details["reference"].fill_null(False).to_numpy())) if "reference" in details else 0

    @cached_property
    def step(self) -> float:
        """The distance between the rows of a table of scores: 1, unless the bounds call for something finer."""
        spans = self.estimates.high - self.estimates.low
        fitting = [step for step in STEPS if np.allclose(spans / step, np.rint(spans / step), rtol=0, atol=1e-6)]
        if 1.0 in fitting and spans.max() > 1:
            return 1.0
        return next((step for step in fitting if spans.max() / step >= 100), float(spans.max()) / 1000)

    @property
    def categories(self) -> int:
        return int(self._tops.max()) + 1

    @cached_property
    def _tops(self) -> Ints:
        return np.maximum(np.rint((self.estimates.high - self.estimates.low) / self.step), 1).astype(np.int64)

    def scoring(self, items: Ints) -> Scoring:
        low, high, tops = self.estimates.low[items], self.estimates.high[items], self._tops[items]
        steps = np.minimum(np.arange(self.categories), tops[:, None])
        grid = np.linspace(low.sum(), high.sum(), tops.sum() + 1).round(10)
        return Scoring(low[:, None] + steps * ((high - low) / tops)[:, None], grid, steps)

    def probabilities(self, items: Ints, values: Floats, theta: Floats) -> Floats:
        """A score stands for everything that rounds to it."""
        edges = np.clip((np.arange(self.categories + 1) - 0.5) / self._tops[items, None], 0, 1)
        z = _deviates(values, edges, theta)
        tail = ndtr(-np.abs(z))
        across = (z[:, :-1] > 0) & (z[:, 1:] <= 0)
        return np.where(across, 1 - tail[:, :-1] - tail[:, 1:], np.abs(tail[:, :-1] - tail[:, 1:]))

    def at_least(self, item: str, scores: Any, theta: Any) -> Floats:
        """P(score >= x | theta) on one passage, as (scores, abilities)."""
        values, shares, _ = self._shares(item, scores)
        return ndtr(_deviates(values, np.clip(shares, 0, 1), np.atleast_1d(theta)))[0]

    def density(self, item: str, scores: Any, theta: Any) -> Floats:
        """Of the score on one passage, as (scores, abilities); 0 on and beyond the bounds."""
        values, shares, span = self._shares(item, scores)
        z = _deviates(values, np.clip(shares, 0, 1), np.atleast_1d(theta))[0]
        stretch = np.where((shares > 0) & (shares < 1), span * shares * (1 - shares), np.inf).T
        return np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * values[0, 0] / values[0, 2] / stretch

    def information(self, items: Ints, theta: Floats) -> Floats:
        """The Fisher information in exact scores on these passages, which is the same at every ability."""
        return np.full(np.shape(theta), np.square(self.estimates.values[items, 0]).sum())

    def true_scores(self, items: Ints, values: Floats, theta: Floats, scoring: Scoring) -> Floats:
        """Each passage's median score, which is what the model's equating matches."""
        return self._scores_at(items, values[:, 2:] * (theta - values[:, 1:2]))

    def mean_score(self, items: Ints, theta: Floats) -> Floats:
        """The mean of the total on these passages. It is nearer the middle of the range than the median."""
        (a, b, alpha), (nodes, weights) = self.estimates.values[items].T[:, :, None], normal_grid(49)
        parts = (w * self._scores_at(items, alpha * (theta - b + z / a)) for z, w in zip(nodes, weights, strict=True))
        return np.asarray(sum(parts)).sum(axis=0)

    def conversion_columns(self, new: Ints, base: Ints, theta: Floats) -> dict[str, Floats]:
        """The mean base score at each ability, and a 95% interval for the base score of a pupil with the new one."""
        grid, ends = self.scoring(new).grid, self.scoring(base).grid[[0, -1]]
        inside = theta.copy()
        inside[[0, -1]] = ability_at(self, new, grid[[0, -1]] + np.array([0.5, -0.5]) * self.step)
        reach = Z_95 * np.sqrt(self._error_variance(new, inside) + self._error_variance(base, inside))
        mean, low, high = (
            self.mean_score(base, theta),
            *(self.expected_score(base, inside + r) for r in (-reach, reach)),
        )
        mean[[0, -1]], low[0], high[-1] = ends, ends[0], ends[1]
        return {"mean": mean, "low": low, "high": high}

    def rescale(self, items: Ints, values: Floats, slope: float, intercept: float) -> Floats:
        return values * np.array([1 / slope, slope, 1 / slope]) + np.array([0.0, intercept, 0.0])

    def difficulty(self, items: Ints, values: Floats) -> Floats:
        return values[:, 1]

    def readings(self, responses: Responses) -> Readings:
        """The scored readings, with items as rows of the estimates. A score on a bound is that score or beyond."""
        estimates = self.estimates
        rows = estimates.rows_for(responses)
        check_same_bounds(responses, estimates, rows)
        layout = np.where(responses.counts_in_score, rows[responses.booklets.items], -1)
        return bounded(responses, estimates.low, estimates.high, layout).censored(self.step / 2)

    def check_scores(self, responses: Responses) -> None:
        for run in responses.runs():
            self.readings(blanks_not_given(run))

    def score(
        self,
        responses: Any,
        *,
        ability: str = "ml",
        plausible_values: int = 0,
        seed: int = 1,
        prior: tuple[float, float] | None = None,
    ) -> pl.DataFrame:
        """Abilities by maximum likelihood ("ml", which "wle" equals here) or as the posterior mean ("eap").

        The prior for "eap" and for plausible values is `prior`, a mean and an SD; by default the person's group.
        `reference_score` is the median score at that ability on the reference passage.
        """
        abilities.check_options(ability, plausible_values)
        responses = blanks_not_given(as_responses(responses))
        readings = self.readings(responses)
        measure, error = np.hstack([likeliest(self.estimates.values, part) for part in readings.parts()])
        draws = {}
        if ability == "eap" or plausible_values:
            moments = np.array([self.prior(name, prior) for name in responses.groups])
            point, exact = as_point(self.estimates.values, moments), np.zeros(len(self.estimates.names))
            known = (Posterior(point, part, exact) for part in readings.parts())
            mean, sd = np.hstack([(part.mean, np.sqrt(part.variance)) for part in known]) + 0 * measure
            chance = np.random.default_rng(seed).standard_normal((plausible_values, len(mean)))
            draws = {f"pv{k + 1}": mean + sd * z for k, z in enumerate(chance)}
            measure, error = (mean, sd) if ability == "eap" else (measure, error)
        reference = np.array([self.reference])
        on_reference = self.expected_score(reference, measure)
        columns = {
            "measure": measure,
            "se": error,
            "reference_score": on_reference,
            "reference_score_se": error * self._slopes(reference, measure)[0],
            "passages": responses.counts_in_score.sum(axis=1)[responses.booklet],
            "at_min": readings.at_floor.sum(axis=0),
            "at_max": readings.at_ceiling.sum(axis=0),
        }
        return responses.roster().hstack(pl.DataFrame(columns | draws, nan_to_null=True))

    def reliability(self, responses: Any) -> float:
        """The share of the variance of `measure` within groups that is not error, among pupils who can read."""
        readers = self.score(responses).drop_nulls("measure").filter(pl.col("at_min") < pl.col("passages"))
        gaps = pl.col("measure") - pl.col("measure").mean().over("group")
        error, spread = readers.select(pl.col("se").pow(2).mean(), gaps.pow(2).mean()).row(0)
        return max(1 - error / spread, 0.0) if spread else float("nan")

    @property
    def groups(self) -> pl.DataFrame:
        table = super().groups
        return table.hstack(growth_table(self, self.reference)) if table.height else table

    def describe_groups(self, responses: Responses, scores: Tabular) -> pl.DataFrame:
        present = pl.col("group").replace_strict(responses.groups, responses.group_sizes.tolist(), default=None)
        return self.groups.with_columns(non_readers=present - pl.col("n"))

    def _scores_at(self, items: Ints, logits: Floats) -> Floats:
        low, high = self.estimates.low[items, None], self.estimates.high[items, None]
        return low + (high - low) * expit(logits)

    def _slopes(self, items: Ints, theta: Floats) -> Floats:
        """Of each passage's median curve."""
        _, b, alpha = self.estimates.values[items].T[:, :, None]
        spans = (self.estimates.high - self.estimates.low)[items, None]
        return spans * alpha * expit(alpha * (theta - b)) * expit(alpha * (b - theta))

    def _error_variance(self, items: Ints, theta: Floats) -> Floats:
        """Of the ability that the total on these passages implies."""
        slopes = np.maximum(self._slopes(items, theta), 1e-100)
        return np.square(slopes / self.estimates.values[items, :1]).sum(axis=0) / slopes.sum(axis=0) ** 2

    def _shares(self, item: str, scores: Any) -> tuple[Floats, Floats, float]:
        row = self.estimates.locate([item], "The request")
        span = float((self.estimates.high - self.estimates.low)[row[0]])
        return self.estimates.values[row], (np.atleast_1d(scores) - self.estimates.low[row, None]) / span, span


def check_same_bounds(responses: Responses, estimates: Estimates, rows: Ints) -> None:
    """Parameters hold only for the bounds that they were calibrated with. `rows` is -1 for a passage without any."""
    for name, given, own in (
        ("min", responses.min_scores, estimates.low),
        ("max", responses.max_scores, estimates.high),
    ):
        if (item := first_true((rows >= 0) & (np.abs(given - own[rows]) > 1e-9))) is not None:
            raise InputError(
                f"{responses.name}, item {responses.items[item]}: its {name}imum is given as {given[item]:g}, but "
                f"its parameters are for {own[rows[item]]:g}. Leave out --{name}-score, or calibrate again."
            )


def _deviates(values: Floats, shares: Floats, theta: Floats) -> Floats:
    """(items, shares, abilities): the z whose normal integral is the chance of that share of the range or more."""
    a, b, alpha = values.T[:, :, None, None]
    return a * (theta - b - logit(shares)[:, :, None] / alpha)
