"""The marginal likelihood with its priors, as a function of the free parameters.

The full vector is laid out as in `Estimates`: a row [a, c, d1, ..] for each item, then each group's mean and SD,
which for smooth shapes are followed by the shape's coefficients.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from samescale.models.core.shape import KNOTS
from samescale.models.irt import posterior
from samescale.models.irt.curves import STEPS, C, Curves, Kind, curves
from samescale.models.irt.groups import densities
from samescale.models.irt.information import gradient_products, missing_information
from samescale.models.irt.patterns import Batch, Expanded, Patterns
from samescale.models.irt.priors import SHAPE_PRECISION, Priors
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.quadrature import normal_weights

POOLED = 10
"""In the test of the shapes, each other group lends a group so many average persons for its information."""
CONVEX = 0.8
"""The least share of an item's expected information at which its observed information is trusted."""

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class Bundle:
    """Items of one kind with the same number of categories."""

    kind: Kind
    top: int
    items: Ints

    @property
    def slots(self) -> Ints:
        slots = np.arange(2 + self.top)
        return slots if self.kind == "guessing" else slots[slots != C]


@dataclass(frozen=True, eq=False)
class Likelihood:
    patterns: Patterns
    bundles: list[Bundle]
    shape: tuple[int, int]
    """Of the items' part of the full vector."""
    held: Floats
    """A full vector that supplies whatever is not free."""
    owner: Ints
    """For each place in the full vector, its free parameter or -1. The slopes of 1PL items share one."""
    priors: Priors
    theta: Floats
    sketch: Patterns | None = None
    """A subsample from which to take the curvature."""
    group_slots: int = 2
    delicate: bool = False
    """Whether the scale's information is a small difference of large sums, which then need more digits."""

    @cached_property
    def places(self) -> Ints:
        """Of all that is free, in the order of its owners."""
        return np.argsort(self.owner, kind="stable")[np.count_nonzero(self.owner < 0) :]

    @cached_property
    def firsts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owner[self.places], prepend=-1))

    @cached_property
    def bundle_places(self) -> list[Ints]:
        """(slots, items) for each bundle."""
        return [bundle.items * self.shape[1] + bundle.slots[:, None] for bundle in self.bundles]

    @cached_property
    def position(self) -> Ints:
        """For each place in the full vector, where it stands in `places`; one past the end if it is not free."""
        position = np.full(len(self.owner), len(self.places))
        position[self.places] = np.arange(len(self.places))
        return position

    @cached_property
    def invented(self) -> list[Floats | None]:
        """For each bundle, the priors' answers as (categories, items, nodes), if it has any."""
        answers = [self.priors.answers[bundle.items, : bundle.top + 1].T[:, :, None] for bundle in self.bundles]
        return [own * normal_weights(self.theta, 0.0, 1.0) if own.any() else None for own in answers]

    def by_gradients(self, *, exact: bool) -> bool:
        """Whether the information is taken from the outer products of the persons' gradients (Berndt et al., 1974).

        Floors and shapes make long curved ridges, along which a sample's second derivatives are mostly noise. So
        does a group that is only loosely tied to the scale: steps recover from that, but `exact` errors would not.
        """
        ridged = self.group_slots > 2 or any(bundle.kind == "guessing" for bundle in self.bundles)
        linked = (self.owner[self.shape[0] * self.shape[1] :] >= 0).any()
        return self.patterns.share < 1 and bool(ridged or (exact and linked))

    def free(self, full: Floats) -> Floats:
        return full[self.places[self.firsts]]

    def full(self, free: Floats) -> Floats:
        return np.where(self.owner < 0, self.held, np.append(free, 0.0)[self.owner])

    def split(self, full: Floats) -> tuple[Floats, Floats]:
        """Views of the items' rows and of the groups' rows."""
        size = self.shape[0] * self.shape[1]
        return full[:size].reshape(self.shape), full[size:].reshape(-1, self.group_slots)

    def gather(self, derivatives: Floats) -> Floats:
        """A gradient or Hessian by `places`, as one by the free parameters."""
        for axis in range(derivatives.ndim * (len(self.firsts) < len(self.places))):
            derivatives = np.add.reduceat(derivatives, self.firsts, axis)
        return derivatives

    def curves(self, rows: Floats) -> list[Curves]:
        return [curves(bundle.kind, rows[bundle.items, : 2 + bundle.top], self.theta) for bundle in self.bundles]

    def at(self, free: Floats) -> Point:
        return Point(self, self.full(free))


class Point:
    """One pass over the patterns at these parameters. The loss is minus the log of likelihood times prior."""

    def __init__(self, likelihood: Likelihood, full: Floats, *, by_node: bool = False) -> None:
        """`counts` are good for more than the derivatives only if they are asked for `by_node`."""
        self.likelihood, self.full = likelihood, full
        rows, groups = likelihood.split(full)
        self.curves = likelihood.curves(rows)
        self.groups = densities(groups, likelihood.theta)
        self.counts = [np.zeros(curve.chances.shape) for curve in self.curves]
        self.at_nodes = np.zeros(self.groups.weights.shape)
        self.log_likelihood = 0.0
        self._log_priors = np.log(np.maximum(self.groups.weights, 1e-300))
        tally = partial(posterior.tally, curves=self.curves, by_node=by_node)
        for batch, found in self._passed(tally):
            self.at_nodes[batch.group] += found.at_nodes
            self.log_likelihood += found.log_likelihood
            for part, counts in zip(batch.parts, found.counts, strict=True):
                self.counts[part.bundle][:, part.rows] += counts
        penalty, self._prior_gradient, self._prior_curvature = likelihood.priors.at(full)
        for invented, curve, counts in zip(likelihood.invented, self.curves, self.counts, strict=True):
            if invented is not None:
                counts += invented
                penalty -= float(np.vdot(invented, curve.logs))
        disordered = any(c.kind == "graded" and (np.diff(c.rows[:, STEPS]) >= 0).any() for c in self.curves)
        self.loss = np.inf if disordered else penalty - self.log_likelihood

    @cached_property
    def gradient(self) -> Floats:
        gradient = self._prior_gradient.copy()
        for places, curve, counts in zip(self.likelihood.bundle_places, self.curves, self.counts, strict=True):
            gradient[places] -= np.einsum("ksin,kin->si", curve.scores, counts)
        self.likelihood.split(gradient)[1][:] -= np.einsum("gsn,gn->gs", self.groups.scores, self.at_nodes)
        return self.likelihood.gather(gradient[self.likelihood.places])

    def curvature(self, *, exact: bool = False) -> tuple[Floats, Floats]:
        """The observed information, and the information to expect if abilities were known.

        Unless it has to be `exact`, it is only good enough to aim a step.
        """
        likelihood, position = self.likelihood, self.likelihood.position
        if likelihood.sketch:
            return self._on(likelihood.sketch).curvature(exact=exact)
        by_gradients, precise = likelihood.by_gradients(exact=exact), exact or likelihood.delicate
        # What is not free goes to a last row and column, which are cut off.
        prior = np.append(self._prior_curvature[likelihood.places], 1.0)
        observed, expected = np.diag(prior), np.diag(prior + 1e-3)
        groups = position[-self.groups.rows.size :].reshape(self.groups.rows.shape)
        places = [*(position[own.T] for own in likelihood.bundle_places), groups]
        for own, (seen, known) in zip(places, self._blocks(exact=exact), strict=True):
            expected[own[:, :, None], own[:, None, :]] += known
            observed[own[:, :, None], own[:, None, :]] += 0.0 if by_gradients else seen

        def of_persons(batch: Batch, runs: Iterable[posterior.Run]) -> Floats:
            if by_gradients:
                return gradient_products(batch, runs, self.curves, self.groups.scores[batch.group])
            scores = self.groups.scores[batch.group]
            return -missing_information(batch, runs, self.curves, scores, exact=precise, delicate=likelihood.delicate)

        for batch, found in self._passed(of_persons, np.float64 if precise or by_gradients else np.float32):
            own = np.concatenate([*(places[p.bundle][p.rows].T.ravel() for p in batch.parts), groups[batch.group]])
            np.add.at(observed.ravel(), (own[:, None] * len(observed) + own).ravel(), found.ravel())
        return likelihood.gather(observed[:-1, :-1]), likelihood.gather(expected[:-1, :-1])

    def _blocks(self, *, exact: bool) -> Iterator[tuple[Floats, Floats]]:
        """Each bundle's observed and expected information if abilities were known, and then the groups'."""
        for places, curve, counts in zip(self.likelihood.bundle_places, self.curves, self.counts, strict=True):
            known = curve.expected_information(counts)
            seen = known if curve.kind == "partial" else curve.observed_information(counts)
            yield seen if exact or seen is known else _convex(seen, known, self._prior_curvature[places.T]), known
        yield self.groups.information(self.at_nodes, exact=exact)

    def _on(self, sketch: Patterns | None) -> Point:
        return Point(replace(self.likelihood, patterns=sketch, sketch=None), self.full) if sketch else self

    def shape_evidence(self, sketch: Patterns | None) -> tuple[float, float]:
        """Against normal groups: the score statistic for smooth shapes, and its effective degrees of freedom.

        The items are held, which makes the test cautious and costs no more than a look at the posteriors: those of
        the `sketch`, if there is one.
        """
        rows = np.pad(self.groups.rows[:, :2], ((0, 0), (0, len(KNOTS))))
        scores = densities(rows, self.likelihood.theta).scores
        scores[:, :2] *= rows[:, 1, None, None]
        ridge = np.diag(np.append([1e-9, 1e-9], np.full(len(KNOTS), SHAPE_PRECISION)))
        information, sizes = np.zeros((len(rows), *ridge.shape)), self.at_nodes.sum(axis=1)[:, None, None]

        def products(batch: Batch, runs: Iterable[posterior.Run]) -> Floats:
            means = (scores[batch.group] @ run.posterior * np.sqrt(run.counts) for run in runs)
            return sum((own @ own.T for own in means), np.zeros(ridge.shape))

        for batch, found in self._on(sketch)._passed(products):
            information[batch.group] += found
        # A small group's own products are too low when its tails are empty, and over many groups that adds up.
        # A large group lends no more than another, as its test may be a short one that says little about a shape.
        lent, average = POOLED * (len(rows) - 1) + 1e-9, (information / (sizes + 1e-9)).sum(axis=0) / (sizes > 0).sum()
        information = ridge + (information + lent * average) * sizes / (sizes + lent)
        inverse, total = np.linalg.inv(information)[:, 2:, 2:], np.einsum("gsn,gn->gs", scores[:, 2:], self.at_nodes)
        freedom = total.size - SHAPE_PRECISION * np.einsum("gss->", inverse)
        return float(np.einsum("gs,gst,gt->", total, inverse, total)), float(freedom)

    def _passed(
        self, function: Callable[[Batch, Iterable[posterior.Run]], Found], precision: type = np.float64
    ) -> Iterator[tuple[Batch, Found]]:
        """The function of the posteriors of each batch, or of each piece of one."""

        def of_patterns(batch: Batch, expanded: Iterable[Expanded]) -> tuple[Batch, Found]:
            return batch, function(batch, posterior.runs(batch, expanded, self.curves, self._log_priors[batch.group]))

        return self.likelihood.patterns.mapped(of_patterns, precision)


def _convex(observed: Floats, expected: Floats, prior: Floats) -> Floats:
    """Far from the optimum an item's observed information may curve the wrong way; there the expected is safer."""
    margin = observed - CONVEX * expected + (1 - CONVEX) * prior[:, None] * np.eye(prior.shape[1])
    return np.where(np.linalg.eigvalsh(margin)[:, :1, None] < 0, expected, observed)
