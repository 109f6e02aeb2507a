"""Each group's normal ability distribution, by the marginal likelihood of its totals given the item parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from samescale.models.core.estimates import NARROWEST
from samescale.models.rasch.steps import category_curves, steps_of
from samescale.models.rasch.tallies import Tallies, ends, given_on, on_booklets
from samescale.numerics.arrays import Bools, Floats, Ints, chunks
from samescale.numerics.newton import minimise
from samescale.numerics.threads import Found, threaded_if

WIDEST = 8.0
KEPT = 256
"""Chunks of the likelihood, of 1 MiB each, that are held. Any others are worked out again on each pass."""


@dataclass(frozen=True, eq=False)
class Populations:
    moments: Floats
    """(groups, 2): mean and SD. NaN for an SD if there is no spread, and for both if every total is extreme."""
    covariance: Floats
    """(groups, 2, 2), were the item parameters known."""
    by_weights: Floats
    """(groups, 2, items, categories - 1): how the moments move with the log weights of the categories above 0."""


class _Totals:
    """The likelihood on a grid of abilities, for each cell: a total that occurs on a booklet. Sorted by group."""

    def __init__(self, tallies: Tallies, group: Ints, groups: int, weights: Floats, possible: Bools) -> None:
        self.items, self.count = tallies.items, len(weights)
        cells = tallies.cells[np.argsort(group[tallies.cells.booklet], kind="stable")]
        self.booklet, self.persons, self.group = cells.booklet, cells.persons, group[cells.booklet]
        self.by_group = _summing(self.group, self.persons, groups)
        beta = steps_of(weights, possible)
        per_item = *ends(possible), np.nansum(beta, axis=1), np.isfinite(beta).sum(axis=1)
        low, high, difficulty, steps = (on_booklets(self.items, own)[self.booklet] for own in per_item)
        self.total = total = np.clip(cells.total, low, high)
        self.placed = self.by_group @ ((total > low) & (total < high)) > 0
        self.rough = difficulty / np.maximum(steps, 1) + 1.15 * np.log((total - low + 0.5) / (high - total + 0.5))
        self.theta = self._grid(weights)
        self.curves, self.denominators = category_curves(weights, self.theta)
        self.spans = chunks(np.broadcast_to(0, (len(total), len(self.theta))))
        self.kept: list[Floats] = []
        self.kept = list(islice(self._each(lambda _, likelihood: likelihood), KEPT))

    def _booklets(self, span: slice) -> tuple[Ints, Ints, Floats]:
        """The first of these cells on each booklet, each cell's booklet among those, and their items as 1 or 0."""
        new = np.diff(self.booklet[span], prepend=-1) != 0
        first = span.start + np.flatnonzero(new)
        return first, np.cumsum(new) - 1, given_on(self.items[self.booklet[first]], self.count).astype(float)

    def _likelihood(self, span: slice) -> Floats:
        _, own, has = self._booklets(span)
        logs: Floats = self.total[span, None] * self.theta
        logs -= (has @ self.denominators)[own]
        logs -= logs.max(axis=1, keepdims=True)
        return np.exp(np.maximum(logs, -200, out=logs), out=logs)

    def _each(self, function: Callable[[slice, Floats], Found]) -> Iterator[Found]:
        """The function of each chunk of cells and their likelihood."""

        def one(k: int) -> Found:
            return function(self.spans[k], self.kept[k] if k < len(self.kept) else self._likelihood(self.spans[k]))

        return threaded_if(len(self.spans) > 32, one, range(len(self.spans)))

    def start(self) -> Floats:
        n, first, second = (self.by_group @ self.rough[:, None] ** np.arange(3)).T
        n = np.maximum(n, 1)
        return np.column_stack([first / n, np.log(np.maximum(0.8 * (second / n - (first / n) ** 2), 0.1)) / 2])

    def _grid(self, weights: Floats) -> Floats:
        mean, log_sd = self.start().T
        reach = np.maximum(7 * np.exp(log_sd), 4)
        low, high = min((mean - reach).min(), self.rough.min() - 3), max((mean + reach).max(), self.rough.max() + 3)
        curves, scores = category_curves(weights, np.linspace(low, high, 31))[0], np.arange(weights.shape[1])
        variances = scores**2 @ curves - (scores @ curves) ** 2
        spans = chunks(np.broadcast_to(0, (len(self.items), self.count)))
        information = max((given_on(self.items[span], self.count) @ variances).max() for span in spans)
        return np.arange(low, high, 1 / np.sqrt(information + NARROWEST**-2))

    def priors(self, point: Floats) -> tuple[Floats, Floats]:
        """Each group's density at the nodes, and the nodes in its standard units."""
        z = (self.theta - point[:, :1]) * np.exp(-point[:, 1:])
        return np.exp(np.maximum(-(z**2) / 2, -400) - point[:, 1:]), z

    def moments(self, point: Floats) -> tuple[Floats, Floats]:
        """Each cell's marginal likelihood, and the first four moments of its posterior in standard units."""
        priors, powers = self.priors(point)[0], np.vander(self.theta, 5, increasing=True)
        raw = np.concatenate(list(self._each(lambda span, likelihood: likelihood * priors[self.group[span]] @ powers)))
        _, a, b, c, d = raw.T / raw[:, 0]
        m, scale = point[self.group, 0], np.exp(-point[self.group, 1])
        second, third = b - m * (2 * a - m), c - m * (3 * b - m * (3 * a - m))
        fourth = d - m * (4 * c - m * (6 * b - m * (4 * a - m)))
        return raw[:, 0], np.array([(a - m) * scale, second * scale**2, third * scale**3, fourth * scale**4])

    def objective(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """In each group's mean and log SD. The curvature is the observed information (Louis, 1982), made positive."""
        marginal, (z1, z2, z3, z4) = self.moments(point)
        scale = np.exp(-point[self.group, 1])
        cross = scale * (2 * z1 - z3 + z1 * z2)
        terms = [-np.log(marginal), -z1 * scale, 1 - z2, scale**2 * (1 - z2 + z1**2), cross, cross, 2 * z2 - z4 + z2**2]
        sums = self.by_group @ np.column_stack(terms) * self.placed[:, None]
        sizes, directions = np.linalg.eigh(sums[:, 3:].reshape(-1, 2, 2))
        curvature = directions * np.maximum(np.abs(sizes), 1e-9)[:, None] @ directions.transpose(0, 2, 1)
        return sums[:, 0], sums[:, 1:3], curvature

    def score_by_weights(self, point: Floats) -> Floats:
        """(groups, 2, items, categories - 1): the derivatives of the log-likelihood's gradient."""
        (marginal, (z1, z2, _, _)), (priors, z) = self.moments(point), self.priors(point)
        curves, shares = self.curves[:, 1:].reshape(-1, len(self.theta)), self.persons / marginal

        def part(span: slice, likelihood: Floats) -> tuple[Ints, Floats]:
            (first, own, has), factors = self._booklets(span), (1.0, z1[span], z2[span])
            plain, by_z1, by_z2 = (_summing(own, shares[span] * factor, len(first)) @ likelihood for factor in factors)
            group = self.group[first]
            covariances = (plain * z[group] - by_z1) * np.exp(-point[group, 1:]), plain * z[group] ** 2 - by_z2
            found = (np.array(covariances) * priors[group] @ curves.T).reshape(2, *has.shape, -1) * has[:, :, None]
            starts = np.flatnonzero(np.diff(group, prepend=-1))
            return group[starts], np.add.reduceat(found, starts, axis=1).swapaxes(0, 1)

        result = np.zeros((len(point), 2, self.count, self.curves.shape[1] - 1))
        for groups, found in self._each(part):
            result[groups] -= found
        return result


def fit_populations(tallies: Tallies, group: Ints, groups: int, weights: Floats, possible: Bools) -> Populations:
    """`group` is each booklet's."""
    totals = _Totals(tallies, group, groups, weights, possible)
    low, high = np.array([totals.theta[0] + 1, np.log(NARROWEST)]), np.array([totals.theta[-1] - 1, np.log(WIDEST)])
    found = minimise(totals.objective, totals.start(), low=low, high=high, tolerance=1e-6, most=60)
    point, spread = found.point, found.point[:, 1] > low[1] + 1e-6
    known = np.column_stack([totals.placed, totals.placed & spread])
    both = known[:, :, None] & known[:, None, :]
    inverse = np.linalg.inv(np.where(both, found.curvature, np.eye(2))) * both
    to_sd = np.column_stack([np.ones(groups), np.exp(point[:, 1])])
    moved = to_sd[:, :, None] * inverse
    return Populations(
        moments=np.where(known, np.column_stack([point[:, 0], to_sd[:, 1]]), np.nan),
        covariance=moved * to_sd[:, None, :],
        by_weights=np.einsum("gab,gbic->gaic", moved, totals.score_by_weights(point)),
    )


def _summing(label: Ints, weights: Floats, labels: int) -> csr_array:
    """The matrix that adds up weighted rows by their label."""
    return csr_array((weights, (label, np.arange(len(label)))), (labels, len(label)))
