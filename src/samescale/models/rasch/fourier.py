"""The symmetric function of one total on one booklet, for very many such cells at once.

At any ability, the chance of the total is its symmetric function times a known factor. It is also a Fourier
coefficient of the product of the items' characteristic functions. Near the ability that suits the total, that chance is
large and a dozen frequencies give it to the last digits. Cells that suit the same ability share the items' functions,
so the logarithms of their products are one matrix product. `numerics.symmetric` gives every total of a few booklets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samescale.data.booklets import by_label
from samescale.models.rasch.steps import category_curves, steps_of
from samescale.numerics.arrays import Bools, Floats, Ints, chunks
from samescale.numerics.sparse_products import pair_sums
from samescale.numerics.symmetric import IMPOSSIBLE

Complexes = NDArray[np.complexfloating[Any, Any]]

NEGLIGIBLE = -30.0
"""The logarithm of a chance that may be dropped."""
RAREST = 1e-3
"""A total that is rarer at every ability, as gaps in the items' scores can make it, would lose digits."""
REACH = 3
"""The tails at one ability are bounded from those this many nodes away."""
TIED = 0.003
"""In logits. Dividing by a smaller difference of two difficulties would lose digits."""


def indicators(weights: Floats) -> tuple[Ints, Ints]:
    """The item and the score of each possible score above 0."""
    item, slot = np.nonzero(weights[:, 1:] > IMPOSSIBLE / 2)
    return item, slot + 1


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Of cells that suit one ability."""

    cells: Ints
    logs: Floats
    """Of the cells' symmetric functions."""
    given: Floats
    """(cells, items): 1 or 0."""
    terms: Complexes
    """(cells, frequencies): each one's part in the chance of the total. Their real parts add up to 1."""
    weights: Floats
    item: Ints
    score: Ints
    """Per indicator."""
    ratios: Complexes
    """(frequencies, indicators): its part in its item's characteristic function."""

    def moment(self, power: int) -> Floats:
        """(cells, items): the mean of this power of each item's score, given the total."""
        ratios = np.zeros((self.given.shape[1], len(self.ratios)), complex)
        np.add.at(ratios, self.item, (self.ratios * self.score**power).T)
        return self._real_products(ratios) * self.given

    def expected_counts(self, persons: Floats) -> Floats:
        """Of each indicator given the total, summed over the cells' persons."""
        by_item = _complex_sums(self.given, self.terms * persons[:, None])
        counts: Floats = (by_item[self.item] * self.ratios.T).real.sum(axis=1)
        return counts

    def covariance(self, persons: Floats) -> Floats:
        """Of the indicators given the total, summed over the cells' persons."""
        has, root = self.given.take(self.item, axis=1), np.sqrt(persons)[:, None]
        shares, terms = self._real_products(self.ratios.T) * has * root, self.terms * persons[:, None]
        together = self._binary_pairs(shares * root, has, terms) if self.weights.shape[1] == 2 else None
        together = self._pairs(terms) if together is None else together
        # Two scores on one item exclude each other.
        together[self.item[:, None] == self.item] = 0
        return together + np.diag(root[:, 0] @ shares) - shares.T @ shares

    def _pairs(self, terms: Complexes) -> Floats:
        """How many persons to expect with both of two items' indicators."""
        # Where an item's function is nearly 0, its ratios would magnify the rounding of cells that lack the item.
        gain = np.abs(self.terms).max(axis=0, initial=0) * np.abs(self.ratios).max(axis=1, initial=0) ** 2
        both = pair_sums(self.given > 0, terms.view(float), subtract=gain.max() < 100).view(complex)
        ratios = np.ascontiguousarray(self.ratios.T)
        together, turned = np.empty((len(self.item),) * 2), ratios.conj().view(float)
        for item, (first, last) in enumerate(pairwise(np.searchsorted(self.item, range(len(both) + 1)))):
            together[first:last] = turned[first:last] @ (both[item].take(self.item, axis=0) * ratios).view(float).T
        return together

    def _binary_pairs(self, counts: Floats, has: Floats, terms: Complexes) -> Floats | None:
        """`_pairs` in one product, or None if many items are `TIED`.

        The odds of right-wrong against wrong-right are known, so the margins fix two items' table.
        """
        easiness = np.diff(self.weights)[self.item]
        tied = np.abs(gaps := easiness.T - easiness) < TIED
        first, second = np.nonzero(np.triu(tied, 1))
        if len(first) > 10 * len(tied):
            return None
        right = counts.T @ has
        together: Floats = right + (right - right.T) / np.expm1(np.where(tied, 1.0, gaps.clip(-100, 100)))
        both = _complex_sums(has.take(first, axis=1) * has.take(second, axis=1), terms)
        own = (both.T * self.ratios[:, first] * self.ratios[:, second]).real.sum(axis=0)
        together[first, second] = together[second, first] = own
        return together

    def _real_products(self, ratios: Complexes) -> Floats:
        """The real part of `terms @ ratios.T`, at half the work."""
        products: Floats = self.terms.view(float) @ np.ascontiguousarray(ratios.conj()).view(float).T
        return products


def _complex_sums(marks: Floats, terms: Complexes) -> Complexes:
    """`marks.T @ terms`, at half the work."""
    return (marks.T @ terms.view(float)).view(complex)


def spectra(weights: Floats, given: Bools, totals: Ints) -> Iterator[Spectrum]:
    """For cells with the items `given`, as (cells, items), and these totals. Those below `RAREST` are left out."""
    theta, (item, score) = _abilities(weights, given.sum(axis=1).max() / len(weights)), indicators(weights)
    curves, denominators = category_curves(weights, theta)
    found = [_suited(theta, given[span].astype(float) @ denominators, totals[span]) for span in chunks(given)]
    nodes, factors, periods = (np.concatenate(column) for column in zip(*found, strict=True))
    order = by_label(nodes, len(theta))
    for suited in np.split(order, np.flatnonzero(np.diff(nodes[order])) + 1):
        # An odd period keeps clear of the frequency at which an evenly split binary item's function is 0.
        chances, period = curves[:, :, nodes[suited[0]]], int(periods[suited].max() + 1) | 1
        angles = 2 * np.pi / period * np.arange(period // 2 + 1)
        parts = chances[:, :, None] * np.exp(1j * np.arange(weights.shape[1])[:, None] * angles)
        functions = parts.sum(axis=1)
        functions[np.abs(functions) < 1e-13] = 1e-13
        logs, ratios = np.log(functions), (parts[item, score] / functions[item]).T
        for cells in np.array_split(suited, -(-len(suited) // 2048)):
            has = given[cells].astype(float)
            moduli = has @ np.ascontiguousarray(logs.real)
            # The covariance divides two items out of the product.
            kept = np.flatnonzero(moduli.max(axis=0) - 2 * logs.real.min(axis=0) > NEGLIGIBLE)
            phases = has @ logs.imag[:, kept] - totals[cells, None] * angles[kept]
            # Each frequency but the first stands for its negative too.
            terms = np.exp(np.ascontiguousarray(moduli[:, kept] + 1j * phases)) * (np.where(kept, 2, 1) / period)
            chance = terms.real.sum(axis=1)
            if not (common := chance > RAREST).all():
                cells, has, terms, chance = cells[common], has[common], terms[common], chance[common]
            terms *= 1 / chance[:, None]
            own = np.log(chance) + factors[cells]
            yield Spectrum(cells, own, has, terms, weights, item, score, ratios[kept])


def _abilities(weights: Floats, share: float) -> Floats:
    """About three standard errors apart on a booklet with this share of the items, and out to its extreme totals."""
    steps = steps_of(weights, weights > IMPOSSIBLE / 2)
    steps = steps[np.isfinite(steps)] if np.isfinite(steps).any() else np.zeros(1)
    steps = steps.clip(np.median(steps) - 40, np.median(steps) + 40)
    low, high = steps.min() - np.log(len(weights)) - 1, steps.max() + np.log(len(weights)) + 1
    curves, scores = category_curves(weights, np.linspace(low, high, 31))[0], np.arange(weights.shape[1])
    information = share * (scores**2 @ curves - (scores @ curves) ** 2).sum(axis=0).max()
    spacing = 3 / np.sqrt(max(information, 9))
    return np.arange(low - REACH * spacing, high + (REACH + 1) * spacing, spacing)


def _suited(theta: Floats, denominators: Floats, totals: Ints) -> tuple[Ints, Floats, Floats]:
    """Each cell's node; there, the logarithm of its symmetric function over its chance; and the period that it needs.

    The Fourier sum adds in the totals that are whole periods away. By Chernoff's bound their chance is `NEGLIGIBLE`.
    """
    factors = denominators - totals[:, None] * theta
    node = factors[:, REACH:-REACH].argmin(axis=1) + REACH
    below, at, above = factors[np.arange(len(node)), node + np.array([[-REACH], [0], [REACH]])]
    return node, at, (np.maximum(below, above) - at - NEGLIGIBLE) / (theta[REACH] - theta[0])
