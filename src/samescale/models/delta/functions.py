"""Item response functions on the D scale: equation 4, and the rational function models.

All are P(D) = c + (1 - c) / (1 + exp(-a (g(D) - g(b)))). Equation 4 has g = log and is fitted by least
squares. The rational function models have g = logit and are fitted by maximum likelihood: rfm1 has a = 1,
rfm2 frees it, and rfm3 frees c too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from samescale.numerics.arrays import Floats, Ints, chunks
from samescale.numerics.newton import minimise

INTERVALS = 1024


def _knots(intervals: int) -> Floats:
    """Closest together near 0 and 1, where the functions bend most."""
    return np.sin(np.linspace(0, np.pi / 2, intervals + 1)) ** 2


KNOTS = _knots(INTERVALS)
_FREE = {"regression": [0, 1], "rfm1": [0], "rfm2": [0, 1], "rfm3": [0, 1, 2]}
_LOW, _HIGH = np.array([-200.0, 0.01, 0.0]), np.array([200.0, 50.0, 0.6])


@dataclass(frozen=True, eq=False)
class Functions:
    """Parameters by step. Where `a` is NaN the step has no curve, and `c` is its chance at every D."""

    kind: str
    a: Floats
    b: Floats
    c: Floats

    def chance(self, d: Floats, steps: Ints) -> Floats:
        """(persons, steps)."""
        a, c = self.a[steps], self.c[steps]
        rising = np.nan_to_num(expit(a * (stretch(self.kind, d)[:, None] - stretch(self.kind, self.b[steps]))))
        return c + (1 - c) * rising if c.any() else rising


def stretch(kind: str, d: Floats) -> Floats:
    """g(D), with the infinite ends replaced by values at which any curve has arrived."""
    with np.errstate(divide="ignore"):
        return np.clip(np.log(d) if kind == "regression" else logit(d), -1e4, 1e4)


def between_knots(d: Floats, intervals: int = INTERVALS) -> tuple[Ints, Floats]:
    """The knot below each D, and the D's share of the way to the next."""
    place = np.arcsin(np.sqrt(d)) * (intervals / (np.pi / 2))
    below = np.minimum(place.astype(np.int64), intervals - 1)
    return below, place - below


def tabulated(function: Callable[[Floats], Sequence[Floats]], d: Floats) -> list[Floats]:
    """Smooth functions of D. For many persons they are read from a fine table, which is right to about 1e-7."""
    intervals = 4 * INTERVALS
    if len(d) <= intervals:
        return list(function(d))
    tables = np.array(function(_knots(intervals)))
    rises, found = np.diff(tables), np.empty((len(tables), len(d)))
    for span in chunks(found.T, 1 << 16):
        below, share = between_knots(d[span], intervals)
        found[:, span] = tables.take(below, axis=1) + share * rises.take(below, axis=1)
    return list(found)


def fit_functions(kind: str, right: Floats, persons: Floats) -> tuple[Functions, dict[str, Floats]]:
    """Fit all steps, from (steps, knots) tallies. Also returns standard errors and fit.

    Each person is split between two knots, so a sum over knots equals the sum over persons to about 1e-6.
    """
    # A few steps at a time stay in the cache, and one that is slow to converge holds up only those.
    parts = [_fit_steps(kind, right[rows], persons[rows]) for rows in chunks(right, 1 << 14)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Functions(kind, *(columns.pop(name) for name in "abc")), columns


def _fit_steps(kind: str, right: Floats, persons: Floats) -> dict[str, Floats]:
    free = _FREE[kind]
    used = persons.any(axis=0) & (KNOTS > 0) & ((KNOTS < 1) | (kind == "regression"))
    share = right.sum(axis=1) / persons.sum(axis=1)
    x, hits, trials = stretch(kind, KNOTS[used]), right[:, used], persons[:, used]
    start = np.column_stack([logit(np.clip(share, 0.01, 0.99)), np.full((len(share), 2), [1.0, 0.0])])
    start[:, 1] += kind == "regression"
    start[:, 0] -= start[:, 1] * (trials @ x) / np.maximum(trials.sum(axis=1), 1e-9)

    def complete(points: Floats) -> Floats:
        parameters = start.copy()
        parameters[:, free] = points
        return parameters

    def curve(points: Floats) -> tuple[Floats, Floats]:
        """P, and its gradient as (steps, unknowns, knots), in the parameters (-a g(b), a, c)."""
        intercept, a, c = complete(points).T[..., None]
        rising = expit(intercept + a * x)
        by_intercept = (1 - c) * rising * (1 - rising)
        gradient = np.stack([by_intercept, by_intercept * x, 1 - rising][: len(free)], axis=1)
        return np.clip(c + (1 - c) * rising, 1e-14, 1 - 1e-14), gradient

    def outer(gradient: Floats, weights: Floats) -> Floats:
        return (gradient * weights[:, None]) @ gradient.transpose(0, 2, 1)

    def precision(p: Floats) -> Floats | float:
        return 1.0 if kind == "regression" else 1 / (p * (1 - p))

    def objective(points: Floats) -> tuple[Floats, Floats, Floats]:
        p, gradient = curve(points)
        if kind == "regression":
            loss = (trials * p / 2 - hits) * p + hits / 2
        else:
            loss = -hits * np.log(p) - (trials - hits) * np.log1p(-p)
        residual = (trials * p - hits) * precision(p)
        return (
            loss.sum(axis=1),
            (gradient @ residual[..., None])[..., 0],
            outer(gradient, trials * precision(p)),
        )

    found = minimise(objective, start[:, free], low=_LOW[free], high=_HIGH[free], tolerance=1e-6, most=60)
    p, gradient = curve(found.point)
    bread = np.linalg.pinv(found.curvature, hermitian=True)
    covariance = np.zeros((len(share), 3, 3))
    squared_residuals = (hits * (1 - 2 * p) + trials * p**2) * precision(p) ** 2
    covariance[:, : len(free), : len(free)] = bread @ outer(gradient, squared_residuals) @ bread

    intercept, a, c = complete(found.point).T
    location = np.clip(-intercept / a, -30, 30)
    b = np.exp(location) if kind == "regression" else expit(location)
    towards_b = np.column_stack([np.ones_like(a), location, np.zeros_like(a)]) / a[:, None]
    spreads = np.sqrt(np.abs(np.einsum("sii->is", covariance)))
    b_se = np.sqrt(np.abs(np.einsum("si,sij,sj->s", towards_b, covariance, towards_b)))
    b_se *= b if kind == "regression" else b * (1 - b)

    flat = (share < 1e-9) | (share > 1 - 1e-9) | (a <= _LOW[1]) | (trials.sum(axis=1) == 0)
    unsure = flat | ~found.converged | (a >= _HIGH[1])
    functions = Functions(kind, np.where(flat, np.nan, a), np.where(flat, np.nan, b), np.where(flat, share, c))
    errors = {"a_se": spreads[1], "b_se": b_se, "c_se": spreads[2]}
    statistics = {name: np.where(unsure, np.nan, error) for name, error in errors.items()}
    return (
        {"a": functions.a, "b": functions.b, "c": functions.c}
        | statistics
        | {"fit": _misfit(functions, right, persons)}
    )


def _misfit(functions: Functions, right: Floats, persons: Floats) -> Floats:
    """The mean absolute gap between observed and expected shares, over tenths of D weighted by their persons."""
    gaps = right - persons * functions.chance(KNOTS, np.arange(len(right))).T
    by_tenth = np.add.reduceat(gaps, np.searchsorted(KNOTS, np.arange(10) / 10), axis=1)
    return np.abs(by_tenth).sum(axis=1) / persons.sum(axis=1)
