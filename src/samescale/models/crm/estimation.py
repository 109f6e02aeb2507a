"""The maximum of the likelihood, by a few EM steps and then Newton's method. `likelihood` describes a point."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from samescale.models.crm.likelihood import Posterior, Tally, tally
from samescale.models.crm.readings import Readings, joined
from samescale.models.crm.zeros import Zeros
from samescale.numerics.arrays import Bools, Floats
from samescale.numerics.newton import minimise
from samescale.numerics.threads import threaded

SPREAD_OF_LOG_A, TYPICAL_A = 0.3, 2.0
"""The prior that steadies a fit: the SD of log a among passages, and the centre of their mean, whose SD is 1."""

THREADED = 20_000
"""Sittings from which a pass is worth threads."""

SINGULAR = 1e-6
"""An eigenvalue below this, in the information scaled to a unit diagonal, marks what the data cannot tell."""


@dataclass(frozen=True, eq=False)
class Problem:
    parts: list[Readings]
    rounding: Floats
    free: Bools
    """Like the point."""
    low: Floats
    """The least value of each element of the point."""
    zeros: Zeros | None = None
    steadied: bool = False
    """Whether the passages' a are drawn towards each other."""

    def tally(self, point: Floats, curved: bool) -> Tally:
        def of_part(part: Readings) -> Tally:
            with np.errstate(**errors):
                return tally(Posterior(point, part, self.rounding), part.weight, curved)

        errors, many = np.geterr(), sum(map(len, self.parts)) > THREADED
        total = sum(threaded(of_part, self.parts) if many else map(of_part, self.parts), self.prior(point))
        if self.zeros is not None:
            total += self.zeros.tally(Posterior(point, self.zeros.readings, self.rounding), curved)
        return total

    def prior(self, point: Floats) -> Tally:
        if not self.steadied:
            return Tally(0.0, np.zeros(point.size), 0.0)
        count = len(self.rounding)
        rows, (_, alpha, psi) = np.arange(count), point[:count].T
        gaps, slopes = np.log(alpha / np.sqrt(psi) / TYPICAL_A), np.zeros((count, *point.shape))
        slopes[rows, rows, 1], slopes[rows, rows, 2] = 1 / alpha, -0.5 / psi
        precision, slopes = np.linalg.inv(SPREAD_OF_LOG_A**2 * np.eye(count) + 1), slopes.reshape(count, -1)
        return Tally(-gaps @ precision @ gaps / 2, -gaps @ precision @ slopes, -slopes.T @ precision @ slopes)


@dataclass(frozen=True, eq=False)
class Solution:
    point: Floats
    log_likelihood: float
    information: Floats
    """By the flattened point."""
    iterations: int
    converged: bool
    at_limit: Bools
    undetermined: Bools
    """Like the point: the elements that ended at their least value, and those that the data leave open."""

    def covariance(self, free: Bools) -> Floats:
        inner = np.ix_(*[(free & ~self.at_limit).ravel()] * 2)
        covariance = np.zeros(self.information.shape)
        covariance[inner] = np.linalg.inv(self.information[inner])
        return covariance


def improve(problem: Problem, point: Floats, steps: int) -> Floats:
    """EM steps on exact logits. If the first group is held, the scale is let go and then restored, which is faster."""
    count, size = len(problem.rounding), len(point)
    standardised = not problem.free[count, 0]
    for _ in range(steps):
        sums = np.zeros((6, size))
        for part in problem.parts:
            known = Posterior(point, part, problem.rounding)
            y = np.vstack([part.logits, np.zeros(len(part))])
            terms = (1.0, known.mean, known.mean**2 + known.variance, y, y * known.mean, y * y)
            sums += [known.total(np.broadcast_to(term * part.weight, y.shape)) for term in terms]
        theta, square, logit, product, logit_square = sums[1:] / np.maximum(sums[0], 1e-300)
        variance = np.maximum(square - theta**2, 1e-3)
        alpha = np.maximum((product - logit * theta) / variance, 50 * problem.low[:, 1])
        psi = np.maximum(logit_square - logit**2 - alpha**2 * variance, 50 * problem.low[:, 2])
        centre, unit = (theta[count], np.sqrt(variance[count])) if standardised else (0.0, 1.0)
        moved = np.column_stack([logit - alpha * (theta - centre), alpha * unit, psi])
        moved[count:, 0], moved[count:, 1] = (theta[count:] - centre) / unit, variance[count:] / unit**2
        point = np.where(problem.free, moved, point)
    return point


def solve(problem: Problem, start: Floats, tolerance: float) -> Solution:
    """With many sittings, the long way to the maximum is covered on a sample of them."""
    share = 250 * len(start) / sum(map(len, problem.parts))
    if share < 0.3:
        rng = np.random.default_rng(1)
        parts = [_thinned(part, share, rng) if (part.weight == 1).all() else part for part in problem.parts]
        rough = _newton(replace(problem, parts=joined(parts).parts(1 << 15)), start, 1e-2)
        if rough.converged and not (rough.at_limit | rough.undetermined).any():
            if tolerance >= 1e-2:
                return rough
            start = rough.point
    return _newton(problem, start, tolerance)


def _thinned(part: Readings, share: float, rng: np.random.Generator) -> Readings:
    kept = part.take(np.flatnonzero(rng.random(len(part)) < share))
    return replace(kept, weight=kept.weight / share)


def _newton(problem: Problem, start: Floats, tolerance: float) -> Solution:
    free = problem.free.ravel()
    inner = np.ix_(free, free)
    # Slopes and variances are moved in units of their size, so that one tolerance suits them all.
    unit = np.where(np.isfinite(problem.low), np.maximum(start, 20 * problem.low), 1.0).ravel()[free]
    last: dict[str, Floats] = {}

    def place(values: Floats) -> Floats:
        point = start.copy()
        point[problem.free] = values * unit
        return point

    def objective(points: Floats) -> tuple[Floats, Floats, Floats]:
        # Near where it was last computed, the Hessian is as good as new and costs nothing.
        curved = not last or bool(np.abs(points[0] - last["at"]).max() > 2e-3)
        found = problem.tally(place(points[0]), curved)
        if curved:
            last.update(at=points[0], information=-np.asarray(found.hessian))
            last.update(curvature=_positive(last["information"][inner] * np.outer(unit, unit)))
        return np.array([-found.value]), -(found.gradient[free] * unit)[None], last["curvature"][None]

    low = problem.low.ravel()[free] / unit
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        found = minimise(objective, (start.ravel()[free] / unit)[None], low=low, tolerance=tolerance, most=150)
    point, information = place(found.point[0]), last["information"]
    at_limit = problem.free & (point <= problem.low * (1 + 1e-9))
    undetermined, open_ = np.zeros(start.shape, dtype=bool), problem.free & ~at_limit
    if _spectrum(information[np.ix_(*[open_.ravel()] * 2)])[0].min(initial=1) < 1e-3:
        information = -np.asarray(problem.tally(point, curved=True).hessian)
    eigenvalues, directions, _ = _spectrum(information[np.ix_(*[open_.ravel()] * 2)])
    undetermined[open_] = np.square(directions[:, eigenvalues < SINGULAR]).sum(axis=1) > 0.1 / open_.sum()
    value = -float(found.loss[0]) - problem.prior(point).value
    return Solution(point, value, information, found.iterations, bool(found.converged[0]), at_limit, undetermined)


def _spectrum(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    scale = np.sqrt(np.maximum(np.abs(np.diag(matrix)), 1e-30))
    eigenvalues, directions = np.linalg.eigh(np.nan_to_num(matrix / np.outer(scale, scale)))
    return eigenvalues, directions, scale


def _positive(matrix: Floats) -> Floats:
    """The matrix itself if it is safely positive definite; otherwise with its eigenvalues made so."""
    try:
        np.linalg.cholesky(matrix - SINGULAR * np.diag(np.diag(matrix)))
    except np.linalg.LinAlgError:
        eigenvalues, directions, scale = _spectrum(matrix)
        return (directions * np.maximum(np.abs(eigenvalues), SINGULAR)) @ directions.T * np.outer(scale, scale)
    return matrix
