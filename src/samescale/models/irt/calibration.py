"""Fitting IRT models to responses, and what the user has to know about each fit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import chdtrc

from samescale.data.reading.intake import as_responses
from samescale.errors import EstimationError, check_choice, listing
from samescale.models.core.estimates import Estimates, Population
from samescale.models.core.model import Convergence, Model
from samescale.models.irt.curves import STEPS, A, C, as_difficulties
from samescale.models.irt.estimation import (
    FEW,
    FOR_ERRORS,
    TOLERANCE,
    Solution,
    final_point,
    owners,
    solve,
    solve_roughly,
)
from samescale.models.irt.likelihood import Point
from samescale.models.irt.model import IrtModel
from samescale.models.irt.sample import MODELS, Sample, prepare
from samescale.numerics.arrays import Bools, Floats
from samescale.numerics.trust import pivots
from samescale.options.irt import IrtOptions
from samescale.options.keywords import take

NOT_NORMAL = 1e-5
"""The p-value below which groups get smooth shapes. A departure that is harder to see does less harm than noise."""

FOR_COMPARING = 1e-6
"""The tolerance for models that may not be chosen."""

NOTICES = {
    "constant": "Everyone has the same score on {}. Such an item counts in the scores but links nothing, and its "
    "parameters are stand-ins, not estimates.",
    "at bound": "The fit is not a full success: a parameter of {} ran to its bound and has no standard error. The "
    "data do not determine it. Check for duplicated or dependent items, or add --priors all.",
    "negative slope": "Abler persons do worse on {}: the slope is negative. Check the key.",
    "unused score": "Nobody got one of the possible scores on {}. No score was renumbered; the steps next to it are "
    "finite stand-ins with large standard errors.",
    "few answers": f"Fewer than {FEW} persons differ from the rest on {{}}, so the slope leans on a prior.",
}


def notice_of(status: str, items: Iterable[str]) -> str:
    return NOTICES[status].format(listing(items, 12))


def fit(
    responses: Any,
    *,
    model: str = "2pl",
    fixed: Model | None = None,
    priors: Literal["auto", "all", "none"] = "auto",
    guessing: float = IrtOptions.guessing,
    polytomous: Literal["gpcm", "graded"] | None = None,
    item_models: str | Mapping[str, str] | None = None,
    shape: Literal["auto", "normal", "smooth"] | None = None,
) -> IrtModel:
    """Marginal maximum likelihood with a population for each group: "1pl", "2pl", "3pl" or "graded".

    The first group has mean 0 and SD 1, unless the items of `fixed` are held at their values and so fix the scale.
    The other options are those of the command line.
    """
    check_choice("--model", model, MODELS)
    options = {"priors": priors, "guessing": guessing, "polytomous": polytomous, "item_models": item_models}
    held = None if fixed is None else IrtModel.of(fixed)
    responses = as_responses(responses)
    # A link bends if a group is wrongly taken as normal. For one group alone, that is the convention of the scale.
    shape = shape or ("auto" if len(responses.groups) > 1 or held is not None else "normal")
    sample = prepare(responses, held, take(IrtOptions, options | {"shape": shape}))
    rough = solve_roughly(sample, "2pl") if model == "3pl" else None
    found = Fit(sample, model, solve(sample, model, rough))
    return (found.smoothed() if shape == "auto" and found.needs_shape else found).model


def fit_nested(responses: Any, models: Sequence[str] = ("1pl", "2pl", "3pl"), **options: Any) -> Iterator[Fit]:
    """Each model in turn on the same tallies, starting from the one before. Any that does not converge is skipped."""
    sample, earlier = prepare(as_responses(responses), None, take(IrtOptions, options)), None
    for model in models:
        check_choice("--model", model, MODELS)
        try:
            earlier = solve(sample, model, earlier, FOR_COMPARING)
        except EstimationError:
            continue
        yield Fit(sample, model, earlier)


@dataclass(frozen=True, eq=False)
class Fit:
    """A converged fit. Its covariance and item fit are computed only if `model` is asked for."""

    sample: Sample
    name: str
    solution: Solution

    @property
    def convergence(self) -> Convergence:
        return Convergence(self.solution.iterations, self.solution.point.log_likelihood, len(self.solution.free))

    @property
    def at_bound(self) -> list[str]:
        """The items and groups with a parameter at a bound."""
        return owners(self.sample, self.solution.likelihood, np.flatnonzero(self.solution.at_bound))

    @property
    def needs_shape(self) -> bool:
        """Whether the answers reject normal groups. Slopes and floors would otherwise bend to make up for them."""
        statistic, freedom = self.solution.point.shape_evidence(self.sample.sketch(FOR_ERRORS))
        return bool(chdtrc(max(freedom, 1), statistic) < NOT_NORMAL)

    def smoothed(self, tolerance: float = TOLERANCE) -> Fit:
        """The same model with smooth shapes."""
        sample = replace(self.sample, options=replace(self.sample.options, shape="smooth"))
        return Fit(sample, self.name, solve(sample, self.name, self.solution, tolerance))

    @cached_property
    def model(self) -> IrtModel:
        sample, likelihood = self.sample, self.solution.likelihood
        categories, responses = sample.categories, sample.categories.responses
        full, point = likelihood.full(self.solution.free), final_point(sample, self.solution)
        values, moments = self._reported(full)
        values[sample.is_fixed] = sample.fixed[sample.is_fixed]
        flags = self._flags(values)
        status = np.select([sample.is_fixed, *flags.values()], ["fixed", *flags], "ok")
        details = {"item": responses.items, "model": sample.item_models(self.name).tolist(), "D": np.ones(len(values))}
        details |= {"n": sample.counts.sum(axis=1), "status": status.tolist(), "rmsd": self._misfit(point)}
        sizes = responses.group_sizes.tolist()
        groups = tuple(
            Population(*row[:2], *row[2]) for row in zip(responses.groups, sizes, moments.tolist(), strict=True)
        )
        items = np.array(responses.items)
        notices = [notice_of(flag, items[which]) for flag, which in flags.items() if which.any()]
        if stuck := [name for name in self.at_bound if name not in responses.items]:
            notices.append(
                f"The fit is not a full success: the mean or SD of {listing(stuck)} ran to its bound, so the data "
                "do not determine it. Check that the group is large enough and has enough common items."
            )
        if sample.options.shape == "smooth":
            notices.append("Each group's ability distribution has a smooth shape of its own, in place of the normal.")
        table, covariance = pl.DataFrame(details), self._covariance(point)
        estimates = Estimates(responses.items, categories.low, categories.high, values, table, groups, covariance)
        return IrtModel(estimates, (*sample.notices, *notices), self.convergence)

    @cached_property
    def _graded(self) -> Bools:
        return self.sample.item_models(self.name) == "graded"

    def _reported(self, full: Floats) -> tuple[Floats, Floats]:
        """Items with difficulties for intercepts, and means and SDs; on the fixed items' scale if there are any."""
        (rows, moments), (unit, origin) = self.solution.likelihood.split(full), self.sample.scale
        values = as_difficulties(rows, self._graded)
        values[:, A], values[:, STEPS] = values[:, A] / unit, unit * values[:, STEPS] + origin
        return values, unit * moments[:, :2] + [origin, 0.0]

    def _flags(self, values: Floats) -> dict[str, Bools]:
        sample, likelihood = self.sample, self.solution.likelihood
        stuck = likelihood.split(np.append(self.solution.at_bound, False)[likelihood.owner])[0].any(axis=1)
        leaning = likelihood.split(likelihood.priors.precision)[0][:, A] > 0
        varies, free = sample.minority > 0, ~sample.is_fixed
        flags = [~varies, stuck, values[:, A] < 0, varies & sample.empty.any(axis=1)]
        flags.append(varies & leaning & (sample.minority < FEW))
        return {name: flag & free for name, flag in zip(NOTICES, flags, strict=True)}

    def _covariance(self, point: Point) -> Floats:
        """The inverse of the observed information, carried over to the reported parameters by the delta method."""
        likelihood, inside = self.solution.likelihood, np.flatnonzero(~self.solution.at_bound)
        information, known = (matrix[np.ix_(inside, inside)] for matrix in point.curvature(exact=True))
        inverse = np.zeros((len(self.solution.free) + 1,) * 2)
        if inside.size:
            relative = information / np.sqrt(np.outer(known.diagonal(), known.diagonal()))
            if (sizes := pivots(relative)) is None or sizes.min() < 1e-6:
                weakest = np.abs(np.linalg.eigh(relative)[1][:, 0])
                vague = owners(self.sample, likelihood, inside[weakest > weakest.max() / 3])
                raise EstimationError(
                    f"The data do not determine the {self.name} model: many values for {listing(vague)} fit equally "
                    "well. There are too few items, common items or persons. Add --priors all, or use --model rasch."
                )
            inverse[np.ix_(inside, inside)] = np.linalg.inv(information)
        items, groups = np.split(likelihood.owner, [likelihood.shape[0] * likelihood.shape[1]])
        reported = np.append(items, groups.reshape(-1, likelihood.group_slots)[:, :2])
        covariance = inverse[np.ix_(reported, reported)]
        return self._carry(point.full, self._carry(point.full, covariance).T)

    def _carry(self, full: Floats, matrix: Floats) -> Floats:
        """The Jacobian of `_reported` times `matrix`."""
        likelihood, unit = self.solution.likelihood, self.sample.scale[0]
        rows, carried = likelihood.split(full)[0], unit * matrix
        before, after = (part[: rows.size].reshape(*rows.shape, -1) for part in (matrix, carried))
        steps = as_difficulties(rows, self._graded)[:, STEPS, None]
        moves = np.where(self._graded[:, None, None], before[:, STEPS], np.diff(before[:, STEPS], axis=1, prepend=0))
        after[:, STEPS] = np.nan_to_num(-unit * (moves + steps * before[:, [A]]) / rows[:, A, None, None])
        after[:, A], after[:, C] = before[:, A] / unit, before[:, C]
        return carried

    def _misfit(self, point: Point) -> Floats:
        """The root mean square gap between each item's curve and its takers' scores, as a share of its range."""
        misfit = np.zeros(len(self.sample.counts))
        for bundle, curve, counts in zip(point.likelihood.bundles, point.curves, point.counts, strict=True):
            persons = np.maximum(counts.sum(axis=0), 1e-9)
            gap = np.einsum("k,kin->in", np.linspace(0, 1, bundle.top + 1), counts / persons - curve.chances)
            misfit[bundle.items] = np.sqrt((persons * gap**2).sum(axis=1) / persons.sum(axis=1))
        return misfit
