"""Sampling error carried through a calculation.

An `errors` matrix is (sources, values): each row is one independent source of error, of unit variance, and
holds its effect on each value. So `errors.T @ errors` is the covariance. Rows may come from a covariance
matrix or from bootstrap replications; they pass through any later step by the chain rule.
"""

from collections.abc import Callable

import numpy as np

from samescale.numerics.arrays import Floats


def error_sources(covariance: Floats) -> Floats:
    """An errors matrix with this covariance, which may be singular."""
    varying = np.flatnonzero(np.diag(covariance) > 0)
    scale = np.sqrt(np.diag(covariance)[varying])
    variances, directions = np.linalg.eigh(covariance[np.ix_(varying, varying)] / np.outer(scale, scale))
    kept = variances > 1e-12
    errors = np.zeros((int(kept.sum()), len(covariance)))
    errors[:, varying] = (directions[:, kept] * np.sqrt(variances[kept])).T * scale
    return errors


def standard_errors(errors: Floats) -> Floats:
    spread: Floats = np.sqrt(np.square(errors).sum(axis=0))
    return spread


def slot_derivatives(function: Callable[[Floats], Floats], values: Floats, step: float = 1e-6) -> Floats:
    """Derivatives of a function that treats each row of `values` on its own.

    `values` is (rows, slots) and the function gives (rows, ...). One slot is moved in all rows at once, so
    the cost does not grow with their number. Returns (rows, slots, ...), with 0 for a slot that holds NaN.
    """
    moves, used = step * np.eye(values.shape[1]), np.isfinite(values)
    found = {
        slot: function(values + moves[slot]) - function(values - moves[slot])
        for slot in np.flatnonzero(used.any(axis=0)).tolist() or [0]
    }
    derivatives = np.zeros((*values.shape, *next(iter(found.values())).shape[1:]))
    for slot, change in found.items():
        np.divide(change, 2 * step, out=derivatives[:, slot])
    derivatives[~used] = 0.0
    return derivatives if np.isfinite(derivatives).all() else np.nan_to_num(derivatives)
