"""Item parameters and populations on one scale, with their joint covariance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from samescale.data.matching import positions
from samescale.data.responses import Responses
from samescale.errors import InputError, listing
from samescale.numerics.arrays import Floats, Ints

NARROWEST = 0.1
"""The SD that stands in for a population without spread."""


@dataclass(frozen=True)
class Population:
    """A group's ability distribution. `sd` is NaN if the data show no spread."""

    name: str
    n: int
    mean: float
    sd: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Everything that defines a fitted model, in one layout for all families.

    The parameter vector is `values` row by row, then each group's mean and SD. A slot that an item does not
    use holds NaN; it has variance 0, as has anything that was fixed.
    """

    names: tuple[str, ...]
    low: Floats
    high: Floats
    """Each item's lowest and highest possible score."""
    values: Floats
    """(items, slots). The family says what each slot means."""
    details: pl.DataFrame
    """What else the family keeps about its items: a column `item`, and one or more rows for each, in order."""
    groups: tuple[Population, ...] = ()
    covariance: Floats | None = None
    """Of the parameter vector. One-dimensional if only the variances are known; None if nothing is."""

    @property
    def size(self) -> int:
        return self.values.size + 2 * len(self.groups)

    @cached_property
    def widest(self) -> float:
        """The greatest range of any item's scores."""
        return float((self.high - self.low).max())

    @property
    def only_variances(self) -> bool:
        return self.covariance is not None and self.covariance.ndim == 1

    @property
    def group_shares(self) -> dict[int, float]:
        """Each group's weight in the population of all of them together."""
        return {k: float(group.n) for k, group in enumerate(self.groups)}

    def locate(self, names: Sequence[str], source: str = "The form") -> Ints:
        """The rows of these items."""
        found = positions(names, self.names)
        if unknown := [names[at] for at in (found < 0).nonzero()[0].tolist()]:
            raise InputError(
                f"{source} has items without parameters: {listing(unknown)}. The parameters are for "
                f"{listing(self.names)}. Name the items alike, leave these out with --ignore, or, if they are new, "
                "estimate them with calibrate --fixed."
            )
        return found

    def rows_for(self, responses: Responses) -> Ints:
        """The row of each item in the responses. Only an item that is never scored may lack one, and gets -1."""
        scored = np.flatnonzero(responses.scored.any(axis=0))
        self.locate([responses.items[item] for item in scored], responses.name)
        return positions(responses.items, self.names)

    def item_parameters(self, items: Ints) -> Ints:
        """Where these items' slots stand in the parameter vector, as (items, slots)."""
        return items[:, None] * self.values.shape[1] + np.arange(self.values.shape[1])

    def group_parameters(self, group: int) -> Ints:
        return self.values.size + 2 * group + np.arange(2)

    def covariance_of(self, parameters: Ints) -> Floats:
        """A block of the covariance; zeros if none is known."""
        if self.covariance is None:
            return np.zeros((len(parameters), len(parameters)))
        if self.covariance.ndim == 1:
            return np.diag(self.covariance[parameters])
        return self.covariance.take(parameters, axis=0).take(parameters, axis=1)

    def standard_errors(self) -> tuple[Floats, Floats]:
        """Of `values`, and of the groups' means and SDs as (groups, 2). NaN where unknown or unused."""
        errors = np.full(self.size, np.nan)
        if self.covariance is not None:
            errors = np.sqrt(np.abs(self.covariance if self.covariance.ndim == 1 else np.diag(self.covariance)))
        of_items = errors[: self.values.size].reshape(self.values.shape)
        return np.where(np.isfinite(self.values), of_items, np.nan), errors[self.values.size :].reshape(-1, 2)

    def take(self, items: Ints) -> Estimates:
        """These items alone, in this order, with all the groups."""
        names = tuple(self.names[item] for item in items)
        kept = np.concatenate([self.item_parameters(items).ravel(), np.arange(self.values.size, self.size)])
        order = pl.DataFrame({"item": names}, schema={"item": pl.String})
        return replace(
            self,
            names=names,
            low=self.low[items],
            high=self.high[items],
            values=self.values[items],
            details=order.join(self.details, on="item", maintain_order="left_right"),
            covariance=self._keeping(kept),
        )

    def rename(self, names: Mapping[str, str]) -> Estimates:
        if not (names := {old: new for old, new in names.items() if old != new}):
            return self
        details = self.details.with_columns(pl.col("item").replace(names))
        return replace(self, names=tuple(names.get(name, name) for name in self.names), details=details)

    def with_group_order(self, names: Sequence[str]) -> Estimates:
        order = positions(names, [group.name for group in self.groups])
        order = order[order >= 0]
        kept = np.concatenate([np.arange(self.values.size), *map(self.group_parameters, order)])
        return replace(self, groups=tuple(self.groups[group] for group in order), covariance=self._keeping(kept))

    def _keeping(self, parameters: Ints) -> Floats | None:
        if self.covariance is None:
            return None
        return self.covariance[parameters] if self.covariance.ndim == 1 else self.covariance_of(parameters)

    def widen(self, slots: int) -> Estimates:
        """With unused slots added on the right, so that two sets of estimates can be stacked."""
        if slots == self.values.shape[1]:
            return self
        values = np.pad(self.values, ((0, 0), (0, slots - self.values.shape[1])), constant_values=np.nan)
        wider = replace(self, values=values)
        if self.covariance is None:
            return wider
        places = wider.item_parameters(np.arange(len(values)))[:, : self.values.shape[1]].ravel()
        places = np.concatenate([places, np.arange(values.size, wider.size)])
        covariance = np.zeros((wider.size,) * self.covariance.ndim)
        covariance[np.ix_(*[places] * self.covariance.ndim)] = self.covariance
        return replace(wider, covariance=covariance)
