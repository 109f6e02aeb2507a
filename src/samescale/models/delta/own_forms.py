"""Expected-D curves of persons who were each given other items, so that each has a form of their own."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebval

from samescale.numerics.arrays import Floats
from samescale.numerics.newton import increasing_root


def own_abilities(
    edges: Floats, terms: Floats, weights: Floats, d: Floats
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The ability at which each person's curve reaches their `d`, or an outer edge; and those curves near there.

    `terms` is (pieces, degrees, steps): each step's curve as a Chebyshev series between each two `edges`. A person's
    curve is the sum of those by the (persons, steps) `weights`. The curves take an ability per person, or several sets.
    """
    at_edges = np.vstack([chebval(-1, terms[0]), terms.sum(axis=1)])
    above = np.where(d <= 0, 0, np.where(d >= 1, len(edges), (weights @ at_edges.T < d[:, None]).sum(axis=1)))
    piece, own = np.clip(above - 1, 0, len(terms) - 1), np.empty((terms.shape[1], len(d)))
    for number in np.unique(piece):
        persons = np.flatnonzero(piece == number)
        own[:, persons] = terms[number] @ weights[persons].T
    low, high = edges[piece], edges[piece + 1]

    def curves(theta: Floats) -> Floats:
        found: Floats = chebval((2 * theta.reshape(-1, len(d)) - low - high) / (high - low), own, tensor=False)
        return found.ravel()

    theta = increasing_root(lambda theta: curves(theta) - d, low, high)
    return np.where(above == 0, edges[0], np.where(above == len(edges), edges[-1], theta)), curves
