"""Fitting the Rasch model: items by conditional maximum likelihood, then each group's ability distribution."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from samescale.data.categories import Categories, as_categories
from samescale.data.matching import positions
from samescale.data.reading.intake import as_responses
from samescale.data.responses import Responses
from samescale.errors import DesignError, EstimationError, InputError, check_choice, listing
from samescale.models.core.estimates import Estimates, Population
from samescale.models.core.model import Convergence, Model
from samescale.models.rasch.estimation import Solution, solve
from samescale.models.rasch.model import RaschModel
from samescale.models.rasch.populations import Populations, fit_populations
from samescale.models.rasch.sampler import sample, split_rhat
from samescale.models.rasch.steps import steps_of
from samescale.models.rasch.tallies import tally
from samescale.numerics.arrays import Bools, Floats
from samescale.numerics.propagation import error_sources
from samescale.numerics.symmetric import IMPOSSIBLE

MIXED = 1.05
"""The largest R-hat at which chains count as having mixed."""

STEADIED = (
    "A rare score occurs only where the total leaves no other choice, so its step has no finite estimate. A weak prior "
    "keeps that item's steps together: see the large standard error in items.csv."
)


@dataclass(frozen=True, eq=False)
class Posterior:
    items: pl.DataFrame
    """`item`, `score`, `beta`, and the posterior's `mean`, `sd`, 95% interval (`low`, `high`) and `rhat`."""
    draws: Floats
    """(draws, rows of `items`)."""


def fit(
    responses: Any,
    *,
    fixed: Model | None = None,
    posterior: Literal["normal", "exact"] = "normal",
    draws: int = 2000,
    seed: int = 1,
) -> RaschModel:
    """Step difficulties by conditional maximum likelihood, and each group's mean and SD.

    The steps have mean 0, unless the items of `fixed` are held at their values and so fix the scale.
    The covariance is that of the normal approximation to the posterior, or of `draws` from the "exact" one.
    """
    check_choice("--posterior", posterior, ("normal", "exact"))
    model, solution, groups = _calibrate(as_responses(responses), fixed)
    covariance, notices = solution.covariance, model.notices
    if posterior == "exact" and solution.point.size:
        points = _chains(solution, draws, seed)
        covariance = np.atleast_2d(np.cov(points.reshape(-1, points.shape[2]), rowvar=False))
        rhat = np.nanmax(split_rhat(points))
        verdict = "so the chains have mixed" if rhat < MIXED else "so the chains have not mixed: raise --draws"
        notices += (f"The errors come from the exact posterior. The largest R-hat is {rhat:.3f}, {verdict}.",)
    estimates = replace(model.estimates, covariance=_joint_covariance(solution, covariance, groups))
    return replace(model, estimates=estimates, notices=notices)


def posterior(
    responses: Any,
    *,
    method: Literal["normal", "exact"] = "normal",
    fixed: Model | None = None,
    draws: int = 2000,
    seed: int = 1,
) -> Posterior:
    """Draws of the step difficulties, from the normal approximation or from the exact posterior under a flat prior."""
    check_choice("The method", method, ("normal", "exact"))
    _check_draws(draws)
    model, solution, _ = _calibrate(as_responses(responses), fixed)
    if method == "exact" and solution.point.size:
        changes = _chains(solution, draws, seed) - solution.point
    else:
        errors = error_sources(solution.covariance)
        changes = np.random.default_rng(seed).standard_normal((draws, 1, len(errors))) @ errors
    beta, count = model.estimates.values.ravel(), changes.shape[0] * changes.shape[1]
    steps = (beta + solution.as_steps(changes.reshape(count, changes.shape[2])))[:, np.isfinite(beta)]
    rhat, steps = split_rhat(steps.reshape(*changes.shape[:2], -1)), steps[:draws]
    low, high = np.percentile(steps, [2.5, 97.5], axis=0)
    table = model.items.drop_nulls("beta").select("item", "score", "beta")
    table = table.with_columns(mean=steps.mean(axis=0), sd=steps.std(axis=0, ddof=1), low=low, high=high, rhat=rhat)
    return Posterior(table.fill_nan(None), steps)


def _calibrate(responses: Responses, fixed: Model | None) -> tuple[RaschModel, Solution, Populations]:
    """The model is still without its covariance."""
    categories, held = _with_fixed(responses, fixed)
    responses, tallies = categories.responses, tally(categories, held.shape[1])
    solution = solve(responses, tallies, held)
    weights, possible = solution.weights, solution.possible
    groups = fit_populations(tallies, responses.booklets.group, len(responses.groups), weights, possible)
    is_fixed = (held > IMPOSSIBLE).any(axis=1)
    details = {"item": responses.items, "lowest": possible.argmax(axis=1), "n": categories.counts.sum(axis=1)}
    described = zip(responses.groups, responses.group_sizes.tolist(), groups.moments.tolist(), strict=True)
    estimates = Estimates(
        names=responses.items,
        low=categories.low,
        high=categories.high,
        values=steps_of(weights, possible),
        details=pl.DataFrame(details | {"fixed": is_fixed}),
        groups=tuple(Population(name, n, *moments) for name, n, moments in described),
    )
    unknowns = solution.point.size - (not is_fixed.any())
    notices = (
        *_item_notices(categories, possible),
        *_group_notices(estimates.groups),
        *([STEADIED] if solution.steadied else []),
    )
    model = RaschModel(estimates, notices, Convergence(solution.iterations, solution.log_likelihood, unknowns))
    return model, solution, groups


def _with_fixed(responses: Responses, fixed: Model | None) -> tuple[Categories, Floats]:
    """The scores, within the fixed items' ranges, and the log weights to hold."""
    if fixed is None:
        categories = as_categories(responses)
        return categories, np.full((len(responses.items), categories.counts.shape[1]), IMPOSSIBLE)
    if not isinstance(fixed, RaschModel):
        raise InputError(f"The fixed items are for the {fixed.name} model. Give Rasch parameters, or fit that model.")
    rows = positions(responses.items, fixed.estimates.names)
    known = (rows >= 0) & np.isfinite(fixed.estimates.values[rows]).any(axis=1)
    low = np.where(known, fixed.estimates.low[rows], responses.min_scores)
    high = np.where(known, np.fmax(fixed.estimates.high[rows], responses.max_scores), responses.max_scores)
    categories, weights = as_categories(replace(responses, min_scores=low, max_scores=high)), fixed.weights[rows[known]]
    held = np.full((len(rows), categories.counts.shape[1]), IMPOSSIBLE)
    held[known, : weights.shape[1]] = weights[:, : held.shape[1]]
    # Steps are measured from an item's lowest score, so if a still lower one turns up they cannot be held.
    held[known & ((categories.counts > 0).argmax(axis=1) < (held > IMPOSSIBLE).argmax(axis=1))] = IMPOSSIBLE
    if (held == IMPOSSIBLE).all():
        raise DesignError(
            f"None of the fixed items ({listing(fixed.estimates.names)}) is in {responses.name} with the same "
            "scores, so nothing ties it to their scale. Name and score the items alike in both."
        )
    return categories, held


def _check_draws(draws: int) -> None:
    if not 100 <= draws <= 1_000_000:
        raise InputError(f"--draws is {draws}. Ask for 100 to 1,000,000.")


def _chains(solution: Solution, draws: int, seed: int) -> Floats:
    _check_draws(draws)
    if solution.steadied:
        raise EstimationError(f"There is no exact posterior for these data; use the normal one. {STEADIED}")
    return sample(solution.likelihood, solution.point, error_sources(solution.covariance), draws, seed)


def _joint_covariance(solution: Solution, covariance: Floats, groups: Populations) -> Floats:
    """The items are estimated given the totals and the groups from the totals, so the two errors are independent."""
    count, steps = len(groups.moments), solution.possible[:, 1:].size
    carried = groups.by_weights[:, :, solution.likelihood.free[:, 1:]].reshape(2 * count, solution.point.size)
    with_steps, joint = solution.as_steps(covariance), np.empty((steps + 2 * count,) * 2)
    joint[:steps, :steps] = solution.as_steps(with_steps.T)
    joint[steps:, :steps] = carried @ with_steps
    joint[:steps, steps:] = joint[steps:, :steps].T
    np.matmul(carried @ covariance, carried.T, out=joint[steps:, steps:])
    own = steps + np.arange(2 * count).reshape(count, 2)
    joint[own[:, :, None], own[:, None, :]] += groups.covariance
    return joint


def _item_notices(categories: Categories, possible: Bools) -> list[str]:
    names, seen = np.array(categories.responses.items), categories.counts > 0
    stepless, alike = possible.sum(axis=1) < 2, seen.sum(axis=1) < 2
    absent = ~possible & (np.arange(possible.shape[1]) <= categories.tops[:, None]) & ~stepless[:, None]

    def scores(marked: Bools) -> str:
        return listing(f"{categories.low[item] + k:g} on {names[item]}" for item, k in np.argwhere(marked))

    counts = "Such an item counts in the raw scores, but has no difficulty and does not link forms."
    unused = "No score is renumbered: the model gives it no chance, and tables still cover the whole range."
    found = [
        (stepless & alike, f"Everyone has the same score on {listing(names[stepless & alike])}. {counts}"),
        (
            stepless & ~alike,
            f"Only persons with an extreme total differ on {listing(names[stepless & ~alike])}. {counts}",
        ),
        (absent & ~seen, f"Nobody scored {scores(absent & ~seen)}. {unused}"),
        (absent & seen, f"Only persons with an extreme total scored {scores(absent & seen)}. {unused}"),
    ]
    return [notice for marked, notice in found if marked.any()]


def _group_notices(groups: tuple[Population, ...]) -> list[str]:
    notices = []
    if flat := [group.name for group in groups if np.isfinite(group.mean) and np.isnan(group.sd)]:
        notices.append(
            f"The scores in group {listing(flat)} vary no more than by chance, so the SD of ability is blank."
        )
    if lost := [group.name for group in groups if np.isnan(group.mean)]:
        notices.append(f"Group {listing(lost)} has only zero or perfect scores, so its mean and SD are blank.")
    return notices
