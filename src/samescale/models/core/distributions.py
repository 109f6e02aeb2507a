"""The distribution of a form's score, at each ability and in a population."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from samescale.models.core.estimates import NARROWEST
from samescale.models.core.model import Model
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.quadrature import normal_weights
from samescale.numerics.score_distribution import sum_derivatives, sum_distribution


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A population, or a mixture of them, as weights on abilities."""

    theta: Floats
    weights: Floats
    gradient: Floats
    """(2 * groups, nodes): how the weights move with each of the model's groups' mean and SD."""


def quadrature(model: Model, shares: Mapping[int, float], items: Ints, theta: Floats | None = None) -> Quadrature:
    """The model's groups mixed in these shares, or if there are none, the normal distribution of its `span`.

    Unless `theta` gives the nodes, they are close enough for the score on the form made of `items`.
    """
    shares = {group: share for group, share in shares.items() if np.isfinite(model.estimates.groups[group].mean)}
    groups = [model.estimates.groups[group] for group in shares]
    moments = np.array([(group.mean, np.fmax(group.sd, NARROWEST)) for group in groups] or [model.span[::-1]])
    nodes = _nodes(model, moments, items) if theta is None else theta

    parts = np.array(list(shares.values()) or [1.0]) / (sum(shares.values()) or 1.0)
    weights = np.array([normal_weights(nodes, mean, sd) for mean, sd in moments])
    gradient = np.zeros((len(model.estimates.groups), 2, len(nodes)))
    if shares:
        means, sds = moments.T[:, :, None, None]
        scores = ((nodes - means) / sds) ** np.array([[1], [2]]) / sds
        gradient[list(shares)] = (parts[:, None] * weights)[:, None] * (scores - scores @ weights[:, :, None])
    return Quadrature(nodes, parts @ weights, gradient.reshape(-1, len(nodes)))


def _nodes(model: Model, moments: Floats, items: Ints) -> Floats:
    (low, high), scoring = ((moments @ [1, -6]).min(), (moments @ [1, 6]).max()), model.scoring(items)
    probe = np.linspace(low, high, 25)
    chances = model.probabilities(items, model.estimates.values[items], probe)
    means = np.einsum("ic,icn->in", scoring.points, chances)
    noise = np.sqrt(np.maximum((np.einsum("ic,icn->in", scoring.points**2, chances) - means**2).sum(axis=0), 1e-12))
    sharpest = np.max(np.abs(np.gradient(means.sum(axis=0), (high - low) / 24)) / np.maximum(noise, noise.max() / 3))
    spacing = min(0.6 / max(sharpest, 1e-9), moments[:, 1].min() / 3)
    # The ratio is often exactly 36, and the number of nodes must not hang on its last digit.
    return np.linspace(low, high, min(int((high - low) / spacing + 1e-6) + 2, 801))


def conditional_distribution(model: Model, items: Ints, theta: Floats) -> Floats:
    """P(score | theta) as (scores, nodes), on `model.scoring(items).grid`."""
    probabilities = model.probabilities(items, model.estimates.values[items], theta)
    return sum_distribution(probabilities, model.scoring(items).steps)


def item_curves(model: Model, items: Ints, theta: Floats) -> tuple[Floats, Ints, Floats]:
    """The `probabilities`, `steps` and `changes` that the derivatives in `numerics.score_distribution` take."""
    values = model.estimates.values[items]
    changes = slot_derivatives(lambda moved: model.probabilities(items, moved, theta), values)
    return model.probabilities(items, values, theta), model.scoring(items).steps, changes


def marginal_jacobian(model: Model, items: Ints, population: Quadrature, conditional: Floats) -> Floats:
    """(parameters, scores): the derivatives of `conditional @ population.weights`."""
    estimates = model.estimates
    effects = sum_derivatives(*item_curves(model, items, population.theta), population.weights[None])
    jacobian = np.zeros((estimates.size, len(conditional)))
    jacobian[estimates.item_parameters(items)] = effects[:, :, 0]
    jacobian[estimates.values.size :] = population.gradient @ conditional.T
    return jacobian
