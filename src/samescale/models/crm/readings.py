"""Scores between two bounds, as the logits on which the model is linear."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from samescale.data.responses import Responses
from samescale.errors import InputError
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers

FAR = 1e3
"""The logit that stands for infinity."""

STEPS = (1.0, 0.5, 0.25, 0.2, 0.1, 0.05, 0.01, 0.001)

WIDE = 0.25
"""A narrower interval of logits differs from its midpoint only by a little variance."""


@dataclass(frozen=True, eq=False)
class Readings:
    """A column for each sitting: one pupil in one group. Matrices are (places, sittings).

    Each reading's logit lies from `lower` to `upper`, which are equal if it is known exactly. An empty place has
    the item -1 and the logit 0.
    """

    items: Ints
    group: Ints
    lower: Floats
    upper: Floats
    weight: Floats

    def __len__(self) -> int:
        return len(self.group)

    def take(self, sittings: Ints | slice) -> Readings:
        def columns(matrix: Numbers) -> Numbers:
            return matrix[:, sittings] if isinstance(sittings, slice) else matrix.take(sittings, axis=1)

        lower = columns(self.lower)
        upper = lower if self.upper is self.lower else columns(self.upper)
        return Readings(columns(self.items), self.group[sittings], lower, upper, self.weight[sittings])

    def parts(self, cells: int = 1 << 16) -> list[Readings]:
        """Runs of sittings that are short enough to stay in the cache."""
        stride = max(1, cells // len(self.items))
        return [self.take(slice(first, first + stride)) for first in range(0, len(self), stride)]

    @cached_property
    def logits(self) -> Floats:
        """One figure for each reading: the middle of its interval, or the finite end."""
        if self.upper is self.lower:
            return self.lower
        middle = np.where(self.upper >= FAR, self.lower, (self.lower + self.upper) / 2)
        return np.where(self.lower <= -FAR, self.upper, middle)

    def as_exact(self) -> Readings:
        return replace(self, lower=self.logits, upper=self.logits)

    @cached_property
    def intervals(self) -> Ints:
        """The readings that are not exact, as positions in the flattened matrices."""
        return np.flatnonzero(self.upper > self.lower) if self.upper is not self.lower else np.empty(0, np.int64)

    @cached_property
    def at_floor(self) -> Bools:
        return self.lower <= -FAR

    @cached_property
    def at_ceiling(self) -> Bools:
        return self.upper >= FAR

    @cached_property
    def only_zeros(self) -> Bools:
        return np.asarray((self.at_floor | (self.items < 0)).all(axis=0) & self.at_floor.any(axis=0))

    def per_item(self, values: Floats | Bools | None, count: int) -> Numbers:
        """Sums of `values` over each item's readings; without them, the number of readings."""
        # Where everyone read the same passages, `items` is one column, broadcast.
        if self.items.strides[1] == 0:
            totals = np.full(len(self.items), float(len(self))) if values is None else values.sum(axis=1)
            return np.bincount(self.items[:, 0] + 1, totals, count + 1)[1:]
        return np.bincount(self.items.ravel() + 1, None if values is None else values.ravel(), count + 1)[1:]


@dataclass(frozen=True, eq=False)
class Bounded:
    """Scores that are known to be in range, as distances from both bounds. Matrices are (places, sittings)."""

    items: Ints
    group: Ints
    above: Floats
    below: Floats
    """The score less its minimum, and its maximum less the score; both 1 in an empty place."""
    whole: bool
    """Whether the scores are known to be whole numbers."""

    @cached_property
    def gap(self) -> Floats:
        return np.minimum(self.above, self.below)

    @cached_property
    def on_bound(self) -> bool:
        return bool(self.gap.min(initial=1) <= 0)

    @cached_property
    def step(self) -> float:
        """What the scores were rounded to; 0 if to nothing that shows."""
        if self.whole and (self.above + self.below).max() > 1:
            return 1.0
        return next(
            (step for step in STEPS if _multiples(self.above[:, :50], step) and _multiples(self.above, step)), 0
        )

    def censored(self, widest: float = 0.5) -> Readings:
        """Exact logits, except that a score on a bound is anything that rounds to it, up to `widest` away.

        If the scores are not rounded, it is anything beyond the nearest score that is not on a bound.
        """
        with np.errstate(divide="ignore"):
            lower = upper = np.log(self.above / self.below)
        if self.on_bound:
            cells, upper = np.flatnonzero(self.gap <= 0), lower.copy()
            edge = min(widest, self.step / 2 or float(self.gap[self.gap > 0].min(initial=widest)))
            floor = self.above.ravel()[cells] <= 0
            end = np.log((self.above.ravel()[cells] + self.below.ravel()[cells]) / edge - 1)
            lower.ravel()[cells], upper.ravel()[cells] = np.where(floor, -FAR, end), np.where(floor, -end, FAR)
        return Readings(self.items, self.group, lower, upper, np.ones(len(self.group)))

    def for_calibration(self, count: int) -> tuple[Readings, Floats]:
        """The readings, and for each item the variance that rounding adds to those held as exact.

        If any score is on a bound, each rounded score stands for the interval that rounds to it.
        """
        if not self.on_bound or not self.step:
            return self.censored(), np.zeros(count)
        half = self.step / 2
        lower = np.log(np.maximum(self.above - half, 1e-300) / (self.below + half))
        upper = np.log((self.above + half) / np.maximum(self.below - half, 1e-300))
        width = (upper - lower) * (self.items >= 0)
        narrow = width <= WIDE
        middle = (lower + upper) / 2
        np.copyto(lower, middle, where=narrow)
        np.copyto(upper, middle, where=narrow)
        lower[self.above < half], upper[self.below < half] = -FAR, FAR
        readings = Readings(self.items, self.group, lower, upper, np.ones(len(self.group)))
        squares = readings.per_item(width * width * narrow, count)
        return readings, squares / (12 * np.maximum(readings.per_item(narrow, count), 1))


def bounded(responses: Responses, low: Floats, high: Floats, layout: Ints) -> Bounded:
    """`layout` is like `booklets.items`, and holds rows of `low` and `high`, or -1 for a place to leave out."""
    shared = len(layout) == 1
    items = layout.T if shared else layout.T.take(responses.booklet, axis=1)
    scores = np.ascontiguousarray(responses.scores.T, dtype=float)
    above, below = scores - low[items], high[items] - scores
    items = np.broadcast_to(items, scores.shape)
    if layout.min() < 0:
        above[items < 0] = below[items < 0] = 1.0
    whole = scores.size > 0 and responses.scores.dtype.kind == "i" and _multiples(np.append(low, high), 1)
    found = Bounded(items, responses.booklets.group[responses.booklet], above, below, whole)
    if found.gap.min() < 0:
        where, _, value = responses.first_where(found.gap.T < 0)
        item = items.T[found.gap.T < 0][0]
        side = f"above this passage's maximum of {high[item]:g}"
        side = f"below this passage's minimum of {low[item]:g}" if value < low[item] else side
        raise InputError(
            f"{where}: the score {value:g} is {side}.\nIf {value:g} marks a missing score, add --missing={value:g}. "
            "Otherwise correct the score, or the bounds (--min-score, --max-score, or a max_score column)."
        )
    return found


def blanks_not_given(responses: Responses) -> Responses:
    """Responses that were read with blanks as omits, with those taken out again."""
    if responses.omits is None:
        return responses
    return replace(replace(responses, unreached=responses.omits, skip_not_reached=True).for_calibration(), omits=None)


def condense(readings: Readings, booklet: Ints, chosen: Bools) -> list[Readings]:
    """The chosen sittings in parts, with each large booklet's exact ones reduced to their moments.

    The likelihood is quadratic in exact logits, so two weighted columns per passage can carry their mean and
    covariance.
    """
    places, exact = len(readings.items), chosen.copy()
    exact[readings.intervals % len(readings)] = False
    sizes = np.bincount(booklet[exact], minlength=booklet.max() + 1)
    large = sizes > max(4 * places, 40)
    pooled = np.flatnonzero(exact & large[booklet])
    pooled = pooled[np.argsort(booklet[pooled], kind="stable")]
    parts = readings.take(np.flatnonzero(exact & ~large[booklet])).as_exact().parts()
    parts += readings.take(np.flatnonzero(chosen & ~exact)).parts()
    if pooled.size:
        runs = np.split(pooled, np.cumsum(sizes[large])[:-1])
        logits = np.hstack([_stand_ins(readings.lower.take(run, axis=1)) for run in runs])
        first = readings.take(np.repeat([run[0] for run in runs], 2 * places))
        parts += replace(
            first, lower=logits, upper=logits, weight=np.repeat(sizes[large] / 2 / places, 2 * places)
        ).parts()
    return parts


def joined(parts: list[Readings]) -> Readings:
    columns = zip(*((part.items, part.group, part.lower, part.upper, part.weight) for part in parts), strict=True)
    return Readings(*(np.concatenate(own, axis=-1) for own in columns))


def _stand_ins(logits: Floats) -> Floats:
    mean = logits.mean(axis=1, keepdims=True)
    logits -= mean
    variances, directions = np.linalg.eigh(logits @ logits.T / logits.shape[1])
    spread = directions * np.sqrt(np.maximum(variances, 0) * len(logits)) * logits.any(axis=1, keepdims=True)
    return np.hstack([mean + spread, mean - spread])


def _multiples(values: Floats, step: float) -> bool:
    return bool(np.all(np.abs(values / step - np.rint(values / step)) < 1e-6))
