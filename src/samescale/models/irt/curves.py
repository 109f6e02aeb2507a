"""Category probabilities and their derivatives, for items of one kind with the same number of categories.

An item is a row [a, c, d1, .., dm] in slope-intercept form with D = 1. Arrays are (categories, items, nodes), and
derivatives (categories, slots, items, nodes). Only guessing items have a derivative for the slot c.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from samescale.numerics.arrays import Bools, Floats

Kind = Literal["partial", "graded", "guessing"]
"""Generalised partial credit, of which the 2PL is the binary case; graded response; the 3PL."""

Scores = list[tuple[Floats, dict[int, Floats]]]
"""A sum. Each summand is a factor for each category; and by slot, (items, nodes) or (nodes) if the items share it."""

A, C, STEPS = 0, 1, slice(2, None)
TINY = 1e-290


def probabilities(kind: Kind, rows: Floats, theta: Floats) -> Floats:
    slope, intercepts = rows[:, A, None] * theta, rows[:, STEPS].T[:, :, None]
    if len(intercepts) == 1:
        chances = _logistic(slope + intercepts[0])
        if kind == "guessing":
            chances *= 1 - rows[:, C, None]
            chances[1] += rows[:, C, None]
        return chances
    if kind == "graded":
        # The difference of two logistic curves, written as a product so that it stays exact in the tails.
        chances = np.ones((len(intercepts) + 1, *slope.shape))
        missed, chances[1:] = _logistic(slope + intercepts)
        chances[:-1] *= missed
        chances[1:-1] *= -np.expm1(np.diff(intercepts, axis=0))
        return chances
    logits = np.arange(len(intercepts) + 1)[:, None, None] * slope
    logits[1:] += intercepts
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Curves:
    kind: Kind
    rows: Floats
    theta: Floats
    chances: Floats
    logs: Floats
    scores: Floats
    """The derivatives of `logs`."""

    @cached_property
    def all_scores(self) -> Scores:
        tables, factors = _tame(self.scores), np.eye(len(self.scores))
        return [(factor, dict(enumerate(table))) for factor, table in zip(factors, tables, strict=True)]

    @cached_property
    def varying_scores(self) -> Scores:
        """A shorter sum, without the terms that do not change with ability."""
        categories, scores = np.arange(len(self.chances), dtype=float), self.scores
        if self.kind == "graded":
            reached = _logistic(self.rows[:, A, None] * self.theta + self.rows[:, STEPS].T[:, :, None])[1]
            beside = [np.isin(categories, (k, k + 1)) * 1.0 for k in range(len(reached))]
            steps = [(beside[k], {A: -self.theta * own, 1 + k: -own}) for k, own in enumerate(_tame(reached))]
            return [*steps, (np.sign(categories), {A: self.theta})]
        lowest = dict(enumerate(_tame(scores[0])))
        if self.kind == "partial":
            return [(np.ones(len(categories)), lowest), (categories, {A: self.theta})]
        del lowest[C]
        return [(categories, dict(enumerate(_tame(scores[1] - scores[0])))), (np.ones(2), lowest)]

    def expected_information(self, counts: Floats) -> Floats:
        """(items, slots, slots), if ability were known and `counts` persons stood at each node."""
        return _outer(self.scores, self.chances * counts.sum(axis=0))

    def observed_information(self, counts: Floats) -> Floats:
        """The same from the second derivatives, for `counts` in each category."""
        if self.kind == "partial":
            return self.expected_information(counts)
        rows, theta = self.rows, self.theta
        missed, reached = _logistic(rows[:, A, None] * theta + rows[:, STEPS].T[:, :, None])
        rise = np.diff(counts / self.chances, axis=0) * reached * missed
        bend = (rise * (1 - 2 * reached)) @ np.vander(theta, 3, increasing=True)
        second = np.zeros((len(rows), *[self.scores.shape[1]] * 2))
        if self.kind == "guessing":
            bend *= 1 - rows[:, C, None]
            second[:, C, A] = second[:, A, C] = -rise[0] @ theta
            second[:, C, 2] = second[:, 2, C] = -rise[0].sum(axis=1)
        steps = np.arange(second.shape[1])[-len(bend) :]
        second[:, A, A], second[:, steps, steps] = bend[..., 2].sum(axis=0), bend[..., 0].T
        second[:, A, steps] = second[:, steps, A] = bend[..., 1].T
        return _outer(self.scores, counts) - second

    def ability_information(self) -> Floats:
        """(items, nodes)."""
        by_intercept = self.scores[:, 1 - len(self.chances) :]
        if self.kind == "partial":
            by_intercept = by_intercept * np.arange(1, len(self.chances))[:, None, None]
        return self.rows[:, A, None] ** 2 * (self.chances * by_intercept.sum(axis=1) ** 2).sum(axis=0)


def curves(kind: Kind, rows: Floats, theta: Floats) -> Curves:
    chances = np.maximum(probabilities(kind, rows, theta), TINY)
    categories = np.arange(len(chances))
    own = (categories[:, None] == categories[1:])[:, :, None, None]
    if kind == "partial":
        by_intercept = own - chances[1:]
        by_slope = theta * (categories[:, None, None] - np.einsum("k,kin->in", categories, chances))
        scores = np.concatenate([by_slope[:, None], by_intercept], axis=1)
    else:
        missed, reached = _logistic(rows[:, A, None] * theta + rows[:, STEPS].T[:, :, None])
        signs = own * 1.0 - (categories[:, None] == categories[:-1])[:, :, None, None]
        by_intercept = signs * reached * missed / chances[:, None]
        by_floor = []
        if kind == "guessing":
            by_intercept *= 1 - rows[:, C, None]
            by_floor = [signs * missed / chances[:, None]]
        scores = np.concatenate([theta * by_intercept.sum(axis=1, keepdims=True), *by_floor, by_intercept], axis=1)
    return Curves(kind, rows, theta, chances, np.log(chances), scores)


def as_intercepts(values: Floats, graded: Bools) -> Floats:
    """Rows [a, c, b1, ..] as rows [a, c, d1, ..]. A partial-credit intercept gathers all the steps up to its own."""
    steps = values[:, STEPS]
    return np.hstack([values[:, :2], -values[:, [A]] * np.where(graded[:, None], steps, np.cumsum(steps, axis=1))])


def as_difficulties(rows: Floats, graded: Bools) -> Floats:
    intercepts = rows[:, STEPS]
    steps = np.where(graded[:, None], intercepts, np.diff(intercepts, axis=1, prepend=0.0))
    return np.hstack([rows[:, :2], -steps / rows[:, [A]]])


def _logistic(logits: Floats) -> Floats:
    """The chances to miss and to reach, each exact in its tail. SciPy's `expit` takes five times as long for both."""
    chances = np.empty((2, *logits.shape))
    odds = np.exp(np.minimum(logits, 700.0))
    np.divide(1.0, 1 + odds, out=chances[0])
    np.multiply(odds, chances[0], out=chances[1])
    return chances


def _tame(table: Floats) -> Floats:
    """Within the range in which single precision is fast."""
    return np.where(np.abs(table) < 1e-12, 0.0, table.clip(-1e12, 1e12))


def _outer(scores: Floats, weights: Floats) -> Floats:
    by_item = scores.transpose(2, 1, 0, 3).reshape(scores.shape[2], scores.shape[1], -1)
    return (by_item * weights.transpose(1, 0, 2).reshape(len(by_item), 1, -1)) @ by_item.transpose(0, 2, 1)
