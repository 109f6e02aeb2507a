"""The reliability of a sum of parts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks
from samescale.numerics.threads import summed

FEWEST_PAIRS = 10


def cross_products(scores: Numbers) -> Floats:
    """Of a column of ones and the columns of (persons, parts). They add up over persons, exactly for small integers."""
    kind: Any = np.float32 if scores.dtype.itemsize == 1 else np.float64

    def products(span: slice) -> Floats:
        own = scores[span]
        terms = np.empty((len(own), 1 + own.shape[1]), kind)
        terms[:, 0], terms[:, 1:] = 1, own
        return terms.T @ terms

    return summed(products, scores)


def covariance_matrix(scores: Numbers) -> Floats:
    """Of the columns of (persons, parts), dividing by the number of persons."""
    means = cross_products(scores) / len(scores)
    return means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:])


def alpha(covariance: Floats) -> float:
    """Cronbach's (1951) alpha, which is KR-20 for right-or-wrong items; NaN if the parts' sum does not vary."""
    count, total = len(covariance), covariance.sum()
    if count < 2 or total <= 1e-12:
        return float("nan")
    return float(count / (count - 1) * (1 - np.trace(covariance) / total))


def alpha_without_each(covariance: Floats) -> Floats:
    count, variance = len(covariance), np.diag(covariance)
    if count < 3:
        return np.full(count, np.nan)
    total = covariance.sum() - 2 * covariance.sum(axis=0) + variance
    share: Floats = (variance.sum() - variance) / np.where(total > 1e-12, total, np.nan)
    return (count - 1) / (count - 2) * (1 - share)


def hoyt(scores: Numbers, given: Bools, means: Floats) -> float:
    """Alpha by Hoyt's (1941) analysis of variance, which also serves where persons were given different parts."""
    sums, squares = np.zeros((2, len(scores)))
    for span in chunks(scores):
        deviations = np.where(given[span], scores[span] - means, 0)
        sums[span], squares[span] = deviations.sum(axis=1), np.square(deviations).sum(axis=1)
    parts = given.sum(axis=1)
    sums, squares, parts = (values[parts > 1] for values in (sums, squares, parts))
    between = np.sum(sums**2 / parts)
    if between <= 1e-12:
        return float("nan")
    return float(1 - (squares.sum() - between) / np.sum(parts - 1) / (between / len(parts)))


def lambda2(covariance: Floats) -> float:
    """Guttman's (1945) second lower bound, from the parts' covariances; NaN if their sum does not vary."""
    count, total = len(covariance), covariance.sum()
    if count < 2 or total <= 1e-12:
        return float("nan")
    between = covariance - np.diag(np.diag(covariance))
    return float((between.sum() + np.sqrt(count / (count - 1) * np.square(between).sum())) / total)


def mean_lambda2(pieces: Iterable[tuple[Ints, Floats, Bools]], parts: int) -> float:
    """Lambda-2 of each person's own parts, averaged. A covariance is taken over all who were given both parts.

    Each piece has some of the parts, and for some of the persons their scores (0 if not given) and what was given.
    NaN if a pair of parts typically has too few persons.
    """
    moments, layouts = np.zeros((3, parts, parts)), []
    for own, scores, given in pieces:
        had = given.astype(float)
        moments[:, own[:, None], own] += had.T @ had, scores.T @ had, scores.T @ scores
        layouts.append((own, given))
    pairs, sums, products = moments
    if np.median(pairs[pairs > 0]) < FEWEST_PAIRS:
        return float("nan")
    means = sums.diagonal() / np.maximum(pairs.diagonal(), 1)
    between = (products - sums * means - (sums * means).T + pairs * np.outer(means, means)) / np.maximum(pairs, 1)
    variances = between.diagonal().copy()
    np.fill_diagonal(between, 0)
    figures, squared = [], between**2
    for own, given in layouts:
        had = given.astype(float)
        shared, squares = (np.vecdot(had @ matrix[np.ix_(own, own)], had) for matrix in (between, squared))
        count, total = had.sum(axis=1), shared + had @ variances[own]
        known = (count > 1) & (total > 1e-12)
        figures.append((shared + np.sqrt(count / np.maximum(count - 1, 1) * squares))[known] / total[known])
    return float(found.mean()) if len(found := np.concatenate(figures)) else float("nan")


def weighted_mean(figures: list[float], sizes: list[int]) -> float:
    """Of the figures that exist."""
    known = np.isfinite(figures)
    return float(np.average(np.array(figures)[known], weights=np.array(sizes)[known])) if known.any() else float("nan")
