"""The fitted delta model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from samescale.data.batches import Tabular
from samescale.data.booklets import Block
from samescale.data.reading.intake import as_responses
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.models.core.curves import (
    mapping_error,
    through_curves,
)
from samescale.models.core.model import FOR_RELIABILITY, Model, Scoring
from samescale.models.delta import probit
from samescale.models.delta.carrying import Carrier, Sitting, other_form
from samescale.models.delta.functions import Functions
from samescale.models.delta.persons import d_scores, latent_scores, person_fit, step_weights
from samescale.models.delta.steps import Steps, steps_of
from samescale.models.delta.table import estimates_of_table
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.blas import one_blas_thread
from samescale.numerics.reliability import covariance_matrix, lambda2, mean_lambda2, weighted_mean
from samescale.options.reading import Reading

D_STEPS = 1000
"""D is tabulated in steps of 0.001."""
POOLED_BELOW = 2000
"""Persons. Among many booklets, a smaller one is not worth curves of its own."""


@dataclass(frozen=True, eq=False, repr=False)
class DeltaModel(Model):
    """Deltas in the base group, each item with its probit curve and its response function on the D scale.

    A form's D is equation 1. If the model has a reference form, `measure` is that D carried over to the
    reference form, so that a harder form costs nobody anything.
    """

    reach: ClassVar[float] = 9.0

    @property
    def name(self) -> str:
        return "delta"

    @classmethod
    def from_table(cls, table: Table, reading: Reading) -> Self:
        return cls(estimates_of_table(table))

    @cached_property
    def steps(self) -> Steps:
        return steps_of((self.estimates.high - self.estimates.low).astype(np.int64))

    @cached_property
    def delta(self) -> Floats:
        """One per step, like the rows of `items`."""
        return self.estimates.values[self.steps.owner, self.steps.level]

    @cached_property
    def delta_parameters(self) -> Ints:
        """Where each of `delta` stands in the parameter vector."""
        return self.steps.owner * self.estimates.values.shape[1] + self.steps.level

    def step_rows(self, names: Sequence[str]) -> Ints:
        """These items' places in `delta`."""
        return self._steps_of(self.estimates.locate(names))[1]

    @cached_property
    def reference(self) -> Ints:
        """The items of the form whose D is the reporting scale; none if each form's own D is reported."""
        return np.flatnonzero(self._detail("reference")[self.steps.first] == 1)

    @cached_property
    def functions(self) -> Functions | None:
        details = self.estimates.details
        if "function" not in details.columns or details["function"].has_nulls():
            return None
        return Functions(details["function"][0], *(self._detail(name) for name in "abc"))

    @property
    def items(self) -> pl.DataFrame:
        owner, errors = self.steps.owner, self.estimates.standard_errors()[0]
        details = self.estimates.details
        return (
            details.select("item", model=pl.lit("delta"))
            .with_columns(
                delta=self.delta,
                se=errors[owner, self.steps.level],
                a=self._detail("a"),
                b=self._detail("b"),
                score=(self.estimates.low[owner] + self.steps.level).astype(np.int64),
                slope=self.estimates.values[owner, 0],
                slope_se=errors[owner, 0],
            )
            .hstack(details.drop("item", "a", "b", strict=False))
            .fill_nan(None)
        )

    def with_details(self, **columns: Any) -> Self:
        estimates = self.estimates
        return replace(self, estimates=replace(estimates, details=estimates.details.with_columns(**columns)))

    def without_functions(self) -> Self:
        """The deltas and probit curves alone. Item functions belong to one D scale, and do not move with a link."""
        return replace(self, estimates=replace(self.estimates, details=self.estimates.details.select("item")))

    def probabilities(self, items: Ints, values: Floats, theta: Floats) -> Floats:
        reached = probit.reached(values[:, : self.categories], theta)
        return np.concatenate([1 - reached[:, :1], reached[:, :-1] - reached[:, 1:], reached[:, -1:]], axis=1)

    def true_scores(self, items: Ints, values: Floats, theta: Floats, scoring: Scoring) -> Floats:
        gains = scoring.points[:, 1:] - scoring.points[:, :-1]
        return scoring.points[:, :1] + np.einsum(
            "is,isn->in", gains, probit.reached(values[:, : self.categories], theta)
        )

    def rescale(self, items: Ints, values: Floats, slope: float, intercept: float) -> Floats:
        return probit.rescale(values, slope, intercept)

    def difficulty(self, items: Ints, values: Floats) -> Floats:
        return np.nanmean(values[:, 1:], axis=1)

    def scoring(self, items: Ints) -> Scoring:
        """The form's score is D. On the grid the weights are rounded so that they still add up to 1."""
        delta = self.estimates.values[items, 1 : self.categories]
        weights = np.nan_to_num(delta) if np.nansum(delta) else np.isfinite(delta) * 1.0
        weights = weights / weights.sum()
        places = np.diff(np.rint(np.cumsum(weights) * D_STEPS), prepend=0).reshape(weights.shape)
        points, steps = sums = np.zeros((2, len(items), self.categories))
        np.cumsum([weights, places], axis=2, out=sums[:, :, 1:])
        return Scoring(points, np.arange(D_STEPS + 1) / D_STEPS, steps.astype(np.int64))

    @one_blas_thread()
    def score(self, responses: Any, *, on: Ints | None = None) -> pl.DataFrame:
        """D scores with their true scores and standard errors (equations 1, 5 and 6), and person fit.

        `form_d` is equation 1 on the person's own form. Under a rational function model there is also
        `latent`, the maximum-likelihood D. `on` gives the items of another form to report on.
        """
        responses = as_responses(responses)
        functions, scale = self.functions, self.reference if on is None else on
        names = ["measure", "se", "true_score", "form_d", "person_fit"]
        names += ["latent", "latent_se"] if functions and functions.kind != "regression" else []
        table = np.full((len(names), len(responses)), np.nan)
        for sitting in self._sittings(responses):
            d = d_scores(sitting.reached, sitting.weights)
            columns = self.carrier.with_error_and_true_score(sitting, scale, d)
            columns += [d, person_fit(sitting.reached, self.delta[sitting.rows], sitting.given)]
            if functions and functions.kind != "regression":
                columns += latent_scores(sitting.reached, functions, sitting.rows, sitting.steps, sitting.given)
            for row, column in zip(table, columns, strict=True):
                row[sitting.persons] = column
        return responses.roster().hstack(
            [pl.Series(*named, nan_to_null=True) for named in zip(names, table, strict=True)]
        )

    def reliability(self, responses: Any) -> float:
        """Guttman's lambda-2 of D on the weighted items; the mean over persons if booklets differ."""
        figures, sizes = [], []
        responses = as_responses(responses).sample(FOR_RELIABILITY)
        pooled: dict[int, list[Block]] = {}
        for block in self.scored_blocks(responses, responses.small_booklets(POOLED_BELOW)):
            if block.given is not None:
                pooled.setdefault(responses.booklets.group[block.booklet], []).append(block)
                continue
            steps, rows = self._steps_of(block.items)
            weighted = covariance_matrix(steps.reached(block.scores)) * np.outer(self.delta[rows], self.delta[rows])
            figures.append(lambda2(steps.by_item(steps.by_item(weighted).T)))
            sizes.append(len(block.scores))
        # A group's blocks count together: each is a stretch of the file, which may be sorted by score.
        for blocks in pooled.values():
            items = np.unique(np.concatenate([block.items for block in blocks]))
            pieces = ((np.searchsorted(items, b.items), self._weighted(b), np.asarray(b.given)) for b in blocks)
            figures.append(mean_lambda2(pieces, len(items)))
            sizes.append(sum(len(block.scores) for block in blocks))
        return weighted_mean(figures, sizes)

    def measures(self, responses: Responses, on: Ints | None = None) -> Floats:
        """(2, persons): the columns `measure` and `form_d` of `score`, for a fraction of its work."""
        found = np.full((2, len(responses)), np.nan)
        for sitting in self._sittings(responses):
            d = d_scores(sitting.reached, sitting.weights)
            found[:, sitting.persons] = self.carrier.carry(sitting, self.reference if on is None else on, d), d
        return found

    def describe_groups(self, responses: Responses, scores: Tabular) -> pl.DataFrame:
        """Means and SDs of `measure`. The mean's error includes that of equating the group's main form."""
        if isinstance(scores, pl.DataFrame):
            n, total, squares, own = _group_sums(responses, *scores["measure", "form_d"].to_numpy().T)
        else:
            n, total, squares, own = responses.added(self._group_sums)
        with np.errstate(invalid="ignore", divide="ignore"):
            sd = np.sqrt(np.maximum(squares - total**2 / n, 0) / np.where(n > 1, n - 1, np.nan))
            figures = {"n": n.astype(np.uint32), "mean": total / n, "sd": sd, "form_d": own / n}
        listed = np.bincount(responses.booklets.group, responses.booklet_sizes, len(n)) > 0
        table = pl.DataFrame({"group": responses.groups, **figures}, nan_to_null=True).filter(listed)
        equating = np.zeros(table.height)
        for row, (name, d) in enumerate(table.select("group", "form_d").iter_rows()):
            own = responses.booklets.group == responses.groups.index(name)
            form = responses.booklets.form[np.argmax(responses.booklet_sizes * own)]
            items = self.estimates.locate(responses.form_items(form))
            if d is not None and other_form(items, self.reference):
                mapped = through_curves(self, items, self.reference, np.array([d]))
                equating[row] = (mapping_error(self, items, self.reference, mapped) or 0.0) ** 2
        return table.drop("form_d").with_columns(mean_se=(pl.col("sd") ** 2 / pl.col("n") + equating).sqrt())

    def sitting(self, block: Block) -> Sitting:
        """For a block whose items are rows of the estimates."""
        steps, rows = self._steps_of(block.items)
        given = None if block.given is None else block.given.take(steps.owner, axis=1)
        weights = step_weights(self.delta[rows], given)
        return Sitting(block.persons, block.items, steps, rows, steps.reached(block.scores), weights, given)

    @cached_property
    def carrier(self) -> Carrier:
        return Carrier(self)

    def _sittings(self, responses: Responses) -> Iterator[Sitting]:
        return map(self.sitting, self.scored_blocks(responses, responses.small_booklets(POOLED_BELOW)))

    def _weighted(self, block: Block) -> Floats:
        """(persons, items): the deltas of the steps that were reached."""
        steps, rows = self._steps_of(block.items)
        return steps.by_item(steps.reached(block.scores) * self.delta[rows])

    def _group_sums(self, responses: Responses) -> Floats:
        return _group_sums(responses, *self.measures(responses))

    def _steps_of(self, items: Ints) -> tuple[Steps, Ints]:
        steps = steps_of((self.estimates.high - self.estimates.low)[items].astype(np.int64))
        return steps, self.steps.first[items][steps.owner] + steps.level - 1

    def _detail(self, column: str) -> Floats:
        if column not in self.estimates.details.columns:
            return np.full(self.estimates.details.height, np.nan)
        return self.estimates.details[column].cast(pl.Float64).to_numpy()


def _group_sums(responses: Responses, measure: Floats, d: Floats) -> Floats:
    """(4, groups): the persons who have a measure, and the sums of it, of its square and of their own form's D."""
    count = len(responses.groups)
    group = np.where(np.isnan(measure), count, responses.booklets.group[responses.booklet])
    return np.array([np.bincount(group, weights, count)[:count] for weights in (None, measure, measure**2, d)])
