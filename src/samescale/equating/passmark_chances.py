"""P(pass the base form | score on the new form), counted or through any fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from samescale.equating.conversion import Cut, check_cut, nearest_score
from samescale.models.core.distributions import Quadrature, conditional_distribution, item_curves, quadrature
from samescale.models.core.model import Model
from samescale.models.core.shape import SIGNIFICANT, fit_shape
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.percentiles import equipercentile, equipercentile_errors
from samescale.numerics.score_distribution import sum_derivatives, tail_derivatives

TOLERANCE = 1e-9
"""A score this close below a cut has reached it."""

BLUR = 6
"""The SD, in places, over which scores on a rounded grid are pooled."""


@dataclass(frozen=True, eq=False)
class Chances:
    """One group's scores on the new form, and how it would fare on the base form."""

    scores: Floats
    counts: Floats
    probability: Floats
    """(base cuts, scores); NaN where it was counted and nobody has the score."""
    se: Floats
    expected: Floats
    """The share that the model expects at each score; zeros if there is no model."""

    @property
    def modelled(self) -> bool:
        return bool(self.expected.any())

    @property
    def proportion(self) -> Floats:
        return self.counts / self.counts.sum()

    @property
    def base_pass_rates(self) -> Floats:
        return np.nan_to_num(self.probability) @ self.proportion

    def pass_rate(self, cut: float) -> float:
        return float(self.proportion[self.scores >= cut - TOLERANCE].sum())


def counts_on(grid: Floats, scores: Floats) -> Floats:
    """The persons at each possible score. One between two of them has reached only the lower."""
    return np.bincount(places_on(grid, scores), minlength=len(grid)).astype(float)


def places_on(grid: Floats, scores: Floats) -> Ints:
    return np.clip(((scores - grid[0]) / (grid[1] - grid[0]) + TOLERANCE).astype(np.int64), 0, len(grid) - 1)


def counted_chances(grid: Floats, new: Floats, base: Floats, cuts: Sequence[float]) -> Chances:
    """From the same persons' scores on both forms."""
    counts = counts_on(grid, new)
    persons = np.where(counts > 0, counts, np.nan)
    probability = np.array([counts_on(grid, new[base >= cut - TOLERANCE]) for cut in cuts]) / persons
    return Chances(grid, counts, probability, np.sqrt(probability * (1 - probability) / persons), np.zeros(len(grid)))


def equal_rank_cuts(grids: Sequence[Floats], new: Floats, base: Floats, cuts: Sequence[float]) -> list[Cut]:
    """Equal ability without a model: the new score with the base cut's percentile rank among the same persons."""
    (new_grid, base_grid), step = grids, grids[0][1] - grids[0][0]
    cells, persons = np.unique(
        places_on(new_grid, new) * len(base_grid) + places_on(base_grid, base), return_counts=True
    )
    on_new, on_base = np.divmod(cells, len(base_grid))
    marks = [own[:, None] == np.arange(len(grid)) for own, grid in ((on_base, base_grid), (on_new, new_grid))]
    shares = [persons @ own / len(new) for own in marks]
    errors = [np.sqrt(persons)[:, None] / len(new) * (own - share) for own, share in zip(marks, shares, strict=True)]
    ranked, moved = equipercentile(*shares), equipercentile_errors(*shares, *errors)
    found = []
    for cut in cuts:
        check_cut(cut, base_grid[0], base_grid[-1])
        between = np.maximum(1 - np.abs(base_grid - cut) / (base_grid[1] - base_grid[0]), 0)
        exact, se = new_grid[0] + step * float(ranked @ between), step * float(np.linalg.norm(moved @ between))
        found.append(Cut(cut, exact, se, nearest_score(exact, new_grid)))
    return found


@dataclass(frozen=True, eq=False)
class Standard:
    """The base form's cuts, and the chance of reaching each at each ability."""

    model: Model
    base: Ints
    cuts: Sequence[float]
    theta: Floats

    @cached_property
    def _places(self) -> Ints:
        return np.searchsorted(self.model.scoring(self.base).grid, np.array(self.cuts) - TOLERANCE)

    @cached_property
    def sides(self) -> Floats:
        """(2, cuts, nodes): to fail and to pass. Each is summed on its own, so that both stay precise near 0."""
        conditional = conditional_distribution(self.model, self.base, self.theta)
        sums = [(conditional[:place].sum(axis=0), conditional[place:].sum(axis=0)) for place in self._places]
        return np.swapaxes(sums, 0, 1)

    @cached_property
    def derivatives(self) -> Floats:
        """(items, slots, cuts, nodes): of the chance to pass, by the base items' parameters."""
        return tail_derivatives(*item_curves(self.model, self.base, self.theta), self._places)


def group_populations(model: Model, mixtures: Sequence[Mapping[int, float]], longest: Ints) -> list[Quadrature]:
    """Each mixture of the model's groups, on nodes that they share."""
    theta = quadrature(model, {group: 1.0 for shares in mixtures for group in shares}, longest).theta
    return [quadrature(model, shares, longest, theta) for shares in mixtures]


def score_likelihood(model: Model, items: Ints, theta: Floats) -> Floats:
    """P(observed score | theta) as (scores, nodes)."""
    return _blurred(model, items, conditional_distribution(model, items, theta).T).T


def shaped(population: Quadrature, conditional: Floats, counts: Floats, shape: str) -> tuple[Quadrature, bool]:
    """The population to use under the option `shape`, and whether it is the smooth one."""
    if shape == "normal":
        return population, False
    smooth, chance = fit_shape(population, conditional, counts)
    return (smooth, True) if shape == "smooth" or chance < SIGNIFICANT else (population, False)


def model_chances(
    standard: Standard, new: Ints, population: Quadrature, conditional: Floats, counts: Floats, *, known: bool = False
) -> Chances:
    """The integral over ability by quadrature, and unless they are `known`, over the parameters in closed form.

    The probit of each probability is taken to be linear in the parameters, which are normal. Its average is then the
    probability at the probit divided by the root of 1 plus the probit's variance.
    """
    model, joint = standard.model, conditional * population.weights
    expected, scores = joint.sum(axis=1), model.scoring(new).grid
    occurs = expected > 1e-250
    failing, passing = standard.sides @ joint[occurs].T / expected[occurs]
    probit = np.where(passing < failing, 1, -1) * ndtri(np.minimum(failing, passing).clip(1e-300))
    se = np.zeros(passing.shape)
    if not known and model.estimates.covariance is not None:
        se = _errors(standard, new, population, conditional, passing, occurs)
        # Far out, the derivatives are rounding error; there the probability is 0 or 1 whatever the parameters.
        spread = np.where(np.abs(probit) < 6.5, se * np.sqrt(2 * np.pi) * np.exp(probit.clip(-7, 7) ** 2 / 2), 0)
        probit = probit / np.sqrt(1 + spread**2)
    probability = np.minimum.accumulate(np.where(np.abs(probit) > 37, probit > 0, ndtr(probit)), axis=0)
    probability, se = (np.array([np.interp(scores, scores[occurs], row) for row in part]) for part in (probability, se))
    return Chances(scores, counts, probability, se, expected)


def base_pass_rates(
    model: Model, group: int, new: Ints, base: Ints, counts: Floats, cuts: Sequence[float]
) -> list[float]:
    """The share of a group, which has these `counts` on the new form, that would reach each cut on the base form."""
    if not cuts:
        return []
    population = quadrature(model, {group: 1.0}, max(new, base, key=len))
    conditional, standard = (
        score_likelihood(model, new, population.theta),
        Standard(model, base, cuts, population.theta),
    )
    population = shaped(population, conditional, counts, "auto")[0]
    return model_chances(standard, new, population, conditional, counts).base_pass_rates.tolist()


def _blurred(model: Model, items: Ints, by_score: Floats) -> Floats:
    """Pool neighbouring scores, along the last axis, if the items' points had to be rounded to the grid.

    Rounding moves each answer pattern by a place or two, so the model's peaks would miss the observed ones.
    """
    scoring = model.scoring(items)
    places = (scoring.points - scoring.points[:, :1]) / (scoring.grid[1] - scoring.grid[0])
    if np.abs(places - scoring.steps).max() < 1e-6:
        return by_score
    along = np.arange(len(scoring.grid)) / BLUR
    kernel = np.exp(-0.5 * np.minimum((along[:, None] - along) ** 2, 400))
    return by_score @ (kernel / kernel.sum(axis=1, keepdims=True))


def _errors(
    standard: Standard, new: Ints, population: Quadrature, conditional: Floats, passing: Floats, occurs: Bools
) -> Floats:
    """The standard errors of `passing`, which is (cuts, scores that occur), by the delta method."""
    model, weights, passes = standard.model, population.weights, standard.sides[1]
    estimates, conditional = model.estimates, conditional[occurs]
    jacobian = np.zeros((estimates.size, *passing.shape))
    jacobian[estimates.item_parameters(standard.base)] = standard.derivatives @ (conditional * weights).T
    mixtures = np.vstack([np.ones(len(weights)), passes])
    of_items = sum_derivatives(*item_curves(model, new, population.theta), mixtures * weights)
    of_items = _blurred(model, new, of_items)[..., occurs]
    jacobian[estimates.item_parameters(new)] += of_items[:, :, 1:] - passing * of_items[:, :, :1]
    of_groups = population.gradient[:, None] * mixtures @ conditional.T
    jacobian[estimates.values.size :] = of_groups[:, 1:] - passing * of_groups[:, :1]
    used = np.flatnonzero(jacobian.any(axis=(1, 2)))
    effects = (jacobian[used] / (conditional @ weights)).reshape(len(used), passing.size)
    return np.sqrt(np.abs((estimates.covariance_of(used) @ effects * effects).sum(axis=0))).reshape(passing.shape)
