"""Persons who were given the same items, and their scores as a complete matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from samescale.numerics.arrays import Bools, Ints, Numbers


@dataclass(frozen=True, eq=False)
class Booklets:
    """Persons of one source, form and group who were given exactly the same items share a booklet."""

    items: Ints
    """(booklets, longest booklet): indices into `Responses.items`, padded on the right with -1."""
    form: Ints
    group: Ints
    source: Ints

    @cached_property
    def lengths(self) -> Ints:
        lengths: Ints = (self.items >= 0).sum(axis=1)
        return lengths


@dataclass(frozen=True, eq=False)
class Block:
    """One booklet's persons, as a complete matrix; or, with `given`, persons of one group's many small booklets."""

    booklet: int
    """If there are several, the first."""
    persons: Ints | slice
    items: Ints
    scores: Numbers
    """0 where not given."""
    counted: Bools
    """Per item, whether it counts in the score."""
    given: Bools | None = None
    """Like `scores`."""

    def scored(self) -> "Block | None":
        """Without the trial items, and the persons who have no others. None if nothing is left."""
        if self.counted.all() or not self.counted.any():
            return self if self.counted.any() else None
        block, kept = self.with_a_score(), self.counted
        given = None if block.given is None else block.given[:, kept]
        return replace(block, items=self.items[kept], scores=block.scores[:, kept], counted=kept[kept], given=given)

    def with_a_score(self) -> "Block":
        """Without the persons who were given only trial items."""
        if self.given is None or isinstance(self.persons, slice) or (left := self.given @ self.counted).all():
            return self
        return replace(self, persons=self.persons[left], scores=self.scores[left], given=self.given[left])


def by_label(labels: Ints, count: int) -> Ints:
    """The order that sorts labels below `count`, ties as they stand. NumPy sorts small integers in linear time."""
    return np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
