"""Do two groups differ on an item, among persons with the same matching score?"""

import numpy as np
from scipy.sparse import csc_array

from samescale.numerics.arrays import Floats, Ints, Numbers, chunks


def stratified_counts(scores: Numbers, stratum: Ints, strata: int, categories: int) -> Floats:
    """Persons per (item, stratum, category). `scores` is (persons, items); a negative one is not counted."""
    counts = np.zeros((scores.shape[1], strata, categories))
    for span in chunks(scores, 1 << 20):
        persons = len(stratum[span])
        members = csc_array((np.ones(persons, np.float32), stratum[span], np.arange(persons + 1)), (strata, persons))
        part = scores[span]
        for category in range(1, categories):
            counts[:, :, category] += (members @ (part == category).astype(np.float32)).T
        counts[:, :, 0] += np.bincount(stratum[span], minlength=strata)
        if part.min() < 0:
            counts[:, :, 0] -= (members @ (part < 0).astype(np.float32)).T
    counts[:, :, 0] -= counts[:, :, 1:].sum(axis=2)
    return counts


def mantel_haenszel(reference: Floats, focal: Floats) -> tuple[Floats, Floats]:
    """Each item's common log odds ratio and z, both positive if it is harder for the focal group.

    The counts are (items, strata, categories). With more than two categories these are Liu and Agresti's (1996)
    cumulative odds ratio and Mantel's (1963) test; with two they are Mantel and Haenszel's (1959).
    """
    shortfall, spread = _shortfall(reference, focal)
    favours_reference, favours_focal, _ = _cross_products(reference, focal)
    sums = np.maximum([favours_reference.sum(axis=(1, 2)), favours_focal.sum(axis=(1, 2))], 0.1)
    return np.log(sums[0] / sums[1]), shortfall / spread


def continuity_corrected(reference: Floats, focal: Floats) -> Floats:
    """The size of z for items with two scores, less half a step: the root of the usual chi-square."""
    shortfall, spread = _shortfall(reference, focal)
    seen = (reference + focal).sum(axis=1) > 0
    step = seen.shape[1] - 1 - np.argmax(seen[:, ::-1], axis=1) - np.argmax(seen, axis=1)
    corrected: Floats = np.maximum(np.abs(shortfall) - step / 2, 0) / spread
    return corrected


def log_odds_error(reference: Floats, focal: Floats) -> Floats:
    """Robins, Breslow and Greenland's (1986) standard error. NaN for an item with more than two scores."""
    favours_reference, favours_focal, agreeing = _cross_products(reference, focal)
    seen = (reference + focal).sum(axis=1) > 0
    step = np.argmax(seen, axis=1).clip(max=seen.shape[1] - 2)[:, None, None]
    r, s, p = (np.take_along_axis(x, step, axis=2)[..., 0] for x in (favours_reference, favours_focal, agreeing))
    r_sum, s_sum = (np.maximum(x.sum(axis=1, keepdims=True), 0.1) for x in (r, s))
    variance = ((p / r_sum + (1 - p) / s_sum) * (r / r_sum + s / s_sum)).sum(axis=1) / 2
    return np.where(seen.sum(axis=1) == 2, np.sqrt(variance), np.nan)


def standardised_difference(reference: Floats, focal: Floats) -> Floats:
    """The focal group's mean item score less that of a reference group matched to it, in SDs of the item."""
    points, in_reference, in_focal = np.arange(reference.shape[2]), reference.sum(axis=2), focal.sum(axis=2)
    gaps = (focal @ points - in_focal * (reference @ points) / np.maximum(in_reference, 1)) * (in_reference > 0)
    both = (reference + focal).sum(axis=1)
    shares = both / np.maximum(both.sum(axis=1, keepdims=True), 1)
    variance = shares @ points**2 - (shares @ points) ** 2
    matched = np.maximum((in_focal * (in_reference > 0)).sum(axis=1), 1)
    difference: Floats = gaps.sum(axis=1) / matched / np.sqrt(np.where(variance > 1e-9, variance, np.nan))
    return difference


def _shortfall(reference: Floats, focal: Floats) -> tuple[Floats, Floats]:
    """The points by which the focal group falls short of its share, and their SD if the groups do not differ."""
    both, points = reference + focal, np.arange(reference.shape[2])
    in_reference, in_focal = reference.sum(axis=2), focal.sum(axis=2)
    persons = np.maximum(in_reference + in_focal, 1)
    mean = both @ points / persons
    spread = both @ points**2 - persons * mean**2
    variance = (in_reference * in_focal * spread / (persons * np.maximum(persons - 1, 1))).sum(axis=1)
    return (in_focal * mean - focal @ points).sum(axis=1), np.sqrt(np.where(variance > 1e-9, variance, np.nan))


def _cross_products(reference: Floats, focal: Floats) -> tuple[Floats, Floats, Floats]:
    """For the 2 x 2 table at each (item, stratum, step): ad/n, bc/n and (a + d)/n."""
    reference_below, focal_below = (np.cumsum(counts, axis=2)[..., :-1] for counts in (reference, focal))
    in_reference, in_focal = reference.sum(axis=2, keepdims=True), focal.sum(axis=2, keepdims=True)
    persons, reference_above = np.maximum(in_reference + in_focal, 1), in_reference - reference_below
    return (
        reference_above * focal_below / persons,
        reference_below * (in_focal - focal_below) / persons,
        (reference_above + focal_below) / persons,
    )
