"""Deltas and probit slopes within one population, from its first and second moments.

A delta is the share wrong. The slopes are those under which every item has its observed covariance with the
rest of the test, so together they reproduce the variance of the total score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import numpy as np

from samescale.data.booklets import Block, by_label
from samescale.data.categories import column_counts
from samescale.data.packed import row_totals
from samescale.data.responses import Responses
from samescale.models.delta import probit
from samescale.models.delta.steps import Steps, steps_of
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers
from samescale.numerics.newton import increasing_root, minimise
from samescale.numerics.propagation import slot_derivatives
from samescale.numerics.quadrature import normal_grid
from samescale.numerics.reliability import cross_products
from samescale.numerics.threads import summed

SLOPES = 0.05, 4.0
PRIOR_PERSONS = 20
"""Each slope is drawn towards the common one with the weight of this many persons."""
MANY_PERSONS = 30_000


@dataclass(frozen=True, eq=False)
class Tally:
    """One booklet's cross-products of: 1, each step reached, and each item's score times the rest score."""

    items: Ints
    scored: Bools
    steps: Steps
    products: Floats


@dataclass(frozen=True, eq=False)
class Cohort:
    items: Ints
    persons: Ints
    """Per item."""
    values: Floats
    covariance: Floats


def tallies_of(responses: Responses, tops: Ints, left_out: Bools) -> dict[int, Tally]:
    """By booklet."""
    found = {}
    for booklet, products in sorted(responses.added(partial(_products_by_booklet, tops, left_out)).items()):
        given = booklet, slice(responses.booklets.lengths[booklet])
        items = responses.booklets.items[given]
        found[booklet] = Tally(items, responses.counts_in_score[given], steps_of(tops[items]), products)
    return found


def _products_by_booklet(tops: Ints, left_out: Bools, responses: Responses) -> dict[int, Floats]:
    return {
        block.booklet: (_products_by_total if len(block.scores) > MANY_PERSONS else _products)(
            block.scores, block.counted, steps_of(tops[block.items])
        )
        for block in takewhile(lambda block: block.given is None, responses.blocks(left_out))
    }


def _products(scores: Numbers, scored: Bools, steps: Steps) -> Floats:
    split, counting = 1 + len(steps.owner), scored.astype(np.float32)

    def products(span: slice) -> Floats:
        own = np.ascontiguousarray(scores[span].T).astype(np.float32)
        terms = np.empty((split + len(scored), own.shape[1]), dtype=np.float32)
        terms[0], terms[1:split] = 1, steps.reached(own.T).T
        np.subtract(counting @ own, own if scored.all() else own * counting[:, None], out=terms[split:])
        terms[split:] *= own
        return terms @ terms.T

    return summed(products, scores)


def _products_by_total(scores: Numbers, scored: Bools, steps: Steps) -> Floats:
    """A quarter of the arithmetic: given the total t, the terms are (fixed + t * by_total) times 1 and the steps."""
    totals = row_totals(scores, scored)
    order, ends, count = by_label(totals, totals.max() + 1), np.cumsum(np.bincount(totals)), len(steps.owner)
    moments = np.zeros((3, 1 + count, 1 + count))
    for total, persons in enumerate(np.split(order, ends[:-1])):
        if len(persons):
            moments += float(total) ** np.arange(3)[:, None, None] * cross_products(steps.reached(scores[persons]))
    fixed, by_total = np.eye(1 + count + len(scored), 1 + count), np.zeros((1 + count + len(scored), 1 + count))
    own = 1 + count + steps.owner, 1 + np.arange(count)
    fixed[own], by_total[own] = scored[steps.owner] * (1 - 2 * steps.level), 1
    mixed = fixed @ moments[1] @ by_total.T
    return fixed @ moments[0] @ fixed.T + mixed + mixed.T + by_total @ moments[2] @ by_total.T


def fit_cohort(tallies: list[Tally], tops: Ints, others: Responses | None = None) -> Cohort:
    """`others` are persons without a tally, who are gone through one by one."""

    def pooled() -> Iterator[tuple[Block, Ints]]:
        for block in () if others is None else others.blocks(np.ones(len(others.booklets.form), bool)):
            yield block, np.searchsorted(items, block.items)

    given = [] if others is None else [np.flatnonzero(np.bincount(others.booklets.items.ravel() + 1)[1:])]
    items = np.unique(np.concatenate([*given, *(part.items for part in tallies)]))
    count, slots = len(items), 1 + int(tops[items].max())
    places: list[Ints] = [np.searchsorted(items, part.items) for part in tallies]
    persons, pairs, reached = np.zeros(count), np.zeros((count, count)), np.zeros((count, slots))
    for part, at in zip(tallies, places, strict=True):
        persons[at] += part.products[0, 0]
        pairs[np.ix_(at, at)] += part.products[0, 0] * part.scored
        reached[at[part.steps.owner], part.steps.level] += part.products[0, 1 : 1 + len(part.steps.owner)]
    for block, at in pooled():
        together = cross_products(np.asarray(block.given))
        persons[at] += together[0, 1:]
        pairs[np.ix_(at, at)] += together[1:, 1:] * block.counted
        reached[at, 1:] += np.transpose([column_counts(block.scores >= level) for level in range(1, slots)])
    np.fill_diagonal(pairs, 0)
    shares = reached / persons[:, None]
    values = np.where(np.arange(slots) <= tops[items, None], 1 - shares, np.nan)

    centrings = [_centring(part, shares[at]) for part, at in zip(tallies, places, strict=True)]
    observed = np.zeros(count)
    for part, at, centring in zip(tallies, places, centrings, strict=True):
        observed[at] += centring[-len(at) :] @ part.products[0]
    for block, at in pooled():
        observed[at] += _item_rest_products(block, shares[at]).sum(axis=0)
    slopes, covariances, influence = _fit_slopes(values, observed, pairs, persons)
    values[:, 0] = slopes

    # Each person's part in the errors of the moments: slot 0 for the item-rest sum, the others for the deltas.
    moments = np.zeros((values.size, values.size))
    for part, at, centring in zip(tallies, places, centrings, strict=True):
        centring[-len(at) :, 0] -= (covariances[np.ix_(at, at)] * part.scored).sum(axis=1)
        centring[: -len(at)] /= -persons[at[part.steps.owner], None]
        rows = np.append(at[part.steps.owner] * slots + part.steps.level, at * slots)
        moments[np.ix_(rows, rows)] += centring @ part.products @ centring.T
    for block, at in pooled():
        terms, had = np.empty((len(block.scores), slots, len(at))), np.asarray(block.given)
        terms[:, 0] = _item_rest_products(block, shares[at]) - had * (
            (had * block.counted) @ covariances[np.ix_(at, at)]
        )
        for level in range(1, slots):
            terms[:, level] = (had * shares[at, level] - (block.scores >= level)) / persons[at]
        rows, flat = (at * slots + np.arange(slots)[:, None]).ravel(), terms.reshape(len(terms), -1)
        moments[np.ix_(rows, rows)] += flat.T @ flat
    transform = np.eye(values.size)
    transform[::slots] = influence
    return Cohort(items, persons.astype(np.int64), values, transform @ moments @ transform.T)


def _item_rest_products(block: Block, shares: Floats) -> Floats:
    """(persons, items): each centred score times the centred total on the person's other scored items."""
    centred = block.scores - np.asarray(block.given) * shares.sum(axis=1)
    return centred * ((centred @ block.counted)[:, None] - centred * block.counted)


def _centring(part: Tally, shares: Floats) -> Floats:
    """The linear map from a tally's terms to centred steps, and to products of centred item and rest scores."""
    steps, count = part.steps, len(part.items)
    step_means, means = shares[steps.owner, steps.level], shares.sum(axis=1)
    own = (steps.owner == np.arange(count)[:, None]).astype(float)
    rest = (1 - own) * part.scored[steps.owner]
    rest_means = rest @ step_means
    return np.block(
        [
            [-step_means[:, None], np.eye(len(step_means)), np.zeros((len(step_means), count))],
            [
                (means * rest_means)[:, None],
                -rest_means[:, None] * own - means[:, None] * rest,
                np.eye(count),
            ],
        ]
    )


def _fit_slopes(values: Floats, observed: Floats, pairs: Floats, persons: Floats) -> tuple[Floats, Floats, Floats]:
    """The slopes, the item covariances that they imply, and the slopes' derivatives by the moments."""
    theta, weights = normal_grid(49)
    count = len(values)

    def with_slopes(slopes: Floats) -> Floats:
        return np.column_stack([np.broadcast_to(slopes, count), values[:, 1:]])

    def curves(item_values: Floats) -> Floats:
        expected = probit.reached(item_values, theta).sum(axis=1)
        return (expected - (expected @ weights)[:, None]) * np.sqrt(weights)

    def implied(slopes: Floats) -> Floats:
        centred = curves(with_slopes(slopes))
        return (centred * (pairs @ centred)).sum(axis=1)

    def derivatives(slopes: Floats) -> Floats:
        """Of `implied`, as (items, items, slots)."""
        centred, changes = curves(with_slopes(slopes)), slot_derivatives(curves, with_slopes(slopes))
        by_other = pairs[:, :, None] * (changes @ centred.T).transpose(2, 0, 1)
        by_other[np.arange(count), np.arange(count)] = np.einsum("isn,in->is", changes, pairs @ centred)
        return by_other

    low, high = (np.array([bound]) for bound in SLOPES)
    common = increasing_root(lambda slope: implied(slope).sum(keepdims=True) - observed.sum(), low, high, 1e-9)
    own_effect = np.maximum(np.diag(derivatives(common)[..., 0]), 0)
    prior = PRIOR_PERSONS * (own_effect / persons + 1e-3)
    scale = own_effect + prior

    def objective(points: Floats) -> tuple[Floats, Floats, Floats]:
        gaps = (implied(points[0]) - observed + prior * (points[0] - common)) / scale
        jacobian = (derivatives(points[0])[..., 0] + np.diag(prior)) / scale[:, None]
        return np.array([gaps @ gaps / 2]), (jacobian.T @ gaps)[None], (jacobian.T @ jacobian)[None]

    slopes = minimise(objective, np.full((1, count), common[0]), low=SLOPES[0], high=SLOPES[1], tolerance=1e-7).point[0]
    effects = -derivatives(slopes)
    by_slopes = np.diag(prior) - effects[..., 0]
    effects[..., 0] = np.eye(count)
    centred = curves(with_slopes(slopes))
    covariances = centred @ centred.T * (1 - np.eye(count))
    return slopes, covariances, np.linalg.solve(by_slopes, effects.reshape(count, -1))
