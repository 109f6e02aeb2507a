"""The distribution of a sum of independent item scores (Lord and Wingersky, 1984), and its derivatives.

`probabilities` is (items, categories, nodes): each item's category probabilities at each ability. `steps` is
(items, categories): how many places along the score grid each category moves the sum. Every term is
positive, so tails keep their relative precision.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from samescale.numerics.arrays import Floats, Ints

MANY_CATEGORIES = 50
"""With more, as on a passage, a convolution at each node beats a pass over all nodes for each category."""

_Item = tuple[Floats, list[int], list[int]]
"""An item's probabilities, its steps, and the categories that can occur."""


def sum_distribution(probabilities: Floats, steps: Ints) -> Floats:
    """P(sum | ability), as (sums, nodes), for sums from 0 to the greatest possible."""
    return _add_items(np.ones((1, probabilities.shape[2])), _terms(probabilities, steps))


def sum_derivatives(probabilities: Floats, steps: Ints, changes: Floats, weights: Floats) -> Floats:
    """How weighted mixtures of `sum_distribution` respond to each item's parameters.

    `changes` is (items, slots, categories, nodes), the derivatives of `probabilities`; `weights` is
    (mixtures, nodes). Returns (items, slots, mixtures, sums).
    """
    items, slots = changes.shape[:2]
    result = np.zeros((items, slots, len(weights), int(steps.max(axis=1).sum()) + 1))

    for item, others in leave_one_out(probabilities, steps):
        weighted = changes[item][:, :, None, :] * weights
        effects = (weighted.reshape(-1, others.shape[1]) @ others.T).reshape(*weighted.shape[:3], -1)
        for category, step in enumerate(steps[item]):
            result[item, :, :, step : step + len(others)] += effects[:, category]
    return result


def tail_derivatives(probabilities: Floats, steps: Ints, changes: Floats, cuts: Ints) -> Floats:
    """How P(sum >= cut | ability) responds to each item's parameters, as (items, slots, cuts, nodes)."""
    result = np.empty((*changes.shape[:2], len(cuts), changes.shape[3]))
    for item, others in leave_one_out(probabilities, steps):
        tails = np.zeros((len(others) + 1, others.shape[1]))
        np.cumsum(others[::-1], axis=0, out=tails[-2::-1])
        result[item] = np.einsum(
            "scn,kcn->skn", changes[item], tails[(cuts[:, None] - steps[item]).clip(0, len(others))]
        )
    return result


def leave_one_out(probabilities: Floats, steps: Ints) -> Iterator[tuple[int, Floats]]:
    """Each item, with `sum_distribution` of all the others. Halving takes n log n additions, and no division."""

    terms = _terms(probabilities, steps)

    def descend(others: Floats, first: int, last: int) -> Iterator[tuple[int, Floats]]:
        if last - first == 1:
            yield first, others
            return
        middle = (first + last) // 2
        yield from descend(_add_items(others, terms[middle:last]), first, middle)
        yield from descend(_add_items(others, terms[first:middle]), middle, last)

    return descend(np.ones((1, probabilities.shape[2])), 0, len(probabilities))


def _terms(probabilities: Floats, steps: Ints) -> list[_Item]:
    possible, every = probabilities.any(axis=2), range(probabilities.shape[1])
    occurring = [list(compress(every, flags)) for flags in np.asarray(possible).tolist()]
    return list(zip(probabilities, steps.tolist(), occurring, strict=True))


def _add_items(distribution: Floats, items: list[_Item]) -> Floats:
    for probabilities, steps, (first, *others) in items:
        if len(others) > MANY_CATEGORIES:
            spread = np.zeros((max(steps) + 1, distribution.shape[1]))
            np.add.at(spread, steps, probabilities)
            distribution = np.array(list(map(np.convolve, distribution.T, spread.T))).T
            continue
        length = len(distribution)
        longer = np.zeros((length + max(steps), distribution.shape[1]))
        np.multiply(distribution, probabilities[first], longer[steps[first] : steps[first] + length])
        for category in others:
            reached = longer[steps[category] : steps[category] + length]
            reached += distribution * probabilities[category]
        distribution = longer
    return distribution
