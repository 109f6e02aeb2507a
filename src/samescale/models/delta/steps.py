"""Partial-credit items as cumulative binary steps. A right-or-wrong item is a single step."""

from dataclasses import dataclass

import numpy as np

from samescale.data.packed import stacked
from samescale.numerics.arrays import Floats, Ints, Numbers, chunks


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of some items, item by item. A score of k reaches the item's first k steps."""

    owner: Ints
    """Each step's item, as a position among those items."""
    level: Ints
    first: Ints
    """Each item's first step."""

    def reached(self, scores: Numbers) -> Numbers:
        """(persons, items) scores as (persons, steps) zeros and ones."""
        if len(self.owner) == len(self.first):
            return scores
        level = self.level.astype(np.int8)
        return stacked((scores[span].take(self.owner, axis=1) >= level).view(np.int8) for span in chunks(scores))

    def by_item(self, per_step: Floats) -> Floats:
        """Sums over each item's steps, along the last axis."""
        return per_step if len(self.owner) == len(self.first) else np.add.reduceat(per_step, self.first, axis=-1)

    def variance(self, chance: Floats, weights: Floats) -> Floats:
        """Of the weighted sum of steps, from their (persons, steps) chances.

        For single steps this is the sum in equation 6. Steps of one item are nested, so they covary.
        """
        earlier = np.cumsum(weights, axis=-1) - weights
        earlier = earlier - earlier[..., self.first[self.owner]]
        second_moments = self.by_item(chance * weights * (weights + 2 * earlier))
        return np.maximum(second_moments - self.by_item(chance * weights) ** 2, 0).sum(axis=-1)


def steps_of(tops: Ints) -> Steps:
    owner, first = np.repeat(np.arange(len(tops)), tops), np.cumsum(tops) - tops
    return Steps(owner, np.arange(len(owner)) - first[owner] + 1, first)
