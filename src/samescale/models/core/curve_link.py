"""Links that bring the anchors' characteristic curves together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from samescale.errors import EstimationError, listing
from samescale.models.core.linking import Link
from samescale.models.core.model import Model, Scoring
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.newton import minimise
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.quadrature import normal_grid

Constants = tuple[float, float]
NEAR, DEGREE = 0.05, 4
"""Within this share of the scale, a polynomial of this degree gives the constants to about 1e-7."""
GRID = normal_grid(161, 4.0)


@dataclass(frozen=True, eq=False)
class CurveLoss:
    """Haebara (1980) compares every category of every anchor; Stocking and Lord (1983) their total."""

    base: Model
    new: Model
    anchors: Sequence[str]
    method: Literal["haebara", "stocking-lord"]
    symmetric: bool = False
    """Whether the curves are compared on the new scale too, and not only on the base scale."""
    grid: tuple[Floats, Floats] = GRID
    spans: tuple[Constants, Constants] = ((1.0, 0.0), (1.0, 0.0))
    """The slope and intercept that lay the grid on the base scale, and on the new."""
    wrong_answers: bool = True
    """Whether Haebara's loss counts both answers to a binary item, as it counts all categories of any other."""
    held: Link | None = None
    """If given, its slope is kept and only the intercept is found."""
    start: Constants = (1.0, 0.0)

    def link(self) -> Link:
        constants = self.constants()
        jacobian = self._gaps_and_jacobian(constants)[1]
        moving = jacobian.reshape(2, -1)
        response = -np.linalg.pinv(self._free[:, None] * moving).T
        gradients = []
        for side, (model, items, _) in enumerate(self._sides):
            gradient = np.zeros((2, model.estimates.size))
            by_slots = self._pull(side, self._nodes(side, constants), response.reshape(jacobian.shape))
            gradient[:, model.estimates.item_parameters(items)] = -by_slots if side else by_slots
            if self.held:
                of_slope = (self.held.base_gradient, self.held.new_gradient)[side][0]
                gradient += np.outer([1.0, response[1] @ moving[0]], of_slope)
            gradients.append(gradient)
        return Link(float(constants[0]), float(constants[1]), *gradients)

    def constants(self) -> Floats:
        slope, intercept = self.held.slope if self.held else self.start[0], self.start[1]
        reach = 30 * self.spans[0][0]
        low, high = np.array([slope / 20, intercept - reach]), np.array([slope * 20, intercept + reach])

        def objective(points: Floats) -> tuple[Floats, Floats, Floats]:
            gaps, jacobian = self._gaps_and_jacobian(points[0])
            gaps, moving = gaps.ravel(), self._free[:, None] * jacobian.reshape(2, -1)
            return np.array([gaps @ gaps / 2]), (moving @ gaps)[None], (moving @ moving.T)[None]

        found = minimise(objective, np.array([[slope, intercept]]), low=low, high=high, tolerance=reach * 1e-8)
        if not found.converged[0] or ((found.point[0] <= low) | (found.point[0] >= high)).any():
            raise EstimationError(
                f"The anchors ({listing(self.anchors)}) do not fix the scale: no link brings their curves together. "
                "Check that they are the same items on both forms and are keyed rightly, or add anchors."
            )
        return found.point[0]

    def without_each(self, constants: Floats) -> Floats:
        """(anchors, 2): the constants without that anchor; NaN if they are not near these, which are those with all.

        Nearby, the gaps are a polynomial in the two constants, so each loss is a quadratic form in its terms.
        """
        reach = NEAR * np.array([constants[0], self.spans[0][0]])
        gaps = np.empty((len(self.anchors), len(_POINTS), self._still[0].size))
        for at, point in enumerate(constants + reach * _POINTS):
            on_base = self._curves(0, self._nodes(0, point)) if self.symmetric else self._still
            gaps[:, at] = ((on_base - self._curves(1, self._nodes(1, point))) * self._roots).reshape(len(gaps), -1)
        if self.method == "stocking-lord":
            np.subtract(gaps.sum(axis=0), gaps, out=gaps)
        forms = _TO_TERMS @ (gaps @ gaps.swapaxes(1, 2)) @ _TO_TERMS.T
        forms = forms.sum(axis=0) - forms if self.method == "haebara" else forms

        def objective(points: Floats) -> tuple[Floats, Floats, Floats]:
            basis = _monomials(points) * np.append(1.0, self._free)[:, None]
            products = basis @ forms @ basis.swapaxes(1, 2)
            return products[:, 0, 0] / 2, products[:, 0, 1:], products[:, 1:, 1:]

        found = minimise(objective, np.zeros((len(forms), 2)), low=-1.0, high=1.0, tolerance=1e-6, most=20)
        near = found.converged & (np.abs(found.point).max(axis=1) < 1)
        return np.where(near[:, None], constants + reach * found.point, np.nan)

    @cached_property
    def _sides(self) -> list[tuple[Model, Ints, Scoring]]:
        located = [(model, model.estimates.locate(self.anchors)) for model in (self.base, self.new)]
        return [(model, items, Model.scoring(model, items)) for model, items in located]

    @cached_property
    def _free(self) -> Floats:
        return np.array([self.held is None, 1.0])

    @cached_property
    def _laid(self) -> list[Floats]:
        """The grid on the base scale, and on the new."""
        return [stretch * self.grid[0] + shift for stretch, shift in self.spans]

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(np.concatenate([self.grid[1]] * (1 + self.symmetric)))

    @cached_property
    def _still(self) -> Floats:
        """The base curves at the start. Unless the loss is symmetric, the constants do not move them."""
        return self._curves(0, self._nodes(0, np.array(self.start)))

    def _nodes(self, side: int, constants: Floats) -> Floats:
        """The abilities on this side's own scale at which the curves are compared."""
        (slope, intercept), (on_base, on_new) = constants, self._laid
        first = (on_base - intercept) / slope if side else on_base
        return np.append(first, on_new if side else slope * on_new + intercept) if self.symmetric else first

    def _curves(self, side: int, nodes: Floats, values: Floats | None = None) -> Floats:
        """(anchors, categories or 1, nodes)."""
        model, items, scoring = self._sides[side]
        values = model.estimates.values[items] if values is None else values
        if self.method == "stocking-lord":
            return model.true_scores(items, values, nodes, scoring)[:, None]
        chances = model.probabilities(items, values, nodes)[:, : min(self.base.categories, self.new.categories)]
        if not self.wrong_answers:
            chances[scoring.steps[:, -1] == 1, 0] = 0.0
        return chances

    def _gaps_and_jacobian(self, constants: Floats) -> tuple[Floats, Floats]:
        """The weighted gaps as (anchors or 1, categories or 1, nodes), and their derivatives by the two constants."""
        nodes, half = self._nodes(1, constants), len(self._laid[0])
        new, rise = self._with_rise(1, nodes)
        pace = self._roots * np.array([nodes, np.ones(len(nodes))]) / constants[0]
        if not self.symmetric:
            return (self._total(self._still) - new) * self._roots, rise * pace[:, None, None]
        # On the new scale's half of the nodes it is the base curves that move.
        base, base_rise = self._with_rise(0, self._nodes(0, constants))
        rise[..., half:] = base_rise[..., half:] * constants[0]
        return (base - new) * self._roots, rise * pace[:, None, None]

    def _with_rise(self, side: int, nodes: Floats) -> tuple[Floats, Floats]:
        """What is compared, and its derivative by ability, both from a hair to either side."""
        step = 1e-5 * self.spans[side][0]
        before, after = (self._total(self._curves(side, nodes + move)) for move in (-step, step))
        return (before + after) / 2, (after - before) / (2 * step)

    def _pull(self, side: int, nodes: Floats, response: Floats) -> Floats:
        """(2, anchors, slots): how the side's values move the constants, given their `response` to each gap."""
        model, items, _ = self._sides[side]
        weights = (response * self._roots).reshape(*response.shape[:2], -1).transpose(1, 2, 0)

        def pulled(values: Floats) -> Floats:
            return (self._curves(side, nodes, values).reshape(len(items), 1, -1) @ weights)[:, 0]

        return slot_derivatives(pulled, model.estimates.values[items]).transpose(2, 0, 1)

    def _total(self, by_anchor: Floats) -> Floats:
        return by_anchor if self.method == "haebara" else by_anchor.sum(axis=0, keepdims=True)


def _monomials(points: Floats) -> Floats:
    """(points, 3, terms): the products of the two coordinates' powers, and their derivatives by each coordinate."""
    orders = np.arange(DEGREE + 1)
    powers = points.T[:, :, None] ** orders
    (u, v), (du, dv) = powers, orders * powers[:, :, orders - 1]
    return np.einsum("kpi,kpj->pkij", np.stack([u, du, u]), np.stack([v, v, dv])).reshape(len(points), 3, -1)


_POINTS = np.array(list(product(chebpts1(DEGREE + 1), repeat=2)))
_TO_TERMS = np.linalg.inv(_monomials(_POINTS)[:, 0])
