"""The groups' ability distributions as weights on nodes: normal, or with a smooth shape of their own.

A group's row is its mean and SD, and then for a smooth shape the coefficients of the bell curves in `core.shape`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from samescale.models.core.shape import KNOT_WIDTH, KNOTS, bells
from samescale.numerics.arrays import Floats

WALL, STEEPNESS = 5.5, 12
"""A smooth density dies away beyond this many SDs, so that no shape can put its mass outside the nodes."""
STEP, WIDE_STEP = 1e-6, 5e-5
"""For one-sided differences; and for central ones, whose rounding does not reach the standard errors."""
_STANDARD = np.linspace(-7.5, 7.5, 76)


@dataclass(frozen=True, eq=False)
class Densities:
    rows: Floats
    theta: Floats
    weights: Floats
    """(groups, nodes)."""
    scores: Floats
    """(groups, slots, nodes): the derivatives of the log weights."""

    def information(self, at_nodes: Floats, *, exact: bool) -> tuple[Floats, Floats]:
        """Observed and expected, as (groups, slots, slots), if `at_nodes` counted the persons at each ability."""
        scores, sd = self.scores, self.rows[:, 1]
        expected = at_nodes.sum(axis=1)[:, None, None] * (scores * self.weights[:, None]) @ scores.transpose(0, 2, 1)
        if self.rows.shape[1] > 2:

            def moved(step: float) -> Floats:
                moves = step * np.eye(scores.shape[1])
                return np.array([densities(self.rows + move, self.theta).scores for move in moves])

            fall = (moved(-WIDE_STEP) - moved(WIDE_STEP)) / (2 * WIDE_STEP) if exact else (scores - moved(STEP)) / STEP
            observed = np.einsum("tgsn,gn->gst", fall, at_nodes)
            return (observed + observed.transpose(0, 2, 1)) / 2, expected
        by_mean, by_sd = np.einsum("gsn,gn->sg", scores, at_nodes) / sd
        return expected + np.array([[0 * sd, 2 * by_mean], [2 * by_mean, 3 * by_sd]]).T, expected


def densities(rows: Floats, theta: Floats) -> Densities:
    mean, sd = rows.T[:2, :, None]
    z = (theta - mean) / sd
    if rows.shape[1] == 2:
        logs, slopes, by_shape = -z * z / 2, -z, np.empty((len(z), 0, len(theta)))
    else:
        logs, slopes, by_shape = map(np.array, zip(*map(_smooth, rows[:, 2:], z), strict=True))
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    by_mean = (-slopes / sd)[:, None]
    scores = np.concatenate([by_mean, by_mean * z[:, None], by_shape], axis=1)
    return Densities(rows, theta, weights, scores - scores @ weights[:, :, None])


def _smooth(shape: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """The log density at `z` up to a constant, its slope, and its derivatives by `shape`.

    Its linear and quadratic terms are whatever keeps the mean at 0 and the SD at 1.
    """
    (linear, quadratic), regression = _standardising(shape)
    curves, wall = bells(z), (z / WALL) ** (STEEPNESS - 1)
    logs = linear * z + quadratic * z * z + shape @ curves - wall * z / WALL
    bends = shape @ (curves * (KNOTS[:, None] - z)) / KNOT_WIDTH**2
    slopes = linear + 2 * quadratic * z + bends - STEEPNESS * wall / WALL
    return logs, slopes, curves - regression.T @ [z, z * z]


def _standardising(shape: Floats) -> tuple[Floats, Floats]:
    """The two terms' coefficients, by Newton's method; and the regression of the bell curves on the terms."""
    powers, curves = np.array([_STANDARD, _STANDARD**2]), bells(_STANDARD)
    logs, terms = shape @ curves - (_STANDARD / WALL) ** STEEPNESS, np.array([0.0, -0.5])
    for _ in range(200):
        weights = softmax(logs + terms @ powers)
        moments = powers @ weights
        centred = (powers - moments[:, None]) * weights
        solved = np.linalg.solve(centred @ powers.T, np.column_stack([[0, 1] - moments, centred @ curves.T]))
        size = np.abs(solved[:, 0]).max()
        terms += solved[:, 0] / max(1.0, 5 * size)
        if size < 1e-12:
            break
    return terms, solved[:, 1:]
