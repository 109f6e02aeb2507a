"""Damped Newton steps for many small problems at once, and roots of increasing functions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from samescale.numerics.arrays import Bools, Floats

Objective = Callable[[Floats], tuple[Floats, Floats, Floats]]


@dataclass(frozen=True)
class Minimum:
    point: Floats
    loss: Floats
    curvature: Floats
    converged: Bools
    iterations: int


def minimise(
    objective: Objective,
    start: Floats,
    *,
    low: Floats | float = -np.inf,
    high: Floats | float = np.inf,
    tolerance: float = 1e-8,
    most: int = 100,
) -> Minimum:
    """Minimise independent problems side by side, each within a box.

    `start` is (problems, unknowns). `objective` gives each problem's loss, its gradient, and a positive
    semi-definite curvature (problems, unknowns, unknowns): the Hessian, or its Gauss-Newton or Fisher form.
    """
    point = start.clip(low, high)
    loss, gradient, curvature = objective(point)
    identity = np.eye(point.shape[1])
    length = np.ones(len(point))
    for iteration in range(most + 1):
        system, downhill = curvature, -gradient
        if (held := np.where(gradient > 0, point <= low, (point >= high) & (gradient < 0))).any():
            system, downhill = np.where(held[:, :, None] | held[:, None, :], identity, system), downhill * ~held
        step = np.linalg.solve(system + identity * (1e-12 * system + 1e-30), downhill[..., None])[..., 0]
        converged = np.abs(step).max(axis=1) <= tolerance
        if (ended := converged | (length < 1e-9)).all() or iteration == most:
            break
        # One that has ended stays put, so that no answer depends on the problems beside it.
        trial = (point + np.where(ended[:, None], 0.0, length[:, None] * step)).clip(low, high)
        trial_loss, trial_gradient, trial_curvature = objective(trial)
        better = trial_loss <= loss + 1e-13 * np.abs(loss)
        length = np.where(better & ~ended, np.minimum(1.0, 2 * length), length / 4)
        if better.all():
            point, loss, gradient, curvature = trial, trial_loss, trial_gradient, trial_curvature
        else:
            point, loss = np.where(better[:, None], trial, point), np.where(better, trial_loss, loss)
            gradient = np.where(better[:, None], trial_gradient, gradient)
            curvature = np.where(better[:, None, None], trial_curvature, curvature)
    return Minimum(point, loss, curvature, converged, iteration)


def increasing_root(
    function: Callable[[Floats], Floats], low: Floats, high: Floats, tolerance: float = 1e-10
) -> Floats:
    """Where each element of an increasing function crosses 0; the nearer end if it does not.

    Chandrupatla's method: inverse quadratic interpolation where the last three points allow it, and else bisection.
    """
    at_low, at_high = function(low), function(high)
    newest = np.where(at_high <= 0, np.where(at_low >= 0, low, high), low)
    other = np.where(at_low >= 0, low, high)
    here, there, share = at_low, at_high, np.full(low.shape, 0.5)
    for _ in range(200):
        if np.all((width := np.abs(other - newest)) <= tolerance):
            break
        edge = tolerance / 2 / np.maximum(width, tolerance)
        point = newest + np.clip(share, edge, 1 - edge) * (other - newest)
        value = function(point)
        crossed = (value < 0) != (here < 0)
        third, at_third = np.where(crossed, other, newest), np.where(crossed, there, here)
        other, there = np.where(value == 0, point, np.where(crossed, newest, other)), np.where(crossed, here, there)
        newest, here = point, value
        with np.errstate(all="ignore"):
            along, up = (newest - other) / (third - other), (here - there) / (at_third - there)
            share = here / (there - here) * at_third / (there - at_third)
            share += (third - newest) / (other - newest) * here / (at_third - here) * there / (at_third - there)
            share = np.where((up**2 < along) & ((1 - up) ** 2 < 1 - along) & np.isfinite(share), share, 0.5)
    return np.where(np.abs(here) <= np.abs(there), newest, other)
