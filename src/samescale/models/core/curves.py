"""From a score on one form, through ability, to the score on another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from samescale.models.core.model import Model, Scoring
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.inversion import invert
from samescale.numerics.piecewise import piecewise
from samescale.numerics.propagation import error_sources, slot_derivatives

_NODES = np.linspace(-1, 1, 129)
MANY = 300
"""For more scores than this, it pays to tabulate the curves."""


@dataclass(frozen=True, eq=False)
class Mapped:
    scores: Floats
    theta: Floats
    """The ability at each score; an end of the model's reach where the curve does not get to the score."""
    slope: Floats
    """The derivative of the mapped score with respect to the given one."""
    share: Floats
    """How much of a change in the curves reaches each score: 1, and less where the mapping runs straight."""


def ability_at(model: Model, items: Ints, scores: Floats) -> Floats:
    """The inverse of a form's characteristic curve."""
    scoring = model.scoring(items)
    return _inverse(model, form_curve(model, items, scoring, scores), scoring, scores)


def out_of_reach(model: Model, theta: Floats) -> Bools:
    """Where `ability_at` found no ability."""
    unit, centre = model.span
    return np.abs(theta - centre) >= unit * model.reach * (1 - 1e-9)


def through_curves(model: Model, source: Ints, target: Ints, scores: Floats) -> Mapped:
    """True-score equating from the `source` items' scores to the `target` items'.

    Beyond the curves' reach, as below the chance score, the mapping runs straight to the forms' own ends
    (Kolen and Brennan, 2004, chapter 6).
    """
    from_scoring, to_scoring = model.scoring(source), model.scoring(target)
    from_curve, to_curve = (
        form_curve(model, source, from_scoring, scores),
        form_curve(model, target, to_scoring, scores),
    )
    theta = _inverse(model, from_curve, from_scoring, scores)
    return at_abilities(model, theta, scores, (from_curve, to_curve), (from_scoring.grid, to_scoring.grid))


def at_abilities(
    model: Model, theta: Floats, scores: Floats, curves: Sequence[Callable[[Floats], Floats]], grids: Sequence[Floats]
) -> Mapped:
    """The rest of `through_curves`, from the scores' abilities, and both forms' curves and possible scores."""
    from_curve, to_curve = curves
    around = np.concatenate([theta, theta + 1e-4, theta - 1e-4])
    given, given_up, given_down = from_curve(around).reshape(3, -1)
    mapped, mapped_up, mapped_down = to_curve(around).reshape(3, -1)
    slope = (mapped_up - mapped_down) / np.maximum(given_up - given_down, 1e-300)
    beyond, side = out_of_reach(model, theta), np.where(theta < model.span[1], 0, -1)
    source_end, target_end = (grid[side] for grid in grids)
    run, rise = np.where(given == source_end, np.inf, given - source_end), mapped - target_end
    share = np.where(beyond, ((scores - source_end) / run).clip(0, 1), 1.0)
    return Mapped(
        np.where(beyond, target_end + share * rise, mapped), theta, np.where(beyond, rise / run, slope), share
    )


def mapping_errors(model: Model, source: Ints, target: Ints, mapped: Mapped) -> Floats | None:
    """The errors matrix of `mapped.scores`, by the delta method; None if the parameters have no errors."""
    if model.estimates.covariance is None:
        return None
    return errors_through(model, _jacobian(model, source, target, mapped), np.union1d(source, target))


def mapping_error(model: Model, source: Ints, target: Ints, mapped: Mapped) -> float | None:
    """The standard error of one mapped score, which needs no factor of the covariance."""
    if model.estimates.covariance is None:
        return None
    gradient = _jacobian(model, source, target, mapped)[:, 0]
    used = np.flatnonzero(gradient)
    return float(np.sqrt(np.abs(gradient[used] @ model.estimates.covariance_of(used) @ gradient[used])))


def errors_through(model: Model, jacobian: Floats, items: Ints) -> Floats:
    """The errors matrix of quantities that depend on these items and the groups; `jacobian` is (size, them)."""
    estimates = model.estimates
    used = np.append(estimates.item_parameters(items), np.arange(estimates.values.size, estimates.size))
    return error_sources(estimates.covariance_of(used)) @ jacobian[used]


def _jacobian(model: Model, source: Ints, target: Ints, mapped: Mapped) -> Floats:
    jacobian = np.zeros((model.estimates.size, len(mapped.scores)))
    for items, factor in ((target, 1.0), (source, -mapped.slope)):
        jacobian[model.estimates.item_parameters(items)] += factor * _curve_derivatives(model, items, mapped.theta)
    return jacobian * mapped.share


def _curve_derivatives(model: Model, items: Ints, theta: Floats) -> Floats:
    scoring = model.scoring(items)
    return slot_derivatives(lambda v: model.true_scores(items, v, theta, scoring), model.estimates.values[items])


def form_curve(model: Model, items: Ints, scoring: Scoring, scores: Floats) -> Callable[[Floats], Floats]:
    """The form's characteristic curve, for work on these scores."""
    values = model.estimates.values[items]

    def curve(theta: Floats) -> Floats:
        return model.true_scores(items, values, theta, scoring).sum(axis=0)

    return piecewise(curve, curve_nodes(model)) if len(scores) > MANY else curve


def _inverse(model: Model, curve: Callable[[Floats], Floats], scoring: Scoring, scores: Floats) -> Floats:
    wanted = np.where(scores <= scoring.grid[0], -np.inf, np.where(scores >= scoring.grid[-1], np.inf, scores))
    return invert(curve, curve_nodes(model), wanted, 1e-9 * model.span[0])


def curve_nodes(model: Model) -> Floats:
    unit, centre = model.span
    return centre + unit * np.sinh(_NODES * np.arcsinh(model.reach))
