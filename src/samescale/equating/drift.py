"""Anchor drift from two sets of item difficulties on one scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from samescale.data.matching import positions
from samescale.data.responses import Responses
from samescale.models.core.estimates import NARROWEST, Population
from samescale.models.core.linking import Link, relocate
from samescale.models.core.model import Model
from samescale.numerics.arrays import Floats, Ints, Numbers
from samescale.numerics.percentiles import quantiles
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.quadrature import normal_weights

SMALLEST_SPREAD = 0.01


def difficulties(model: Model, anchors: Sequence[str]) -> tuple[Floats, Floats]:
    """The anchors' difficulties in the family's own unit, and their variances (0 if unknown)."""
    estimates = model.estimates
    items = estimates.locate(anchors)
    values = estimates.values[items]
    gradients = slot_derivatives(lambda moved: model.difficulty(items, moved), values)
    blocks = map(estimates.covariance_of, estimates.item_parameters(items))
    variances = [gradient @ block @ gradient for gradient, block in zip(gradients, blocks, strict=True)]
    return model.difficulty(items, values), np.array(variances)


def displacements(
    model: Model, together: Responses, anchors: Sequence[str], on_new: Sequence[str]
) -> tuple[Floats, Floats]:
    """The difficulty at which each anchor would have its observed mean score in the base group, and in the new.

    Each curve is slid along the ability scale until it fits that group. An anchor that was set aside is two items
    in the model, and each is slid on its own. `on_new` has the model's name for each in the new group.
    """
    names, (persons, sums) = together.items, together.added(_takers_and_points)
    found = []
    for side, own in ((slice(0, 1), anchors), (slice(1, None), on_new)):
        at = positions(own, names)
        found.append(
            _slid(model, model.estimates.locate(own), model.estimates.groups[side], persons[side, at], sums[side, at])
        )
    return found[0], found[1]


def _takers_and_points(together: Responses) -> Floats:
    """(2, groups, items)."""
    booklets, totals = together.booklets, np.zeros((2, len(together.groups), len(together.items) + 1))
    if len(booklets.group) > len(together) / 500:
        cells = (booklets.group[:, None] * totals.shape[2] + booklets.items + 1)[together.booklet].ravel()
        sums = [np.bincount(cells, weights, totals[0].size) for weights in (None, together.scores.ravel())]
        return np.array(sums, dtype=float).reshape(totals.shape)[:, :, 1:]
    for block in together.blocks():
        totals[0, booklets.group[block.booklet], block.items] += len(block.scores)
        totals[1, booklets.group[block.booklet], block.items] += block.scores.sum(axis=0, dtype=float)
    return totals[:, :, :-1]


def _slid(model: Model, items: Ints, groups: Sequence[Population], persons: Numbers, sums: Numbers) -> Floats:
    """`persons` and `sums` are (groups, items)."""
    values, points, shifts = model.estimates.values[items], Model.scoring(model, items).points, np.linspace(-4, 4, 81)
    middle = np.mean([group.mean for group in groups])
    theta = middle + np.linspace(-12, 12, 241)
    curves = np.einsum("ic,icn->in", points, model.probabilities(items, values, theta))
    expected = np.zeros((len(items), len(shifts)))
    for group, count in zip(groups, persons, strict=True):
        weights = normal_weights(theta, group.mean + shifts[:, None], np.fmax(group.sd, NARROWEST))
        expected += count[:, None] * (curves @ weights.T)
    eased = [np.interp(total, row, shifts) for total, row in zip(sums.sum(axis=0), expected, strict=True)]
    moved = [model.rescale(items[[k]], values[[k]], 1.0, -shift) for k, shift in enumerate(eased)]
    return model.difficulty(items, np.vstack(moved))


def linked_drift(base: Model, new: Model, link: Link, anchors: Sequence[str], used: Sequence[str]) -> pl.DataFrame:
    """The table anchors.csv for two calibrations and the link between them."""
    estimates, size = new.estimates, base.estimates.size
    held = replace(link, base_gradient=np.zeros((2, size)), new_gradient=np.zeros((2, estimates.size)))
    (before, variance), (after, new_variance) = (
        difficulties(base, anchors),
        difficulties(relocate(base, new, held), anchors),
    )
    return drift_table(anchors, before, after, variance + new_variance, used)


def drift_table(
    anchors: Sequence[str], base: Floats, new: Floats, variance: Floats, used: Sequence[str]
) -> pl.DataFrame:
    """The table anchors.csv. Without sampling variances, z is the robust z of the drifts."""
    drift = new - base
    z = drift / np.sqrt(np.where(variance > 0, variance, np.nan)) if variance.any() else robust_z(drift)
    table = pl.DataFrame({"item": list(anchors), "base": base, "new": new, "drift": drift, "z": z})
    return table.fill_nan(None).with_columns(used=pl.col("item").is_in(list(used)))


def robust_z(drift: Floats) -> Floats:
    """Distance from the median in units of 0.74 interquartile ranges (Huynh and Meyer, 2010).

    The unit has a floor, so that an outlier still stands out among anchors that agree exactly.
    """
    if np.isnan(drift).all():
        return drift
    lower, median, upper = quantiles(drift, 0.25, 0.5, 0.75)
    return (drift - median) / max(0.74 * (upper - lower), SMALLEST_SPREAD)
