"""D, its standard error and its true score, carried from the items that persons were given to another form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from samescale.models.core.curves import Mapped, ability_at, at_abilities, curve_nodes, form_curve, through_curves
from samescale.models.delta import probit
from samescale.models.delta.functions import tabulated
from samescale.models.delta.own_forms import own_abilities
from samescale.models.delta.steps import Steps
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers
from samescale.numerics.piecewise import piece_terms

if TYPE_CHECKING:
    from samescale.models.delta.model import DeltaModel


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


@dataclass(frozen=True, eq=False)
class Carrier:
    model: DeltaModel

    def carry(self, sitting: Sitting, scale: Ints, d: Floats) -> Floats:
        """D scores on the sitting's items, as D scores on the form made of `scale`, if there is one."""
        if not _differs(sitting, scale):
            return d
        return self._tabulated(partial(self._carried, sitting, scale), d, sitting, scale)[0].clip(0, 1)

    def with_error_and_true_score(self, sitting: Sitting, scale: Ints, d: Floats) -> list[Floats]:
        """`carry`, and on the same form its standard error and true score."""
        if _differs(sitting, scale):
            return self._tabulated(partial(self._carried_over, sitting, scale), d, sitting, scale)
        return [d, *self._tabulated(partial(self._error_and_true_score, sitting), d, sitting, scale[:0])]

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
            return through_curves(self.model, sitting.items, scale, d)
        (theta, own), scoring = self._own_abilities(sitting, d), self.model.scoring(scale)
        return at_abilities(self.model, theta, d, (own, form_curve(self.model, scale, scoring, d)), [scoring.grid] * 2)

    def _own_abilities(self, sitting: Sitting, d: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        return own_abilities(curve_nodes(self.model), self._curve_terms[sitting.rows].T, sitting.weights, d)

    @cached_property
    def _curve_terms(self) -> Floats:
        def curves(theta: Floats) -> Floats:
            return probit.reached(self.model.estimates.values, theta)[
                self.model.steps.owner, self.model.steps.level - 1
            ]

        return piece_terms(curves, curve_nodes(self.model))

    def _carried_over(self, sitting: Sitting, scale: Ints, d: Floats) -> tuple[Floats, Floats, Floats]:
        """D, its standard error and its true score, on the form made of `scale`."""
        carried = self.carry(sitting, scale, d)
        error, true_score = self._error_and_true_score(sitting, d, carried if scale is self.model.reference else None)
        mapped = self._mapped(sitting, scale, true_score)
        return carried, error * mapped.slope, mapped.scores

    def _error_and_true_score(
        self, sitting: Sitting, d: Floats, on_reference: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Equations 6 and 5 on the sitting's own form. `on_reference` is D on the reference form, if it is at hand."""
        items, steps, weights = sitting.items, sitting.steps, sitting.weights
        if self.model.functions:
            on_reference = self.carry(sitting, self.model.reference, d) if on_reference is None else on_reference
            chance = self.model.functions.chance(on_reference, sitting.rows)
        else:
            theta = ability_at(self.model, items, d) if sitting.given is None else self._own_abilities(sitting, d)[0]
            chance = probit.reached(self.model.estimates.values[items], theta)[steps.owner, steps.level - 1].T
        return np.sqrt(steps.variance(chance, weights)), np.vecdot(chance, weights).clip(0, 1)


def _differs(sitting: Sitting, scale: Ints) -> bool:
    return scale.size > 0 if sitting.given is not None else other_form(sitting.items, scale)


def other_form(items: Ints, scale: Ints) -> bool:
    return scale.size > 0 and not np.array_equal(np.sort(items), np.sort(scale))
