"""Which model `auto` takes for a pair of forms, and why."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from samescale.data.categories import as_categories
from samescale.data.responses import Responses
from samescale.errors import EstimationError, SamescaleError, listing
from samescale.models.core.model import Model
from samescale.models.irt.calibration import FOR_COMPARING, Fit, fit_nested
from samescale.models.irt.priors import prior_weight
from samescale.options.irt import IrtOptions
from samescale.options.keywords import changed, flag, take
from samescale.options.rasch import RaschOptions
from samescale.workflows.families import FAMILIES, check_model_options, fit_model

STEADY = 500
"""With a smaller group, slopes get a prior. This and the next figures were chosen by simulation."""
SLOPE_COUNTS = 1.4
"""What an item's own slope counts for in the AIC: it costs a conversion more precision than it costs the fit."""
FLOOR_COUNTS = 0.15
"""What a guessing parameter counts for while its prior, which leaves it little freedom, has its full weight."""
COMPARED = 30_000
"""Persons per form."""

NAMES = {"1pl": "the Rasch model", "2pl": "the 2PL", "3pl": "the 3PL", "graded": "the graded model"}


@dataclass(frozen=True, eq=False)
class Choice:
    model: Model
    reason: str
    candidates: pl.DataFrame
    """The models that were compared, if any were."""
    smooth: bool = False
    """Whether they were compared with smooth shapes."""


def asked_for(name: str, together: Responses, options: Mapping[str, Any]) -> Choice:
    return Choice(fit_model(name, together, options), "", pl.DataFrame())


def best_fitting(together: Responses, options: Mapping[str, Any]) -> Choice:
    """The model with the lowest AIC among those whose parameters the data determine.

    Among very many persons the models are compared on a sample, and the best is then fitted to everyone.
    """
    check_model_options("rasch", _without(options, IrtOptions))
    some = together.sample(COMPARED)
    choice = _lowest_aic(some, options)
    model, reason = choice.model, choice.reason
    if some is not together:
        # What a sample shows of the shapes need not be tested on everyone.
        model = again(choice, together, {**options, "shape": "smooth"} if choice.smooth else options)
        reason += f" The models were compared on {len(some):,} persons drawn at random."
    if unused := changed(take(IrtOptions if model.name == "rasch" else RaschOptions, options)):
        reason += f" It takes no {listing(map(flag, unused))}; to insist on that, name the model."
    return Choice(model, reason, choice.candidates)


def _lowest_aic(together: Responses, options: Mapping[str, Any]) -> Choice:
    tops = as_categories(together).tops
    binary = int((tops == 1).sum())
    names = ["1pl", "2pl"]
    if binary:
        names.append("3pl")
    if binary < len(tops):
        names.append("graded")
    sample, settings = together.for_calibration(), _irt_settings(together, options)
    fits = list(fit_nested(sample, names, **settings))
    if settings.get("shape", "auto") == "auto" and fits and min(fits, key=_aic).needs_shape:
        fits = list(_smoothed(fits)) or fits
    sizes, criteria = [_size(fit) for fit in fits], [_aic(fit) for fit in fits]
    candidates = pl.DataFrame(
        {
            "model": [fit.name for fit in fits],
            "log_likelihood": [fit.convergence.log_likelihood for fit in fits],
            "parameters": np.array(sizes, dtype=float),
            "aic": criteria,
        }
    )
    ranked = sorted(zip(criteria, range(len(fits)), fits, strict=True))
    for place, (criterion, _, fit) in enumerate(ranked):
        if fit.name == "1pl":
            model = _rasch(together, options) or fit.model
        elif fit.at_bound:
            continue
        else:
            try:
                model = fit.model
            except EstimationError:
                continue
        margin = ranked[place + 1][0] - criterion if place + 1 < len(ranked) else math.inf
        reason = _reason(fit.name, [other.name for _, _, other in ranked], place, margin)
        return Choice(model, reason, candidates, fit.sample.options.shape == "smooth")
    reason = "The Rasch model was chosen because these data do not determine a richer one."
    return Choice(fit_model("rasch", together, _without(options, IrtOptions)), reason, candidates)


def _smoothed(fits: list[Fit]) -> Iterator[Fit]:
    for fit in fits:
        with suppress(EstimationError):
            yield fit.smoothed(FOR_COMPARING)


def _size(fit: Fit) -> float:
    counts, tops = fit.sample.counts, fit.sample.categories.tops
    slopes = 0 if fit.name == "1pl" else (SLOPE_COUNTS - 1) * len(tops)
    floors = (FLOOR_COUNTS - 1) * prior_weight(counts)[tops == 1].sum() if fit.name == "3pl" else 0
    return float(fit.convergence.free_parameters + slopes + floors)


def _aic(fit: Fit) -> float:
    return 2 * (_size(fit) - (fit.convergence.log_likelihood or 0))


def _rasch(together: Responses, options: Mapping[str, Any]) -> Model | None:
    """By conditional maximum likelihood, which assumes nothing about the groups; None where that does not hold."""
    try:
        return fit_model("rasch", together, _without(options, IrtOptions))
    except SamescaleError:
        return None


def _reason(chosen: str, ranked: list[str], place: int, margin: float) -> str:
    subject, others = NAMES[chosen][0].upper() + NAMES[chosen][1:], [NAMES[name] for name in ranked if name != chosen]
    if place:
        return f"{subject} was chosen because these data do not determine {listing(NAMES[n] for n in ranked[:place])}."
    if not others:
        return f"{subject} was chosen because no other model converged."
    return (
        f"{subject} was chosen because it fits better for its size than {listing(others)} (AIC lower by {margin:,.0f})."
    )


def again(choice: Choice, together: Responses, options: Mapping[str, Any]) -> Model:
    """The chosen model, fitted in the same way to other responses."""
    name = choice.model.name
    if choice.reason and name != "rasch":
        options = _without(options, RaschOptions) | _irt_settings(together, options)
        options |= {} if name == "3pl" or options.get("item_models") else {"guessing": None}
    elif choice.reason:
        options = _without(options, IrtOptions)
    return asked_for(name, together, options).model


def with_shape(name: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """For a group that is calibrated alone and linked later, since the link bends if it is wrongly taken as normal."""
    is_irt = name in FAMILIES and FAMILIES[name].options is IrtOptions
    return {**options, "shape": options.get("shape") or "auto"} if is_irt else options


def _irt_settings(together: Responses, options: Mapping[str, Any]) -> dict[str, Any]:
    return ({"priors": "all"} if together.group_sizes.min() < STEADY else {}) | changed(take(IrtOptions, options))


def _without(options: Mapping[str, Any], *groups: type[Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if not any(hasattr(group, name) for group in groups)}
