"""The fitted delta model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from samescale.data.batches import Tabular
from samescale.data.booklets import Block
from samescale.data.reading.intake import as_responses
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.models.core.curves import (
    Mapped,
    ability_at,
    at_abilities,
    curve_nodes,
    form_curve,
    mapping_error,
    through_curves,
)
from samescale.models.core.model import FOR_RELIABILITY, Model, Scoring
from samescale.models.delta import probit
from samescale.models.delta.functions import Functions, tabulated
from samescale.models.delta.own_forms import own_abilities
from samescale.models.delta.persons import d_scores, latent_scores, person_fit, step_weights
from samescale.models.delta.steps import Steps, steps_of
from samescale.models.delta.table import estimates_of_table
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers
from samescale.numerics.piecewise import piece_terms
from samescale.numerics.reliability import covariance_matrix, lambda2, mean_lambda2, weighted_mean
from samescale.options.reading import Reading

D_STEPS = 1000
"""D is tabulated in steps of 0.001."""
POOLED_BELOW = 2000
"""Persons. Among many booklets, a smaller one is not worth curves of its own."""


@dataclass(frozen=True, eq=False)
class Sitting:
    """A block of persons, in the model's terms."""

    persons: Ints | slice
    items: Ints
    steps: Steps
    rows: Ints
    """The steps' rows in the model's table."""
    reached: Numbers
    weights: Floats
    """Of the steps in D; with `given`, by person."""
    given: Bools | None
    """Like `reached`, if the persons were given different items."""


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
            if _differs(sitting, scale):
                columns = self._tabulated(partial(self._carried_over, sitting, scale), d, sitting, scale)
            else:
                columns = [d, *self._tabulated(partial(self._error_and_true_score, sitting), d, sitting, scale[:0])]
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
        for sitting in self._sittings(responses):
            steps, delta = sitting.steps, self.delta[sitting.rows]
            if sitting.given is None:
                weighted = covariance_matrix(sitting.reached) * np.outer(delta, delta)
                figures.append(lambda2(steps.by_item(steps.by_item(weighted).T)))
            else:
                figures.append(mean_lambda2(steps.by_item(sitting.reached * delta), sitting.given[:, steps.first]))
            sizes.append(len(sitting.reached))
        return weighted_mean(figures, sizes)

    def measures(self, responses: Responses, on: Ints | None = None) -> Floats:
        """(2, persons): the columns `measure` and `form_d` of `score`, for a fraction of its work."""
        found = np.full((2, len(responses)), np.nan)
        for sitting in self._sittings(responses):
            d = d_scores(sitting.reached, sitting.weights)
            found[:, sitting.persons] = self.carry(sitting, self.reference if on is None else on, d), d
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
            if d is not None and _other_form(items, self.reference):
                mapped = through_curves(self, items, self.reference, np.array([d]))
                equating[row] = (mapping_error(self, items, self.reference, mapped) or 0.0) ** 2
        return table.drop("form_d").with_columns(mean_se=(pl.col("sd") ** 2 / pl.col("n") + equating).sqrt())

    def sitting(self, block: Block) -> Sitting:
        """For a block whose items are rows of the estimates."""
        steps, rows = self._steps_of(block.items)
        given = None if block.given is None else block.given.take(steps.owner, axis=1)
        weights = step_weights(self.delta[rows], given)
        return Sitting(block.persons, block.items, steps, rows, steps.reached(block.scores), weights, given)

    def carry(self, sitting: Sitting, scale: Ints, d: Floats) -> Floats:
        """D scores on the sitting's items, as D scores on the form made of `scale`, if there is one."""
        if not _differs(sitting, scale):
            return d
        return self._tabulated(partial(self._carried, sitting, scale), d, sitting, scale)[0].clip(0, 1)

    def _sittings(self, responses: Responses) -> Iterator[Sitting]:
        return map(self.sitting, self.scored_blocks(responses, responses.small_booklets(POOLED_BELOW)))

    @cached_property
    def _tables(self) -> dict[tuple[str, tuple[bytes, ...]], Sequence[Floats]]:
        return {}

    def _tabulated(self, function: partial[Any], d: Floats, sitting: Sitting, scale: Ints) -> list[Floats]:
        """A table depends only on the two forms, so it is kept for the next run of persons."""
        if sitting.given is not None:
            return list(function(d))
        key = function.func.__name__, tuple(form.astype(np.int64).tobytes() for form in (sitting.items, scale))

        def remembered(at: Floats) -> Sequence[Floats]:
            if at is d:
                return function(d)
            if key not in self._tables:
                self._tables[key] = function(at)
            return self._tables[key]

        return tabulated(remembered, d)

    def _carried(self, sitting: Sitting, scale: Ints, d: Floats) -> list[Floats]:
        return [self._mapped(sitting, scale, d).scores]

    def _mapped(self, sitting: Sitting, scale: Ints, d: Floats) -> Mapped:
        if sitting.given is None:
            return through_curves(self, sitting.items, scale, d)
        (theta, own), scoring = self._own_abilities(sitting, d), self.scoring(scale)
        return at_abilities(self, theta, d, (own, form_curve(self, scale, scoring, d)), [scoring.grid] * 2)

    def _own_abilities(self, sitting: Sitting, d: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        return own_abilities(curve_nodes(self), self._curve_terms[sitting.rows].T, sitting.weights, d)

    @cached_property
    def _curve_terms(self) -> Floats:
        def curves(theta: Floats) -> Floats:
            return probit.reached(self.estimates.values, theta)[self.steps.owner, self.steps.level - 1]

        return piece_terms(curves, curve_nodes(self))

    def _carried_over(self, sitting: Sitting, scale: Ints, d: Floats) -> tuple[Floats, Floats, Floats]:
        """D, its standard error and its true score, on the form made of `scale`."""
        carried = self.carry(sitting, scale, d)
        error, true_score = self._error_and_true_score(sitting, d, carried if scale is self.reference else None)
        mapped = self._mapped(sitting, scale, true_score)
        return carried, error * mapped.slope, mapped.scores

    def _error_and_true_score(
        self, sitting: Sitting, d: Floats, on_reference: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Equations 6 and 5 on the sitting's own form. `on_reference` is D on the reference form, if it is at hand."""
        items, steps, weights = sitting.items, sitting.steps, sitting.weights
        if self.functions:
            on_reference = self.carry(sitting, self.reference, d) if on_reference is None else on_reference
            chance = self.functions.chance(on_reference, sitting.rows)
        else:
            theta = ability_at(self, items, d) if sitting.given is None else self._own_abilities(sitting, d)[0]
            chance = probit.reached(self.estimates.values[items], theta)[steps.owner, steps.level - 1].T
        return np.sqrt(steps.variance(chance, weights)), np.vecdot(chance, weights).clip(0, 1)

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


def _differs(sitting: Sitting, scale: Ints) -> bool:
    return scale.size > 0 if sitting.given is not None else _other_form(sitting.items, scale)


def _other_form(items: Ints, scale: Ints) -> bool:
    return scale.size > 0 and not np.array_equal(np.sort(items), np.sort(scale))
