"""A set of IRT items, fitted here or read from another program's table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from samescale.data.table import Table
from samescale.errors import InputError
from samescale.models.core.latent import LatentModel
from samescale.models.core.model import Model, Scoring
from samescale.models.irt import curves
from samescale.models.irt.curves import STEPS, A, C
from samescale.models.irt.table import estimates_of_table
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.options.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class IrtModel(LatentModel):
    """The slots are a, c, b1, b2, .. with D = 1; only a 3PL item uses c.

    The details hold each item's `model`, and the `D` with which its slope is written in `items`.
    """

    @cached_property
    def name(self) -> str:
        models = set(self.estimates.details["model"].to_list())
        return "1pl" if models == {"1pl"} else next((name for name in ("3pl", "graded") if name in models), "2pl")

    @classmethod
    def from_table(cls, table: Table, reading: Reading) -> Self:
        return cls(estimates_of_table(table, reading.logistic_constant))

    @classmethod
    def of(cls, model: Model) -> Self:
        """The same items as IRT items, which Rasch items are too."""
        if isinstance(model, cls):
            return model
        if model.name != "rasch":
            raise InputError(f"Items of the {model.name} model are not IRT items. Use one model for both.")
        steps = model.items.select("item", b="beta", se="se", step=pl.int_range(1, pl.len() + 1).over("item"))
        wide = steps.pivot("step", index="item", values=["b", "se"]).rename(
            lambda name: name.replace("b_", "b") if "se_" not in name else f"b{name[3:]}_se"
        )
        table = wide.with_columns(model=pl.lit("1pl"), D=1.0, a=1.0, min_score=model.estimates.low)
        return cls(estimates_of_table(Table(table, "the Rasch items"), None))

    @cached_property
    def graded(self) -> Bools:
        return np.array([name == "graded" for name in self.estimates.details["model"].to_list()], bool) & (
            self.tops > 1
        )

    @cached_property
    def tops(self) -> Ints:
        return (self.estimates.high - self.estimates.low).astype(np.int64)

    @property
    def items(self) -> pl.DataFrame:
        estimates, details, binary = self.estimates, self.estimates.details, self.tops == 1
        values, errors = estimates.values, estimates.standard_errors()[0]
        values = np.column_stack([values[:, A], np.where(binary, np.nan_to_num(values[:, C]), np.nan), values[:, 2:]])
        columns = {}
        for suffix, matrix in (("", values), ("_se", np.where(errors > 0, errors, np.nan))):
            columns[f"a{suffix}"] = matrix[:, A] / details["D"].to_numpy()
            columns[f"b{suffix}"], columns[f"c{suffix}"] = np.where(binary, matrix[:, 2], np.nan), matrix[:, C]
            for step in range(1, self.categories * (not binary.all())):
                columns[f"b{step}{suffix}"] = np.where(binary, np.nan, matrix[:, 1 + step])
        if estimates.low.any():
            columns["min_score"] = estimates.low
        kept = {column.name: column.to_numpy() if column.dtype == pl.Float64 else column for column in details}
        return pl.DataFrame({name: kept[name] for name in ("item", "model", "D")} | columns | kept, nan_to_null=True)

    def written_with(self, constant: float) -> Self:
        """The same items, with their slopes written for this D."""
        if (self.estimates.details["D"].to_numpy() == constant).all():
            return self
        details = self.estimates.details.with_columns(D=pl.lit(constant, pl.Float64))
        return replace(self, estimates=replace(self.estimates, details=details))

    def probabilities(self, items: Ints, values: Floats, theta: Floats) -> Floats:
        tops, graded = self.tops[items], self.graded[items]
        rows = curves.as_intercepts(values, graded)
        rows[np.isnan(rows)] = 0.0
        chances = np.zeros((len(items), self.categories, len(theta)))
        for top, is_graded in (kinds := set(zip(tops.tolist(), graded.tolist(), strict=True))):
            own = (tops == top) & (graded == is_graded) if len(kinds) > 1 else slice(None)
            guessing = top == 1 and rows[own, C].any()
            kind: curves.Kind = "guessing" if guessing else "graded" if is_graded else "partial"
            chances[own, : top + 1] = curves.probabilities(kind, rows[own, : 2 + top], theta).transpose(1, 0, 2)
        return chances

    def true_scores(self, items: Ints, values: Floats, theta: Floats, scoring: Scoring) -> Floats:
        """Unless there is partial credit, each step adds a logistic curve, which is far quicker than the categories."""
        if self.categories != 2 and ((self.tops[items] > 1) & ~self.graded[items]).any():
            return super().true_scores(items, values, theta, scoring)
        values, points = np.where(np.isnan(values), 0.0, values), scoring.points
        a, floor, line = values[:, :C], values[:, C, None], np.array([np.ones(len(theta)), theta])
        scores = points[:, :1] + (points[:, -1:] - points[:, :1]) * floor
        for step in range(1, self.categories):
            against = np.concatenate([a * values[:, 1 + step, None], -a], axis=1) @ line
            np.exp(np.minimum(against, 700.0, out=against), out=against)
            against += 1
            np.divide((points[:, step, None] - points[:, step - 1, None]) * (1 - floor), against, out=against)
            scores = np.add(against, scores, out=against)
        return scores

    def rescale(self, items: Ints, values: Floats, slope: float, intercept: float) -> Floats:
        return np.concatenate([values[:, :C] / slope, values[:, C, None], slope * values[:, STEPS] + intercept], 1)

    def difficulty(self, items: Ints, values: Floats) -> Floats:
        used = ~np.isnan(values[:, STEPS])
        return values[:, STEPS].sum(axis=1, where=used) / used.sum(axis=1)
