"""Starting values: from the items' means and covariances, or from a simpler model's estimates."""

from collections.abc import Iterable

import numpy as np
from scipy.special import logit

from samescale.models.core.shape import KNOTS
from samescale.models.irt.curves import STEPS, A, C, as_intercepts
from samescale.models.irt.likelihood import Likelihood
from samescale.models.irt.patterns import Batch, Expanded, Patterns
from samescale.models.irt.sample import Sample
from samescale.numerics.arrays import Bools, Floats

FLATTENING = 0.35
"""Over a standard normal group, logistic(a theta + d) averages about logistic(d / sqrt(1 + this a^2))."""
DOUBT = 30
"""An item's own covariance counts as much as the typical one when so many persons differ from the rest on it."""


def start(
    sample: Sample, patterns: Patterns, kinds: tuple[Bools, Bools, Bools], earlier: tuple[Likelihood, Floats] | None
) -> tuple[Floats, Floats]:
    """The items' rows and the groups'. `kinds` marks the items that guess, are graded, and share their slope."""
    guesses, graded, common = kinds
    counts = np.where(np.arange(sample.counts.shape[1]) <= sample.categories.tops[:, None], sample.counts + 0.3, 0.0)
    shares = counts / counts.sum(axis=1, keepdims=True)
    rows, means = _from_moments(sample, patterns, shares, graded, common)
    moments = np.zeros((len(means), 2 + len(KNOTS) * (sample.options.shape == "smooth")))
    moments[:, 0], moments[:, 1] = means, 1.0
    if earlier is not None:
        likelihood, free = earlier
        before, moments[:, : likelihood.group_slots] = likelihood.split(likelihood.full(free))
        same = np.zeros(len(rows), dtype=bool)
        for bundle in likelihood.bundles:
            same[bundle.items] = graded[bundle.items] == (bundle.kind == "graded")
        kept = same & (np.isnan(before[:, C]) | guesses) & (np.abs(before[:, A]) < 4) & (sample.minority > 0)
        rows[kept] = before[kept]
    if (bare := guesses & np.isnan(rows[:, C])).any():
        rows[bare] = _with_floor(rows[bare], shares[bare, 1], sample.options.guessing)
    if (held := sample.is_fixed).any():
        (unit, origin), fixed = sample.scale, sample.fixed
        values = np.column_stack([fixed[:, A] * unit, fixed[:, C], (fixed[:, STEPS] - origin) / unit])
        rows[held] = as_intercepts(values, graded)[held]
    if common.any():
        rows[common & ~held, A] = np.median(rows[common & held if (common & held).any() else common, A])
    return rows, moments


def _from_moments(
    sample: Sample, patterns: Patterns, shares: Floats, graded: Bools, common: Bools
) -> tuple[Floats, Floats]:
    """Items that give about the observed scores and one common factor's covariances; and the groups' means."""
    tops, scores = sample.categories.tops, np.arange(shares.shape[1])
    mean = shares @ scores
    variance = shares @ scores**2 - mean**2
    answers, gaps, products, pairs = _sums(patterns, mean, len(sample.categories.responses.groups))
    # The slope is the covariance with ability over the variance that ability leaves (Stein's lemma).
    relative = products / np.maximum(pairs, 1e-9) / np.sqrt(variance)
    weights = pairs * (sample.minority > 0) + 1e-9
    typical = np.sqrt(np.clip(products.sum() / (weights @ np.sqrt(variance)) / np.sqrt(variance).mean(), 0.03, 0.6))
    own = sample.minority / (sample.minority + DOUBT) * ~common * (pairs > 0)
    correlation = own * relative / (typical * np.sqrt(variance).mean()) + (1 - own) * typical
    correlation = np.clip(np.where(np.abs(correlation) < 0.05, 0.05, correlation), -0.5, 0.85)
    loading = correlation * np.sqrt(variance)
    reached = np.where(scores[1:] <= tops[:, None], 1 - np.cumsum(shares, axis=1)[:, :-1], np.nan)
    spread = np.where(graded, np.nansum(reached * (1 - reached), axis=1), variance)
    slope = np.clip(loading / spread / (1 - np.where(graded, 0.7, 1) * correlation**2), -2, 3)
    slope = np.where(sample.minority > 0, slope, np.where(graded, 1.0, tops**-0.5))
    stretch = np.where(sample.minority > 0, np.sqrt(1 + FLATTENING * slope**2), 1.2)[:, None]
    odds = np.log(np.where(np.isnan(reached), np.nan, shares[:, 1:]) / shares[:, :1])
    # As if ability were normal among those with each score, with a mean that rises in proportion.
    odds -= (slope * loading / variance)[:, None] * scores[1:] * (scores[1:] / 2 - mean[:, None])
    intercepts = np.where((graded | (tops == 1))[:, None], stretch * logit(reached), odds)
    means: Floats = np.zeros(len(answers))
    if len(means) > 1 and not sample.is_fixed.any():
        means, takers = _group_means(answers * loading**2 / variance, gaps * loading / variance)
        intercepts -= (slope * takers * (sample.minority > 0))[:, None] * np.where(graded[:, None], 1, scores[1:])
    return np.column_stack([slope, np.full(len(tops), np.nan), intercepts]), means


def _sums(patterns: Patterns, mean: Floats, groups: int) -> tuple[Floats, Floats, Floats, Floats]:
    """By (group, item), the answers and their gaps from the item's `mean`. By item, the products of its gaps with
    those of the same person's other answers, less what the groups account for; and how many such products there are.
    """

    def of_batch(batch: Batch, expanded: Iterable[Expanded]) -> tuple[Batch, Floats]:
        sums, columns = np.zeros((4, len(batch.items))), np.concatenate([part.columns for part in batch.parts])
        for indicators, counts in expanded:
            pairs = list(zip(batch.parts, indicators, strict=True))
            given = np.concatenate([np.ones_like(x[0]) if part.complete else x.sum(axis=0) for part, x in pairs])
            gaps = np.concatenate([np.einsum("k,kin->in", part.categories, x) for part, x in pairs])
            gaps -= given * mean[batch.items[columns], None].astype(np.float32)
            answers, total, others = given @ counts, gaps @ counts, given @ (counts * (given.sum(axis=0) - 1))
            gaps -= given * (total / np.maximum(answers, 1e-9))[:, None]
            sums[:, columns] += answers, total, gaps @ (counts * gaps.sum(axis=0)) - gaps**2 @ counts, others
        return batch, sums

    totals = np.zeros((4, groups, len(mean)))
    for batch, sums in patterns.mapped(of_batch, np.float32):
        totals[:, batch.group, batch.items] += sums
    return totals[0], totals[1], totals[2].sum(axis=0), totals[3].sum(axis=0)


def _group_means(weights: Floats, evidence: Floats) -> tuple[Floats, Floats]:
    """The groups' means, with the first at 0, and those of each item's takers: a two-way fit by least squares.

    `evidence` is `weights` times how far each group seems to stand above an item's takers, as (groups, items).
    """
    shares = weights / np.maximum(weights.sum(axis=0), 1e-9)
    first = np.argmax(weights.sum(axis=1) > 0)
    system = np.diag(weights.sum(axis=1) + 0.01) - weights @ shares.T
    means = np.linalg.solve(system, evidence.sum(axis=1) - shares @ evidence.sum(axis=0))
    means = np.clip(means - means[first], -6, 6) * (weights.sum(axis=1) > 0)
    return means, means @ shares


def _with_floor(rows: Floats, share_right: Floats, guessing: float) -> Floats:
    """2PL items as 3PL items with about the same share right, by the probit approximation."""
    floor = np.minimum(0.8 * guessing, share_right / 2)
    known = (share_right - floor) / (1 - floor)
    slope = rows[:, A] * np.sqrt(share_right / known)
    before, after = (np.sqrt(1 + FLATTENING * a**2) for a in (rows[:, A], slope))
    rows[:, 2] = after * (rows[:, 2] / before + logit(known) - logit(share_right))
    rows[:, A], rows[:, C] = slope, floor
    return rows
