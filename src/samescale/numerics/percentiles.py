"""Equipercentile matching of distributions on the scores 0, 1, 2, ..., for a batch of distributions at once.

A rank is held as the probability of the nearer tail, with a flag for the upper one, because ranks near 1 have no
precision left. Probabilities are (batch, scores), and points on the score scale are (batch, points).
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from samescale.numerics.arrays import Bools, Floats, Ints

TIE = 1e-12
"""Ranks that differ by less than this share of themselves are the same."""


def quantiles(values: Floats, *shares: float) -> list[float]:
    """As `np.nanquantile` gives them, which takes thirty times as long on a form's items. NaN if none is known."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return [np.nan] * len(shares)
    return np.interp(shares, np.arange(len(ordered)) / max(len(ordered) - 1, 1), ordered).tolist()


def median(values: Floats) -> float:
    return quantiles(values, 0.5)[0]


class Continuous(Protocol):
    """A discrete score distribution made continuous."""

    probabilities: Floats

    def tail(self, at: Floats, upper: Bools) -> Floats:
        """The probability below each point, or above it where `upper`."""

    def stretch(self, tail: Floats, upper: Bools) -> tuple[Floats, Floats]:
        """The lowest and the highest point with this tail. They differ across scores of probability 0."""

    def density(self, at: Floats) -> Floats: ...

    def rank_errors(self, at: Floats, upper: Bools, errors: Floats) -> Floats:
        """For a batch of one: the errors matrix of the distribution function, from that of the probabilities."""


class Uniform:
    """Each score's probability is spread evenly over the half point on either side (Kolen and Brennan, 2004)."""

    def __init__(self, probabilities: Floats) -> None:
        self.probabilities = probabilities
        batch, self._size = probabilities.shape
        cells, sums = np.zeros((2, batch, 2, self._size + 1))
        cells[:, 0, :-1], cells[:, 1, :-1] = probabilities, probabilities[:, ::-1]
        np.cumsum(cells[..., :-1], axis=2, out=sums[..., 1:])
        self._cells, self._before = cells.ravel(), sums.ravel()

    def tail(self, at: Floats, upper: Bools) -> Floats:
        depth = np.clip(np.where(upper, self._size - 0.5 - at, at + 0.5), 0, self._size)
        whole = depth.astype(np.int64)
        cell = self._first(upper) + whole
        return self._before[cell] + (depth - whole) * self._cells[cell]

    def stretch(self, tail: Floats, upper: Bools) -> tuple[Floats, Floats]:
        first = self._first(upper)
        near = np.where(tail > 0, self._depth(tail * (1 - TIE), first), 0.0)
        far = self._depth(tail * (1 + TIE), first)
        return np.where(upper, self._size - far, near) - 0.5, np.where(upper, self._size - near, far) - 0.5

    def density(self, at: Floats) -> Floats:
        cell = np.clip(np.floor(at + 0.5 + 1e-9), 0, self._size - 1).astype(np.int64)
        return np.take_along_axis(self.probabilities, cell, axis=1)

    def rank_errors(self, at: Floats, upper: Bools, errors: Floats) -> Floats:
        return np.where(upper, -1, 1) * Uniform(errors).tail(at, upper)

    def _first(self, upper: Bools) -> Ints:
        """Where each point's run of cells starts in the flat arrays."""
        return (2 * np.arange(len(self.probabilities))[:, None] + upper) * (self._size + 1)

    def _depth(self, tail: Floats, first: Ints) -> Floats:
        """The greatest distance from the end within which no more than `tail` lies, by bisection."""
        cell, last = first, first + self._size - 1
        for power in reversed(range(self._size.bit_length())):
            trial = np.minimum(cell + (1 << power), last)
            cell = np.where(self._before[trial] <= tail, trial, cell)
        return cell - first + np.minimum((tail - self._before[cell]) / np.maximum(self._cells[cell], 1e-305), 1)


def matched(chain: Sequence[Continuous]) -> list[Floats]:
    """Every score of the first distribution, and then its image after each link.

    `chain` holds the source and the target of each link in turn. A rank that falls on a run of empty scores gives
    its middle. If it also came from such a run, one run is laid along the other, so that a distribution matched to
    itself gives the identity.
    """
    shape = chain[0].probabilities.shape
    path: list[Floats] = [np.broadcast_to(np.arange(shape[1], dtype=float), shape)]
    share: Floats = np.full(shape, 0.5)
    last: tuple[Continuous, Floats, Bools] | None = None
    for source, target in zip(chain[::2], chain[1::2], strict=True):
        upper = _in_upper_half(source, path[-1])
        tail = source.tail(path[-1], upper)
        if last and isinstance(source, Uniform):
            tail = _sharpened(tail, upper, source, *last)
        last = target, tail, upper
        if isinstance(source, Uniform) and not source.probabilities.all():
            low, high = source.stretch(tail, upper)
            share = np.where(high - low > 0.5, (path[-1] - low) / np.maximum(high - low, 0.5), share)
        low, high = target.stretch(tail, upper)
        path.append(low + share * (high - low))
    return path


def matched_errors(chain: Sequence[Continuous], errors: Sequence[Floats]) -> Floats:
    """The errors matrix of the last of `matched`, from each distribution's (sources, scores) errors."""
    path = matched(chain)
    moved: Floats = np.zeros(path[0].shape)
    for k, (source, target) in enumerate(zip(chain[::2], chain[1::2], strict=True)):
        at, found = path[k], path[k + 1]
        upper, density = _in_upper_half(source, at), target.density(found)
        rank = source.rank_errors(at, upper, errors[2 * k]) + source.density(at) * moved
        rank -= target.rank_errors(found, upper, errors[2 * k + 1])
        moved = rank / np.where(density > 1e-290, density, np.inf)
    return moved


def equipercentile(new: Floats, base: Floats) -> Floats:
    """The base score with the same percentile rank as each new score, for one pair of distributions."""
    return matched([Uniform(new[None]), Uniform(base[None])])[-1][0]


def equipercentile_errors(new: Floats, base: Floats, new_errors: Floats, base_errors: Floats) -> Floats:
    """The errors matrix of `equipercentile`, from the (sources, scores) errors of the two distributions."""
    return matched_errors([Uniform(new[None]), Uniform(base[None])], [new_errors, base_errors])


def _sharpened(
    tail: Floats, upper: Bools, source: Uniform, before: Continuous, last_tail: Floats, last_upper: Bools
) -> Floats:
    """A point a hair inside the end of the scale has lost its precision, so its tail is scaled from the last link's."""
    had, has = (np.where(upper, d.probabilities[:, -1:], d.probabilities[:, :1]) for d in (before, source))
    return np.where((upper == last_upper) & (last_tail < had), last_tail / np.maximum(had, 1e-305) * has, tail)


def _in_upper_half(distribution: Continuous, at: Floats) -> Bools:
    median = (np.cumsum(distribution.probabilities, axis=1) < 0.5).sum(axis=1, keepdims=True)
    return at > median
