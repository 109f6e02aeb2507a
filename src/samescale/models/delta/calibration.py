"""Fitting the delta model: deltas per group, one scale through the anchors, then the item functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from samescale.data.categories import Categories, as_categories
from samescale.data.connection import check_connected
from samescale.data.matching import positions
from samescale.data.reading.design import SMALLEST_GROUP
from samescale.data.reading.intake import as_responses
from samescale.data.responses import Responses
from samescale.errors import DesignError, InputError, check_choice, listing
from samescale.models.core.curve_link import CurveLoss
from samescale.models.core.estimates import Estimates, Population
from samescale.models.core.linking import Link, extend
from samescale.models.core.model import Model
from samescale.models.delta import difficulty
from samescale.models.delta.cohort import Tally, fit_cohort, tallies_of
from samescale.models.delta.functions import KNOTS, between_knots, fit_functions
from samescale.models.delta.model import POOLED_BELOW, DeltaModel
from samescale.models.delta.persons import d_scores
from samescale.models.delta.steps import steps_of
from samescale.numerics.arrays import Bools, Floats, Numbers
from samescale.numerics.quadrature import normal_grid
from samescale.numerics.threads import summed

COMPARED = 12
"""A cohort's largest booklets, whose persons must do alike."""


def fit(
    responses: Any,
    *,
    item_function: Literal["regression", "rfm1", "rfm2", "rfm3"] = "regression",
    estimate: Literal["sample", "mode", "mean", "median"] = "sample",
    resample: float | None = None,
    fixed: Model | None = None,
) -> DeltaModel:
    """Deltas and item response functions, on the scale of the first group and its form.

    `item_function` is equation 4 of Dimitrov (2018), or a rational function model. `estimate` takes each
    delta from the sample, or from its bootstrap distribution for resamples of size `resample`. The items of
    `fixed` keep their values, and then it is they that give the scale.
    """
    check_choice("--item-function", item_function, ("regression", "rfm1", "rfm2", "rfm3"))
    categories = as_categories(_with_maxima(as_responses(responses), fixed))
    cohorts = fit_cohorts(categories, estimate, resample)
    responses = categories.responses
    model = _join(cohorts if fixed is None else [_held(fixed, cohorts), *cohorts], responses)
    if not model.reference.size:
        first_form = responses.booklets.form[responses.booklet[np.argmax(responses.present)]]
        model = model.with_details(reference=pl.col("item").is_in(responses.form_items(first_form)))
    return with_functions(model, categories, item_function)


def fit_cohorts(categories: Categories, estimate: str = "sample", resample: float | None = None) -> list[DeltaModel]:
    """Each group's deltas on its own scale. Groups too small to stand alone are taken together."""
    check_choice("--estimate", estimate, ("sample", "mode", "mean", "median"))
    responses, tops = categories.responses, categories.tops
    sizes = responses.group_sizes
    small = (sizes < SMALLEST_GROUP) & (len(sizes) > 2)
    cohort_of = np.where(small, np.argmax(small) if sizes[small].sum() >= SMALLEST_GROUP else 0, np.arange(len(sizes)))
    tallies: dict[int, list[Tally]] = {}
    pooled = _pooled(responses)
    for booklet, tally in tallies_of(responses, tops, pooled).items():
        tallies.setdefault(cohort_of[responses.booklets.group[booklet]], []).append(tally)
    models, scattered = [], cohort_of[responses.booklets.group[pooled]]
    for cohort in sorted({*tallies, *scattered.tolist()}):
        _check_alike(parts := tallies.get(cohort, []), responses, responses.groups[cohort])
        others = None
        if cohort in scattered:
            own = pooled & (cohort_of[responses.booklets.group] == cohort)
            others = responses.take(np.flatnonzero(own[responses.booklet]))
        found = fit_cohort(parts, tops, others)
        names = tuple(responses.items[item] for item in found.items)
        steps, members = steps_of(tops[found.items]), np.flatnonzero(cohort_of == cohort)
        sizes_drawn = difficulty.resample_sizes(found.persons, resample)
        values, widening = (
            found.values.copy(),
            np.repeat(np.sqrt(found.persons / sizes_drawn), found.values.shape[1]),
        )
        if estimate != "sample":
            drawn = difficulty.bootstrap(values[steps.owner, steps.level], sizes_drawn[steps.owner])
            values[steps.owner, steps.level] = getattr(drawn, estimate)
        estimates = Estimates(
            names=names,
            low=categories.low[found.items],
            high=categories.high[found.items],
            values=values,
            details=pl.DataFrame({"item": np.array(names)[steps.owner], "n": found.persons[steps.owner]}),
            groups=tuple(Population(responses.groups[g], int(sizes[g]), 0.0, 1.0) for g in members),
            covariance=np.pad(found.covariance * np.outer(widening, widening), (0, 2 * len(members))),
        )
        models.append(DeltaModel(estimates, _notices(estimates, listing(responses.groups[g] for g in members))))
    return models


def _pooled(responses: Responses) -> Bools:
    """Of a group's many booklets, all but the largest few. A tally for each would take more room than the answers."""
    sizes, group = responses.booklet_sizes, responses.booklets.group
    order = np.lexsort((-sizes, group))
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    small = (sizes < SMALLEST_GROUP) | ((rank >= COMPARED) & (sizes < POOLED_BELOW))
    return small & responses.small_booklets(POOLED_BELOW) & (responses.booklets.lengths > 0)


def usable_anchors(base: DeltaModel, new: DeltaModel) -> list[str]:
    """The shared items on which the persons of both cohorts differ. Only these can link."""
    in_new = set(_varying(new))
    return [name for name in _varying(base) if name in in_new]


def link_cohort(base: DeltaModel, new: DeltaModel, anchors: list[str], method: str = "haebara") -> Link:
    """Match the anchors' curves over both cohorts' ranges of ability."""
    if not anchors:
        raise DesignError(
            "The forms share only items that everyone got right or everyone got wrong, and those cannot link "
            "them. Add anchors of middling difficulty."
        )
    # A delta that came without a slope is matched on its difficulty alone.
    values, rows = base.estimates.values.copy(), base.estimates.locate(anchors)
    values[rows, 0] = np.where(
        np.isnan(values[rows, 0]), new.estimates.values[new.estimates.locate(anchors), 0], values[rows, 0]
    )
    base = replace(base, estimates=replace(base.estimates, values=values))
    criterion: Literal["haebara", "stocking-lord"] = "haebara" if method == "haebara" else "stocking-lord"
    return CurveLoss(base, new, anchors, criterion, symmetric=True, grid=normal_grid(41, 4.0)).link()


def _varying(model: DeltaModel) -> list[str]:
    varies = model.steps.by_item(model.delta * (1 - model.delta)) > 1e-12
    return [name for name, usable in zip(model.estimates.names, varies, strict=True) if usable]


def _with_maxima(responses: Responses, fixed: Model | None) -> Responses:
    """A fixed item keeps its top score even if nobody here reached it."""
    if fixed is None:
        return responses
    rows = positions(responses.items, fixed.estimates.names)
    unknown = (rows >= 0) & np.isnan(responses.max_scores)
    return replace(responses, max_scores=np.where(unknown, fixed.estimates.high[rows], responses.max_scores))


def _held(fixed: Model, cohorts: list[DeltaModel]) -> DeltaModel:
    """The fixed items that the cohorts took, and those of the fixed reference form."""
    if not isinstance(fixed, DeltaModel):
        raise InputError(f"The fixed items are for the {fixed.name} model. Give a table of deltas.")
    estimates = fixed.estimates
    taken = np.flatnonzero(np.isin(estimates.names, [name for cohort in cohorts for name in cohort.estimates.names]))
    if not taken.size:
        raise DesignError(f"None of the fixed items ({listing(estimates.names)}) is in the responses. Name them alike.")
    for cohort in cohorts:
        own = cohort.estimates
        for name, row, top in zip(own.names, positions(own.names, estimates.names), own.high - own.low, strict=True):
            if row >= 0 and top != estimates.high[row] - estimates.low[row]:
                raise InputError(f"Item {name} has another range of scores than its fixed deltas. Rename it.")
    return DeltaModel(estimates.take(np.union1d(taken, fixed.reference)).with_group_order([]))


def _join(cohorts: list[DeltaModel], responses: Responses) -> DeltaModel:
    """Link each cohort, as soon as it shares an item, to those before it."""
    pool, waiting = cohorts[0], cohorts[1:]
    if pool.estimates.groups:
        check_connected(responses, np.ones(len(responses.items), dtype=bool), through_groups=True)
    while waiting:
        cohort = next((cohort for cohort in waiting if usable_anchors(pool, cohort)), waiting[0])
        waiting.remove(cohort)
        pool = extend(pool, cohort, link_cohort(pool, cohort, usable_anchors(pool, cohort)))
    ordered = pool.estimates.take(pool.estimates.locate(list(dict.fromkeys(responses.items + pool.estimates.names))))
    return replace(pool, estimates=ordered.with_group_order(responses.groups))


def with_functions(model: DeltaModel, categories: Categories, kind: str) -> DeltaModel:
    """Regress every step on `measure`, over all who were given it. A step that has its function keeps it."""
    right, persons = categories.responses.added(partial(_knot_tallies, model))
    details = model.estimates.details.with_row_index()
    if "function" in details.columns and details["function"].count():
        kind = details["function"].drop_nulls()[0]
        persons[details["function"].is_not_null().to_numpy()] = 0
    open_rows = np.flatnonzero(persons.any(axis=1))
    if not open_rows.size:
        return model
    functions, statistics = fit_functions(kind, right[open_rows], np.maximum(persons, right)[open_rows])
    found = details[open_rows].with_columns(
        a=functions.a, b=functions.b, c=functions.c, **statistics, function=pl.lit(kind)
    )
    merged = pl.concat([found, details.join(found, on="index", how="anti")], how="diagonal_relaxed")
    fitted = replace(model, estimates=replace(model.estimates, details=merged.sort("index").drop("index")))
    varies = (model.delta * (1 - model.delta) > 0)[open_rows]
    unsure = found["item"].filter(np.isnan(statistics["b_se"]) & varies).unique(maintain_order=True)
    notice = (
        f"The response function of {listing(unsure)} is flat or a sheer step, so it has no standard errors. "
        "If the sample is not tiny, check the key."
    )
    return replace(fitted, notices=fitted.notices + ((notice,) if len(unsure) else ()))


def _knot_tallies(model: DeltaModel, responses: Responses) -> Floats:
    """(2, steps, knots): the persons who reached each step, and all who were given it."""
    rows, found = model.estimates.locate(responses.items), np.zeros((2, len(model.delta), len(KNOTS)))
    for block in responses.blocks(responses.small_booklets(POOLED_BELOW)):
        if scored := (block := replace(block, items=rows[block.items])).scored():
            given = model.sitting(block.with_a_score())
            counted = given if scored is block else model.sitting(scored)
            knots = _shared(model.carrier.carry(counted, model.reference, d_scores(counted.reached, counted.weights)))
            found[0, given.rows] += knots(given.reached)
            found[1, given.rows] += knots(np.ones((len(given.reached), 1)) if given.given is None else given.given)
    return found


def _shared(d: Floats) -> Callable[[Numbers], Floats]:
    """What sums a (persons, columns) matrix into (columns, knots), each person shared between the nearest two."""
    below, share = between_knots(d)
    shares, knots = np.column_stack([1 - share, share]), np.column_stack([below, below + 1])

    def tallies(matrix: Numbers, rows: slice) -> Floats:
        own = shares[rows].ravel()
        split = csc_array((own, knots[rows].ravel(), np.arange(0, len(own) + 1, 2)), (len(KNOTS), len(own) // 2))
        return split @ matrix[rows].astype(float)

    return lambda matrix: summed(partial(tallies, matrix), matrix, 1 << 19).T


def _notices(estimates: Estimates, group: str) -> tuple[str, ...]:
    names, errors = np.array(estimates.names), estimates.standard_errors()[0][:, 1:]
    constant = np.nansum(errors, axis=1) < 1e-9
    unreached = (errors < 1e-9).any(axis=1) | (np.diff(estimates.values[:, 1:]) == 0).any(axis=1)
    findings = {
        "Everyone in {group} has the same score on {items}: kept in the scores, left out of any link.": constant,
        "Scored as cumulative binary steps, since they are not binary: {items}.": estimates.high - estimates.low > 1,
        "Some possible scores on {items} do not occur in {group}.": unreached & ~constant,
    }
    return tuple(text.format(group=group, items=listing(names[at])) for text, at in findings.items() if at.any())


def _check_alike(tallies: list[Tally], responses: Responses, group: str) -> None:
    """Refuse to pool booklets whose persons do clearly differently on the items that they share."""
    large = sorted((t for t in tallies if t.products[0, 0] >= SMALLEST_GROUP), key=lambda t: -t.products[0, 0])[
        :COMPARED
    ]
    for k, one in enumerate(large):
        for other in large[k + 1 :]:
            if len(shared := np.intersect1d(one.items, other.items)) == len(one.items) == len(other.items):
                continue
            (mean, variance), (other_mean, other_variance) = (_subscore(part, shared) for part in (one, other))
            gap, sizes = abs(mean - other_mean), (one.products[0, 0], other.products[0, 0])
            if gap > max(
                4.5 * np.sqrt(variance / sizes[0] + other_variance / sizes[1]), 0.05 * np.sqrt(variance), 1e-9
            ):
                raise DesignError(
                    f"{responses.name}: within group {group}, persons who were given different items also differ "
                    f"on the items that they share ({listing(responses.items[item] for item in shared)}). Pooled "
                    "shares wrong would mix up item difficulty with ability. Name the populations in a form or "
                    "group column, or use a model that allows for this, such as --model 2pl."
                )


def _subscore(part: Tally, items: Any) -> tuple[float, float]:
    """The mean and variance of the total on some of a booklet's items."""
    terms = 1 + np.flatnonzero(np.isin(part.items, items)[part.steps.owner])
    mean = part.products[0, terms].sum() / part.products[0, 0]
    return mean, max(part.products[np.ix_(terms, terms)].sum() / part.products[0, 0] - mean**2, 0.0)
