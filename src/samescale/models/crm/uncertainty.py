"""The covariance of the estimates, for pupils who may sit in several groups."""

import numpy as np
import polars as pl

from samescale.models.crm.estimation import Problem, Solution
from samescale.models.crm.likelihood import Posterior, as_values
from samescale.models.crm.readings import Readings
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.threads import in_threads

FEWEST_REPEATED = 20
"""Fewer pupils than this cannot show how their sittings covary."""
DENSE = 2048
"""Pupils whose gradients are written out in full at a time."""


def covariance_of_point(problem: Problem, solution: Solution, readings: Readings, persons: pl.Series) -> Floats:
    """The inverse information; or, if pupils recur, the sandwich with each pupil's sittings as one cluster."""
    bread = solution.covariance(problem.free)
    if readings.group.min() == readings.group.max() or len(persons) - persons.n_unique() < FEWEST_REPEATED:
        return bread
    from scipy import sparse

    def gradients(part: Readings) -> tuple[Floats, Ints]:
        known = Posterior(solution.point, part, problem.rounding)
        return (known.scores * part.weight).T, known.owners.T.astype(np.int32)

    pupil = persons.rank("dense").to_numpy().astype(np.int32) - 1
    parts = in_threads(gradients, readings.parts())
    order = np.argsort(pupil, kind="stable")
    values, owners = (np.concatenate(side)[order] for side in zip(*parts, strict=True))
    columns = 3 * owners[:, :, None] + np.arange(3, dtype=np.int32)
    starts = np.append(0, np.cumsum(np.bincount(pupil))) * values[0].size
    scores = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(starts) - 1, len(bread)))
    scores.sum_duplicates()
    if scores.nnz > np.prod(scores.shape) / 25:
        spans = (slice(first, first + DENSE) for first in range(0, scores.shape[0], DENSE))
        meat = sum(dense.T @ dense for dense in (scores[span].toarray() for span in spans))
    else:
        meat = (scores.T @ scores).toarray()
    # Fitting makes the gradients smaller than they are at the truth, as it does a regression's residuals.
    inflation = len(readings) / max(len(readings) - problem.free.sum() / len(readings.items), len(readings) / 2)
    return bread @ (inflation * meat - problem.prior(solution.point).hessian) @ bread


def covariance_of_estimates(point: Floats, covariance: Floats, count: int) -> Floats:
    """Of each passage's (a, b, alpha), then each group's mean and SD."""
    groups = len(point) - count - 1
    jacobian, own = np.zeros((3 * count + 2 * groups, point.size)), np.arange(3 * count).reshape(count, 3)
    passages = point[:count]
    sizes = np.column_stack([np.ones(count), passages[:, 1:]])
    slopes = slot_derivatives(lambda scaled: as_values(scaled * sizes), passages / sizes) / sizes[:, :, None]
    jacobian[own[:, None, :], own[:, :, None]] = slopes
    rows, columns = 3 * count + 2 * np.arange(groups), 3 * (count + np.arange(groups))
    jacobian[rows, columns], jacobian[rows + 1, columns + 1] = 1.0, 0.5 / np.sqrt(point[count:-1, 1])
    return jacobian @ covariance @ jacobian.T
