"""Finding the anchors that have drifted, from two tables of parameters alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from samescale.equating.drift import SMALLEST_SPREAD, robust_z
from samescale.equating.screening import FEWEST_KEPT, LARGE
from samescale.errors import SamescaleError
from samescale.models.core.linking import Link
from samescale.models.core.model import Model
from samescale.models.core.moment_link import slopes
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.newton import increasing_root
from samescale.numerics.percentiles import median
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.quadrature import normal_weights

Line = TypeVar("Line")

SIGNIFICANT = 3.0


@dataclass(frozen=True, eq=False)
class Drift:
    """One value per anchor. Positive is harder than before."""

    displacement: Floats
    error: Floats
    """NaN where unknown."""
    logits: Floats
    """How many log odds one unit of displacement is."""
    overstated: bool = False
    """Whether `error` lacks the covariances between an item's slope and difficulty, which would lower it."""

    @cached_property
    def z(self) -> Floats:
        return self.displacement / self.error if np.isfinite(self.error).any() else robust_z(self.displacement)

    def against(self, used: Bools) -> tuple[Floats, Bools]:
        """How far each anchor stands out from the used ones' median, as a z; and whether significantly and far.

        If the errors are overstated, an anchor that is far out among its peers needs only two of them.
        """
        gap = self.displacement - median(self.displacement[used])
        robust = np.abs(gap) / max(1.4826 * median(np.abs(gap[used])), SMALLEST_SPREAD)
        sampling = np.abs(gap) / self.error
        if self.overstated:
            sampling = np.clip(robust, sampling, sampling * SIGNIFICANT / 2)
        z = np.where(np.isnan(sampling), robust, sampling)
        return z, (z > SIGNIFICANT) & (np.abs(gap * self.logits) > LARGE)

    def notices(self, anchors: Sequence[str], used: Sequence[str], reasons: Mapping[str, str]) -> list[str]:
        """On each anchor that was left out, and on each that has drifted but was used."""
        kept, notices = among(anchors, used), []
        for row in np.flatnonzero(~kept | self.against(kept)[1]).tolist():
            name, z, size = anchors[row], self.z[row], self.displacement[row] * self.logits[row]
            change = f"{'harder' if size > 0 else 'easier'} by {abs(size):.2f} logits (z = {z:.1f})"
            if name not in used:
                notices.append(
                    f"Anchor {name} {reasons.get(name, f'has become {change}')}, so it is left out of the link."
                )
            elif len(used) >= FEWEST_KEPT:
                notices.append(f"Anchor {name} has become {change}, but is in the link. --drop {name} leaves it out.")
        return notices


def among(anchors: Sequence[str], chosen: Collection[str]) -> Bools:
    chosen = set(chosen)
    return np.array([name in chosen for name in anchors], dtype=bool)


def purify(
    anchors: Sequence[str],
    usable: Sequence[str],
    keep: Collection[str],
    measure: Callable[[Sequence[str]], tuple[Line, Drift]],
) -> tuple[list[str], Line, Drift]:
    """Set aside one anchor at a time until none stands out or half are gone; `measure` links on the given anchors.

    An anchor pulls the link towards itself, so the likeliest few are each judged under the link without it.
    """
    used, names, protected = among(anchors, usable), np.array(anchors), among(anchors, keep)
    line, drift = measure(usable)
    while used.sum() > max(FEWEST_KEPT, (len(usable) + 1) // 2):
        z, flagged = drift.against(used)
        suspects = np.flatnonzero(used & ~protected & (np.abs(drift.displacement * drift.logits) > LARGE / 4) & (z > 1))
        for suspect in suspects[np.lexsort((-z[suspects], ~flagged[suspects]))][:3]:
            others = used & (np.arange(len(used)) != suspect)
            try:
                without = measure(names[others].tolist())
            except SamescaleError:
                continue
            if without[1].against(others)[1][suspect]:
                used, (line, drift) = others, without
                break
        else:
            break
    return names[used].tolist(), line, drift


def curve_drift(base: Model, new: Model, link: Link, anchors: Sequence[str], unit: float) -> Drift:
    """How far each anchor's linked curve has to slide to give the expected score that its base curve gives.

    For parallel curves this is the change in difficulty. Otherwise it is far steadier than that change, since errors
    in a, b and c largely cancel. The persons are normal with SD `unit`, halfway between the test and the item.
    """
    in_base, in_new = base.estimates.locate(anchors), new.estimates.locate(anchors)
    base_values, new_values = base.estimates.values[in_base], new.estimates.values[in_new]
    located = base.difficulty(in_base, base_values)
    known = np.isfinite(located + new.difficulty(in_new, new_values))
    middle = median(located[known])
    centres = middle + np.clip(np.nan_to_num(located - middle) / 2, -3 * unit, 3 * unit)
    theta = middle + unit * np.linspace(-14, 14, 141)
    own_theta = (theta - link.intercept) / link.slope

    def weights(shift: Floats) -> Floats:
        return normal_weights(theta, (centres + shift)[:, None], unit)

    def expected(model: Model, items: Ints, values: Floats, nodes: Floats) -> Floats:
        return model.true_scores(items, values, nodes, Model.scoring(model, items))

    after = expected(new, in_new, new_values, own_theta)
    still, reach = weights(np.zeros(len(centres))), np.full(len(centres), 6 * unit)
    target = (expected(base, in_base, base_values, theta) * still).sum(axis=1)
    direction = np.sign(after[:, -1] - after[:, 0])
    shift = increasing_root(
        lambda s: direction * ((after * weights(s)).sum(axis=1) - target), -reach, reach, 1e-9 * unit
    )
    error = np.full(len(anchors), np.nan)
    if base.estimates.covariance is not None or new.estimates.covariance is not None:
        slid = weights(shift)
        lever = slid * (theta - (centres + shift)[:, None]) / unit**2
        rise = np.where(direction == 0, 1.0, (after * lever).sum(axis=1))
        by_slope = (after * (lever * own_theta - slid / link.slope)).sum(axis=1) / rise
        by_link = np.column_stack([by_slope, np.ones(len(anchors))])
        by_base = slot_derivatives(lambda v: (expected(base, in_base, v, theta) * still).sum(axis=1), base_values)
        by_new = slot_derivatives(lambda v: (expected(new, in_new, v, own_theta) * slid).sum(axis=1), new_values)
        variance = _variance(base, in_base, by_base / rise[:, None], by_link, link.base_gradient)
        variance += _variance(new, in_new, -by_new / rise[:, None], by_link, link.new_gradient)
        error = np.sqrt(np.where(variance > 1e-12 * unit**2, variance, np.nan))
    logits = (np.abs(slopes(base, in_base)[0]) + np.abs(slopes(new, in_new)[0]) / link.slope) / 2
    overstated = slopes(base, in_base)[1].any() and (base.estimates.only_variances or new.estimates.only_variances)
    return Drift(np.where(known, shift, np.nan), error, logits, bool(overstated))


def _variance(model: Model, items: Ints, own: Floats, by_link: Floats, link_gradient: Floats) -> Floats:
    """Of figures that each depend on one item's slots, by `own`, and on the link, which depends on these items."""
    places = model.estimates.item_parameters(items).ravel()
    covariance, of_link = model.estimates.covariance_of(places), link_gradient[:, places]
    blocks = covariance.reshape(*own.shape, *own.shape)[np.arange(len(own)), :, np.arange(len(own))]
    with_link = covariance @ of_link.T
    across = np.einsum("is,isk,ik->i", own, with_link.reshape(*own.shape, 2), by_link)
    return (
        np.einsum("is,ist,it->i", own, blocks, own)
        + 2 * across
        + (by_link @ (of_link @ with_link) * by_link).sum(axis=1)
    )
