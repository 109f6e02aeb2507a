"""Maximising the marginal likelihood of one model: what is free, where to start, and on which nodes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from samescale.errors import EstimationError, listing
from samescale.models.irt.curves import STEPS, A, C
from samescale.models.irt.likelihood import Bundle, Likelihood, Point
from samescale.models.irt.priors import priors_for
from samescale.models.irt.sample import Sample
from samescale.models.irt.start import start
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.trust import descend

STEEPEST, FLATTEST_COMMON = 10.0, 0.05
FLOORS, SPREADS = (1e-6, 0.6), (0.2, 5.0)
FEW = 10
"""An item on which fewer persons than this differ from the rest cannot determine its own slope."""
MOST_STEPS = 300
TOLERANCE = 1e-8
"""In log-likelihood, for 200 persons: the estimates are then within about 1e-4 before the last step."""
FOR_STARTING, FOR_AIMING, FOR_ERRORS = 4000, 8000, 250_000
"""Answers per item that are enough for starting values, for the curvature that aims the steps, and for the errors."""
AIMING_SHARE = 20
"""Of very many persons, one in so many aims the steps, since a better aim saves passes over them all."""
OUTNUMBERED = 10
"""A first group that is less than one in so many persons holds the scale only loosely."""
_PROBE = np.linspace(-5, 5, 41)


@dataclass(frozen=True, eq=False)
class Solution:
    likelihood: Likelihood
    point: Point
    free: Floats
    at_bound: Bools
    iterations: int


def solve(sample: Sample, model: str, earlier: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
    """`earlier` is a simpler model's solution to start from. The nodes follow the estimates until they suit them."""
    rough = solve_roughly(sample, model, earlier)
    free, iterations, persons = rough.free, rough.iterations, len(sample.categories.responses)
    answers = min(max(int(sample.counts.sum(axis=1).max()) // AIMING_SHARE, FOR_AIMING), FOR_ERRORS)
    likelihood = replace(rough.likelihood, sketch=sample.sketch(answers), theta=_nodes(sample, rough.likelihood, free))
    bounds, shorten = _bounds(likelihood), partial(_shorten, sample, likelihood)
    tolerance *= max(persons / 200, 1)
    if likelihood.sketch and answers > FOR_AIMING:
        nearer = replace(likelihood, patterns=likelihood.sketch, sketch=None)
        free = descend(nearer.at, free, bounds, shorten, tolerance=len(free), most=10).point
        likelihood = replace(likelihood, theta=_nodes(sample, likelihood, free))
    if _looseness(sample) > (np.sqrt(answers) if likelihood.sketch else 3 * OUTNUMBERED):
        # A sketch is too noisy to aim along the ridge of `_bend`, and the errors depend on just where one stops.
        likelihood, tolerance = replace(likelihood, sketch=None, delicate=True), tolerance / 1e6
    for _ in range(10):
        most = 50 if likelihood.sketch else MOST_STEPS
        found = descend(likelihood.at, free, bounds, shorten, tolerance=tolerance, most=most)
        free, iterations = found.point, iterations + found.iterations
        nodes = _nodes(sample, likelihood, free)
        if not _covers(likelihood.theta, nodes):
            likelihood = replace(likelihood, theta=nodes)
        elif found.converged:
            return Solution(likelihood, found.last, free, (free <= bounds[0]) | (free >= bounds[1]), iterations)
        elif likelihood.sketch:
            likelihood = replace(likelihood, sketch=None)
        else:
            break
    unsettled = owners(sample, likelihood, np.argsort(-np.abs(found.step))[:3])
    raise EstimationError(
        f"The {model} model did not converge: the estimates for {listing(unsettled)} were still moving after "
        f"{iterations} steps. Check those, add --priors all, or choose a simpler model."
    )


def solve_roughly(sample: Sample, model: str, earlier: Solution | None = None) -> Solution:
    """Close enough to start from and to choose the nodes by. A large sample is represented by a sketch."""
    likelihood = _likelihood(sample, model, earlier)
    _check_enough_items(sample, likelihood, model)
    free, persons = likelihood.free(likelihood.held), len(sample.categories.responses)
    rough = replace(likelihood, theta=_nodes(sample, likelihood, free), delicate=_looseness(sample) > OUTNUMBERED)
    if sketch := sample.sketch(FOR_STARTING):
        rough = replace(rough, patterns=sketch, priors=rough.priors.times(sketch.share**-2))
    found = descend(
        rough.at,
        free,
        _bounds(rough),
        partial(_shorten, sample, rough),
        tolerance=max(5, persons / 200),
        most=15,
        damping=0.02 if model == "3pl" else 0.0 if earlier else 0.01,
    )
    # The last step was not tried, so it counts only if it is a short one.
    free = found.point if np.abs(found.step).max() < 0.3 else rough.free(found.last.full)
    return Solution(likelihood, found.last, free, np.zeros(len(free), dtype=bool), found.iterations)


def final_point(sample: Sample, solution: Solution) -> Point:
    """With the counts for item fit, and the curvature for the standard errors."""
    # Errors from a sketch rest on the persons' gradients, and a small group or item has too few of those.
    sizes = np.append(sample.counts.sum(axis=1)[~sample.is_fixed], sample.categories.responses.group_sizes)
    sketch = sample.sketch(FOR_ERRORS) if sizes[sizes > 0].min() >= FOR_ERRORS / 100 else None
    likelihood = replace(solution.likelihood, sketch=sketch, delicate=_looseness(sample) > OUTNUMBERED)
    return Point(likelihood, likelihood.full(solution.free), by_node=True)


def owners(sample: Sample, likelihood: Likelihood, parameters: Ints) -> list[str]:
    """The items and groups to which these free parameters belong."""
    responses = sample.categories.responses
    groups = [f"the group {name}" for name in responses.groups]
    names = np.append(np.repeat(responses.items, likelihood.shape[1]), np.repeat(groups, likelihood.group_slots))
    return list(dict.fromkeys(names[np.isin(likelihood.owner, parameters)].tolist()))


def _check_enough_items(sample: Sample, likelihood: Likelihood, model: str) -> None:
    """There must be more possible answer patterns than parameters that have no prior."""
    responses = sample.categories.responses
    lengths = np.append(np.log(sample.categories.tops + 1), 0.0)[responses.booklets.items[:1000]].sum(axis=1)
    unknown = np.count_nonzero(likelihood.free(likelihood.priors.precision) == 0) - len(likelihood.priors.floors)
    if len(lengths) < 1000 and np.expm1(np.minimum(lengths, 30)).sum() < unknown - 0.5:
        raise EstimationError(
            f"{responses.name}: so few items do not determine the {unknown} parameters of the {model} model. "
            "Add items, or use --model rasch."
        )


def _likelihood(sample: Sample, model: str, earlier: Solution | None) -> Likelihood:
    models, tops, options = sample.item_models(model), sample.categories.tops, sample.options
    guesses, graded, common = (models == "3pl") & (tops == 1), (models == "graded") & (tops > 1), models == "1pl"
    kinds = np.where(guesses, "guessing", np.where(graded, "graded", "partial"))
    bundles = [Bundle(kinds[items[0]], int(tops[items[0]]), items) for items in sample.bundles]
    before = (earlier.likelihood, earlier.free) if earlier else None
    rows, moments = start(sample, sample.sketch(FOR_STARTING) or sample.patterns, (guesses, graded, common), before)
    free = np.isfinite(rows) & ~sample.is_fixed[:, None]
    free[:, :2] &= (sample.minority > 0)[:, None]
    free[common, A] = not (common & sample.is_fixed).any()
    free_groups = sample.categories.responses.group_sizes > 0
    free_groups[np.argmax(free_groups)] = sample.is_fixed.any()
    labels = np.arange(rows.size + moments.size)
    labels[np.flatnonzero(common) * rows.shape[1]] = np.argmax(common) * rows.shape[1]
    is_free = np.append(free, free_groups[:, None] | (np.arange(moments.shape[1]) >= 2))
    owner = np.where(is_free, np.searchsorted(np.unique(labels[is_free]), labels), -1)
    chosen = {"auto": guesses | (sample.minority < FEW), "all": True, "none": False}[options.priors]
    chosen = chosen & ~sample.is_fixed & ~common
    priors = priors_for(sample.counts, sample.empty, chosen, guesses, moments, options.guessing)
    held = np.append(rows, moments)
    return Likelihood(sample.patterns, bundles, rows.shape, held, owner, priors, _PROBE, group_slots=moments.shape[1])


def _bounds(likelihood: Likelihood) -> tuple[Floats, Floats]:
    ends = []
    for side, sign in enumerate((-1, 1)):
        end = np.zeros(len(likelihood.held))
        rows, moments = likelihood.split(end)
        rows[:, A], rows[:, C], moments[:] = sign * STEEPEST, FLOORS[side], sign * 10
        moments[:, 1] = SPREADS[side]
        rows[:, STEPS] = sign * 40 * np.arange(1, rows.shape[1] - 1)
        ends.append(likelihood.free(end))
    ends[0][np.bincount(likelihood.owner[likelihood.places]) > 1] = FLATTEST_COMMON
    return ends[0], ends[1]


def _shorten(sample: Sample, likelihood: Likelihood, free: Floats, step: Floats) -> Floats:
    """Each item's and each group's part of a step is reined in on its own, so that one wild item holds up no other."""
    rows, moments = likelihood.split(likelihood.full(free))
    move = np.append(step, 0.0)[likelihood.owner]
    of_items, of_groups = likelihood.split(move)
    room = 1.5 + np.abs(rows) / 2
    room[:, A] = 0.6 + np.abs(rows[:, A]) / 2
    room[:, C] = 0.15
    falling = likelihood.priors.floors[move[likelihood.priors.floors] < 0]
    room.flat[falling] = 0.7 * rows.flat[falling]
    excess = np.nanmax(np.abs(of_items) / room, axis=1)
    for bundle in likelihood.bundles:
        if bundle.kind == "graded":
            closing = np.diff(of_items[bundle.items, STEPS]) / -np.diff(rows[bundle.items, STEPS])
            excess[bundle.items] = np.fmax(excess[bundle.items], np.nanmax(closing, axis=1) / 0.7)
    of_items /= np.maximum(excess, 1)[:, None]
    room = np.hstack([moments[:, [1]] * [1.5, 0.4], np.full(moments[:, 2:].shape, 1.5)])
    of_groups /= np.maximum(np.abs(of_groups) / room, 1).max(axis=1, keepdims=True)
    if _looseness(sample) > OUTNUMBERED:
        _bend(likelihood, free, move, int(sample.categories.responses.group_sizes.argmax()))
    return likelihood.free(move)


def _looseness(sample: Sample) -> float:
    """How many persons there are for each one in the group that holds the scale; 1 if it is not a small one."""
    sizes = sample.categories.responses.group_sizes
    first = sizes[np.argmax(sizes > 0)]
    return 1.0 if sample.is_fixed.any() or 3 * first > sizes.mean() else float(sizes.sum() / first)


def _bend(likelihood: Likelihood, free: Floats, move: Floats, largest: int) -> None:
    """Change `move` to second order, so that it runs straight on the scale of the largest group.

    A small first group holds the scale only loosely. The likelihood then has a long ridge, along which the others'
    means and SDs trade against all the items, and a straight step falls off it.
    """
    (rows, moments), (of_items, of_groups) = likelihood.split(likelihood.full(free)), likelihood.split(move)
    mean, (shift, growth) = moments[largest, 0], of_groups[largest, :2] / [1, moments[largest, 1]]
    multiples = np.tile(np.arange(1.0, rows.shape[1] - 1), (len(rows), 1))
    for bundle in likelihood.bundles:
        if bundle.kind == "graded":
            multiples[bundle.items] = 1
    of_items[:, A] /= 1 + growth
    of_items[:, STEPS] += multiples * of_items[:, [A]] * (mean * growth - shift)
    of_groups[:, :2] += growth * (of_groups[:, :2] - [shift, 0] - growth * (moments[:, :2] - [mean, 0]))


def _nodes(sample: Sample, likelihood: Likelihood, free: Floats) -> Floats:
    """Equally spaced over all the groups, and closer than the narrowest posterior and the steepest item need."""
    rows, moments = likelihood.split(likelihood.full(free))
    information = np.vstack([curve.ability_information() for curve in replace(likelihood, theta=_PROBE).curves(rows)])
    longest = int(sample.categories.responses.booklets.lengths.max())
    most = np.sort(information, axis=0)[-longest:].sum(axis=0).max() + moments[:, 1].min() ** -2
    spacing = min(0.35, 1.1 / np.sqrt(most), 1.2 / np.abs(rows[:, A]).max())
    low, high = (moments[:, :2] @ [1, -6.2]).min(), (moments[:, :2] @ [1, 6.2]).max()
    return np.linspace(low, high, min(int((high - low) / spacing) + 2, 501))


def _covers(nodes: Floats, wanted: Floats) -> bool:
    slack = (wanted[-1] - wanted[0]) / 20
    fine = nodes[1] - nodes[0] <= 1.2 * (wanted[1] - wanted[0])
    return bool(fine and nodes[0] <= wanted[0] + slack and nodes[-1] >= wanted[-1] - slack)
