"""Ability estimates and plausible values, from log-likelihoods tabulated on a grid."""

from dataclasses import dataclass

import numpy as np

from samescale.errors import InputError, check_choice
from samescale.numerics.arrays import Bools, Floats, Ints

_QUARTIC = np.linalg.inv(np.vander(np.arange(-2, 3), increasing=True))
NO_MASS = 22.0
"""How far below its peak a log posterior no longer counts."""


def check_options(ability: str, plausible_values: int) -> None:
    check_choice("--ability", ability, ("wle", "ml", "eap"))
    if not 0 <= plausible_values <= 100:
        raise InputError(f"--plausible-values is {plausible_values}. Ask for 0 to 100.")


@dataclass(frozen=True, eq=False)
class ItemGrid:
    """Item functions on equally spaced abilities. All but `log_probabilities` are (items, nodes)."""

    theta: Floats
    log_probabilities: Floats
    information: Floats
    skew: Floats
    """Warm's (1989) J: the sum over categories of P' P'' / P."""


def item_grid(theta: Floats, step: float, below: Floats, at: Floats, above: Floats) -> ItemGrid:
    """From category probabilities at `theta`, and a small `step` below and above it."""
    logs = [np.log(np.maximum(probabilities, 1e-300)) for probabilities in (below, at, above)]
    first, second = (logs[2] - logs[0]) / (2 * step), (logs[2] - 2 * logs[1] + logs[0]) / step**2
    return ItemGrid(theta, logs[1], (at * first**2).sum(axis=1), (at * first * (second + first**2)).sum(axis=1))


def over_items(per_item: Floats, given: Bools | None = None) -> Floats:
    """The sum of the rows of (items, nodes): as one row, or for each person over the items that were `given`."""
    return per_item.sum(axis=0, keepdims=True) if given is None else given.astype(float) @ per_item


def warm_weight(theta: Floats, information: Floats, skew: Floats) -> Floats:
    """The logarithm of the weight that removes the first-order bias of maximum likelihood: the integral of J / 2I.

    `information` and `skew` are sums `over_items`.
    """
    slope = skew / np.maximum(information, 1e-300)
    slope *= (theta[1] - theta[0]) / 2
    weight = np.cumsum(slope, axis=1)
    weight -= slope / 2 + np.gradient(slope, axis=1) / 12
    return weight


def information_at(theta: Floats, information: Floats, measure: Floats) -> Floats:
    """Between the nodes `theta`. `information` has one row, or one for each measure."""
    last = len(theta) - 1
    place = np.interp(measure, theta, np.arange(last + 1))
    node = np.fmin(place, last - 1).astype(np.int64)
    first, share = np.arange(len(information)) * (last + 1) if len(information) > 1 else 0, place - node

    def logs(nodes: Ints) -> Floats:
        if information.size < nodes.size:
            return np.log(np.maximum(information[0], 1e-300))[nodes]
        return np.log(np.maximum(information.take(first + nodes), 1e-300))

    # Interpolating between nodes would flatten the curve a little; its second differences put that back.
    ends = np.array([node, node + 1])
    inner = ends.clip(1, last - 1)
    below, above = logs(ends) - (logs(inner - 1) - 2 * logs(inner) + logs(inner + 1)) * share * (1 - share) / 2
    found: Floats = np.exp(below + share * (above - below))
    return found


def peak(theta: Floats, objective: Floats) -> Floats:
    """Where each row of (rows, nodes) is highest, between the nodes; NaN if it rises all the way to an end."""
    highest = np.argmax(objective, axis=1)
    centre = np.clip(highest, 2, len(theta) - 3)
    near = np.take_along_axis(objective, centre[:, None] + np.arange(-2, 3), axis=1)
    _, linear, square, cubic, quartic = _QUARTIC @ (near - near[:, 2:3]).T
    offset = np.zeros(len(objective))
    for _ in range(3):
        slope = linear + offset * (2 * square + offset * (3 * cubic + offset * 4 * quartic))
        bend = 2 * square + offset * (6 * cubic + offset * 12 * quartic)
        offset = np.clip(offset - slope / np.minimum(bend, -1e-300), -1, 1)
    at_an_end = (highest != centre) | (near[:, 2] - np.maximum(objective[:, 0], objective[:, -1]) < 1e-9)
    return np.where(at_an_end, np.nan, theta[centre] + offset * (theta[1] - theta[0]))


def posterior_nodes(grid: ItemGrid, items: Ints, log_prior: Floats, *, coarse: bool) -> slice:
    """Those on which any pattern's posterior has mass; if `coarse`, only as many as its mean and SD need."""
    logs = grid.log_probabilities[items]
    rises, possible = np.diff(logs), (logs > -690).any(axis=2, keepdims=True)
    # No pattern's log posterior rises faster than `most` or slower than `least`.
    most = np.cumsum(np.append(0, rises.max(axis=1, where=possible, initial=-np.inf).sum(axis=0))) + log_prior
    least = np.cumsum(np.append(0, rises.min(axis=1, where=possible, initial=np.inf).sum(axis=0))) + log_prior
    last = np.flatnonzero(most > np.maximum.accumulate(most) - NO_MASS)[-1]
    first = np.flatnonzero(least > np.maximum.accumulate(least[::-1])[::-1] - NO_MASS)[0]
    if not coarse or first == 0 or last == len(log_prior) - 1:
        return slice(first, last + 1)
    # The trapezoid rule is good to 1e-8 with a node in every SD of the sharpest posterior, and in every half logit.
    bends = np.abs(np.diff(rises)).max(axis=1, where=possible, initial=0)
    sharpest = max((bends.sum(axis=0) - np.diff(log_prior, 2)).max(), 10 * bends.max())
    return slice(first, last + 1, max(int(sharpest**-0.5), 1))


def posterior(log_likelihood: Floats, log_prior: Floats) -> Floats:
    """(rows, nodes), each row adding up to 1."""
    density = log_likelihood + log_prior
    density -= density.max(axis=1, keepdims=True)
    np.exp(np.maximum(density, -200, out=density), out=density)
    density *= 1 / (density @ np.ones((density.shape[1], 1)))
    return density


def posterior_moments(theta: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = weights @ theta
    return mean, np.sqrt(np.maximum(weights @ theta**2 - mean**2, 0))


def draw(theta: Floats, weights: Floats, rows: Ints | None, chance: Floats) -> Floats:
    """Abilities from the posteriors `weights[rows]`, by inverting them at `chance`, which is (persons, draws).

    Without `rows` each person has a row, and no rounding error passes from one person to the next.
    """
    cell, within = draw_cells(weights, None if rows is None else rows[:, None], chance)
    return theta[cell] + (0.5 - within) * (theta[1] - theta[0])


def draw_cells(weights: Floats, rows: Ints | None, chance: Floats) -> tuple[Ints, Floats]:
    """The column in which `weights[rows]` adds up to `chance`, and the share of that column's weight left over."""
    if rows is None:
        through, target = np.cumsum(weights, axis=1), chance
        first = np.arange(len(weights))[:, None] * weights.shape[1]
        cell = first + (through[:, None, :-1] < chance[:, :, None]).sum(axis=2)
    else:
        through, target, first = np.cumsum(weights), rows + chance, rows * weights.shape[1]
        cell = np.clip(np.searchsorted(through, target), first, first + weights.shape[1] - 1)
    return cell - first, np.clip((through.take(cell) - target) / np.maximum(weights.take(cell), 1e-300), 0, 1)
