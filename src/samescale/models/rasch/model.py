"""A fitted Rasch model. Slot k of an item's values is the difficulty of the step to category k + 1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from samescale.data.booklets import Block
from samescale.data.packed import row_totals
from samescale.data.reading.intake import as_responses
from samescale.data.table import Table
from samescale.models.core import abilities
from samescale.models.core.latent import Evidence, LatentModel, runs_of
from samescale.models.rasch import item_fit
from samescale.models.rasch.steps import category_curves, weights_of
from samescale.models.rasch.table import read_items, write_items
from samescale.models.rasch.tallies import ends
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.symmetric import IMPOSSIBLE
from samescale.options.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class RaschModel(LatentModel):
    """`details` has each item's `lowest` possible category, from which its first step starts."""

    @property
    def name(self) -> str:
        return "rasch"

    @cached_property
    def items(self) -> pl.DataFrame:
        return write_items(self.estimates)

    @classmethod
    def from_table(cls, table: Table, reading: Reading) -> Self:
        return cls(read_items(table, reading))

    @property
    def categories(self) -> int:
        return int(self.estimates.values.shape[1]) + 1

    @cached_property
    def lowest(self) -> Ints:
        return self.estimates.details["lowest"].to_numpy()

    @cached_property
    def weights(self) -> Floats:
        """The categories' log weights, as in `steps`."""
        return weights_of(self.estimates.values, self.lowest)

    def probabilities(self, items: Ints, values: Floats, theta: Floats) -> Floats:
        return category_curves(weights_of(values, self.lowest[items]), theta)[0]

    def rescale(self, items: Ints, values: Floats, slope: float, intercept: float) -> Floats:
        """The model has no slope of its own, so the curves stay the same only if `slope` is 1."""
        return slope * values + intercept

    def difficulty(self, items: Ints, values: Floats) -> Floats:
        """The ability at which the lowest and the highest score are equally likely; NaN without a step."""
        weights = weights_of(values, self.lowest[items])
        low, high = ends(weights > IMPOSSIBLE)
        return -weights[np.arange(len(items)), high] / np.where(high > low, high - low, np.nan)

    def evidence(self, block: Block, nodes: slice) -> Iterator[Evidence]:
        """The total is sufficient, so one booklet has a row for each total that occurs."""
        items, totals = block.items, row_totals(block.scores)
        if block.given is not None:
            for span in runs_of(block):
                logs = self._likelihood(items, totals[span], block.given[span])[:, nodes]
                yield Evidence(span, np.arange(len(logs)), logs)
            return
        occurs = np.bincount(totals) > 0
        log_likelihood = self._likelihood(items, np.flatnonzero(occurs))[:, nodes]
        yield Evidence(slice(None), (np.cumsum(occurs) - 1)[totals], log_likelihood)

    def score_table(self, items: Sequence[str] | None = None, prior: tuple[float, float] | None = None) -> pl.DataFrame:
        """The `ml`, `wle` and `eap` ability, each with its `_se`, at every total on these items; by default on all.

        `prior` is a mean and an SD; by default those of the model's groups together.
        """
        rows, theta = self.form(items), self.grid.theta
        scores = self.scoring(rows).grid
        logs, table = self._likelihood(rows, np.arange(len(scores))), {}
        for name in ("ml", "wle"):
            table[name], table[f"{name}_se"] = self.most_likely(rows, logs, name)
        posterior = abilities.posterior(logs, self.log_prior("", prior))
        table["eap"], table["eap_se"] = abilities.posterior_moments(theta, posterior)
        return pl.DataFrame({"score": scores.astype(np.int64), **table}).fill_nan(None)

    def fit_by_score(self, responses: Any) -> pl.DataFrame:
        """Each item's `observed` and `expected` mean score among the `n` persons with each total on each form."""
        responses = as_responses(responses)
        return item_fit.by_score(self, self.weights, responses)

    def item_fit(self, responses: Any) -> pl.DataFrame:
        """Each item's `infit` and `outfit`, given the totals: 1 is as the model expects, more is noisier."""
        return item_fit.summary(self, self.weights, as_responses(responses))[0]

    @cached_property
    def _denominators(self) -> Floats:
        return category_curves(self.weights, self.grid.theta)[1]

    @cached_property
    def _ends(self) -> Floats:
        return np.column_stack(ends(self.weights > IMPOSSIBLE)) * 1.0

    def _likelihood(self, items: Ints, totals: Ints, given: Bools | None = None) -> Floats:
        """A total that needs a score which nobody had in the calibration counts as the nearest possible one."""
        low, high = abilities.over_items(self._ends[items], given).T
        logs: Floats = np.clip(totals, low, high)[:, None] * self.grid.theta
        logs -= abilities.over_items(self._denominators[items], given)
        return logs
