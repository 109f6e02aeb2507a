"""Links that match the means and spreads of the anchors' parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from samescale.errors import DesignError, listing
from samescale.models.core.linking import Link
from samescale.models.core.model import Model
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.percentiles import median
from samescale.numerics.propagation import slot_derivatives


def slopes(model: Model, items: Ints) -> tuple[Floats, Bools]:
    """The items' discriminations, and which of their slots holds it: the first that shrinks as the scale is stretched.

    In a family without such a slot they are all 1.
    """
    values = model.estimates.values[items]
    shrinks = (np.abs(2 * model.rescale(items, values, 2.0, 1.0) - values) <= 1e-5 * np.abs(values)).all(axis=0)
    slot = shrinks & (shrinks.cumsum() == 1)
    return values[:, slot.argmax()] if slot.any() else np.ones(len(items)), slot


def place(model: Model, items: Ints) -> tuple[float, float]:
    """The length of a logit and the middle of these items, on the model's scale."""
    located = model.difficulty(items, model.estimates.values[items])
    middle = median(known) if len(known := located[np.isfinite(located)]) else 0.0
    return 1 / max(median(np.abs(slopes(model, items)[0])), 1e-12), middle


def standing(model: Model, usual: tuple[float, float]) -> tuple[float, float]:
    """The `usual` unit and centre, unless the items show that the scale is another, such as 500 +/- 100."""
    unit, centre = place(model, np.arange(len(model.estimates.names)))
    return usual if abs(centre - usual[1]) < 4 * usual[0] and 0.05 < unit / usual[0] < 6 else (unit, centre)


@dataclass(frozen=True, eq=False)
class Moments:
    """The slope is the ratio of the mean discriminations, or of the difficulties' SDs. Every step counts as one."""

    base: Model
    new: Model
    anchors: Sequence[str]
    method: Literal["mean-mean", "mean-sigma"]

    def constants(self) -> Floats:
        constants = self._matched(*(terms.sum(axis=0) for terms in self._terms))
        if np.isnan(constants[0]):
            by_spread = self.method == "mean-sigma"
            lack = "two or more of different difficulty" if by_spread else "slopes that are positive on average"
            raise DesignError(
                f"The anchors ({listing(self.anchors)}) do not fix the scale: {self.method} needs {lack}. "
                "Check their keys, add anchors, or choose another --method."
            )
        return constants

    def without_each(self, constants: Floats) -> Floats:
        """(anchors, 2): the constants without that anchor; NaN if the others do not fix the scale."""
        return self._matched(*((terms.sum(axis=0) - terms).T for terms in self._terms)).T

    def link(self) -> Link:
        slope, intercept = self.constants().tolist()
        (length, middle), by_base, by_new = self._moments(self._terms[1].sum(axis=0)), *map(self._gradient, (0, 1))
        of_base, of_new = by_base[0] / length, -slope * by_new[0] / length
        return Link(
            slope,
            intercept,
            np.array([of_base, by_base[1] - middle * of_base]),
            np.array([of_new, -slope * by_new[1] - middle * of_new]),
        )

    @cached_property
    def _sides(self) -> list[tuple[Model, Ints]]:
        return [(model, model.estimates.locate(self.anchors)) for model in (self.base, self.new)]

    @cached_property
    def _steps(self) -> Bools:
        """(anchors, slots): the steps that both tables have."""
        width = min(model.estimates.values.shape[1] for model, _ in self._sides)
        return np.logical_and(*(_locations(*side)[:, :width] for side in self._sides))

    @cached_property
    def _terms(self) -> list[Floats]:
        """For each side, what each anchor adds to the four sums that `_moments` takes."""
        found, counts = [], self._steps.sum(axis=1)
        for model, items in self._sides:
            if self.method == "mean-sigma":
                deviations = self._deviations(model, items)
                spread = deviations.sum(axis=1), np.square(deviations).sum(axis=1)
            else:
                spread = np.ones(len(items)), slopes(model, items)[0]
            found.append(np.array([counts, counts * model.difficulty(items, model.estimates.values[items]), *spread]).T)
        return found

    def _deviations(self, model: Model, items: Ints) -> Floats:
        values = model.estimates.values[items, : self._steps.shape[1]]
        return np.where(self._steps, values - values[self._steps].mean(), 0.0)

    def _moments(self, sums: Floats) -> tuple[Floats, Floats]:
        """A length, which is NaN unless it is positive, and a place on the model's scale."""
        steps, places, first, second = sums
        if self.method == "mean-sigma":
            scatter = second - first**2 / steps
            return np.sqrt(np.where(scatter > 1e-9 * second, scatter / steps, np.nan)), places / steps
        return first / np.where(second > 0, second, np.nan), places / steps

    def _matched(self, base_sums: Floats, new_sums: Floats) -> Floats:
        (base_length, base_middle), (length, middle) = self._moments(base_sums), self._moments(new_sums)
        return np.array([base_length / length, base_middle - base_length / length * middle])

    def _gradient(self, side: int) -> Floats:
        """Of the side's length and place, by its parameter vector."""
        (model, items), counts = self._sides[side], self._steps.sum(axis=1)
        length, places = self._moments(self._terms[side].sum(axis=0))[0], model.estimates.item_parameters(items)
        gradient = np.zeros((2, model.estimates.size))
        if self.method == "mean-sigma":
            gradient[0, places[:, : self._steps.shape[1]]] = self._deviations(model, items) / (length * counts.sum())
        else:
            gradient[0, places] = -(length**2) * slopes(model, items)[1] / len(items)
        by_slots = slot_derivatives(lambda moved: model.difficulty(items, moved), model.estimates.values[items])
        gradient[1, places] = counts[:, None] / counts.sum() * by_slots
        return gradient


def _locations(model: Model, items: Ints) -> Bools:
    """The slots that move along with the scale."""
    values = model.estimates.values[items]
    return np.abs(model.rescale(items, values, 1.0, 1.0) - values - 1) < 1e-6
