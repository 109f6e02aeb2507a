"""Kernels for persons: D scores, person fit, latent D scores and reliability."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from samescale.data.packed import row_totals, weighted_sums
from samescale.models.delta.functions import Functions
from samescale.models.delta.steps import Steps
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks
from samescale.numerics.newton import increasing_root


def step_weights(delta: Floats, given: Bools | None = None) -> Floats:
    """Each step's share of its form's total difficulty; by person if `given`, (persons, steps), says who had which.

    If every delta is 0, the steps count equally.
    """
    counted = np.ones(len(delta), bool) if given is None else given
    weights = counted * delta
    weights += counted & ~weights.any(axis=-1, keepdims=True)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def d_scores(reached: Numbers, weights: Floats) -> Floats:
    """Share of the test's total difficulty that each person answered correctly.

    `reached` is (persons, steps), and `weights` are `step_weights`. Dimitrov (2018), equation 1.
    """
    sums = weighted_sums(reached, weights) if weights.ndim == 1 else np.einsum("ps,ps->p", reached, weights)
    return np.round(sums, 14).clip(0, 1)


def person_fit(reached: Numbers, delta: Floats, given: Bools | None = None) -> Floats:
    """Van der Flier's U3: 0 if the person's right answers are the easiest ones, 1 if they are the hardest."""
    odds, total = logit(np.clip(delta, 1e-4, 1 - 1e-4)), row_totals(reached)

    def extreme(order: Ints) -> Floats:
        """The sum, had the right answers been on the first steps in this order."""
        if given is None:
            return np.append(0, np.cumsum(odds[order]))[total]
        own = given.take(order, axis=1)
        return weighted_sums(own & (np.cumsum(own, axis=1, dtype=np.int32) <= total[:, None]), odds[order])

    easiest, hardest = extreme(np.argsort(odds)), extreme(np.argsort(-odds))
    span = np.where(hardest - easiest > 1e-9, hardest - easiest, np.nan)
    return np.round((weighted_sums(reached, odds) - easiest) / span, 4).clip(0, 1)


def latent_scores(
    reached: Numbers, functions: Functions, rows: Ints, steps: Steps, given: Bools | None = None
) -> tuple[Floats, Floats]:
    """Maximum-likelihood D under a rational function model, and its standard error.

    `rows` picks the steps' functions. With guessing the likelihood can have several peaks, so a grid finds
    the highest first. Where it rises all the way to an end, D is 0 or 1 and has no standard error.
    """
    a, c, nodes = np.nan_to_num(functions.a[rows]), functions.c[rows], np.linspace(-10, 10, 81)

    def chance(theta: Floats, had: Bools | bool = True) -> tuple[Floats, Floats]:
        """P, and the weight of each residual in the likelihood equation."""
        p = np.clip(functions.chance(expit(theta), rows), 1e-12, 1 - 1e-12)
        return p, had * a * (p - c) / (p * np.maximum(1 - c, 1e-12))

    def falling(answers: Numbers, had: Bools, theta: Floats) -> Floats:
        p, weights = chance(theta, had)
        return ((p - answers) * weights).sum(axis=1)

    at_nodes = chance(nodes)[0]
    latent, errors = np.empty((2, len(reached)))
    for span in chunks(reached):
        answers, had = reached[span].astype(float), np.ones((1, len(rows)), bool) if given is None else given[span]
        peak = np.argmax(answers @ logit(at_nodes).T + had @ np.log1p(-at_nodes).T, axis=1)
        bracket = nodes[np.maximum(peak - 1, 0)], nodes[np.minimum(peak + 1, len(nodes) - 1)]
        theta = increasing_root(partial(falling, answers, had), *bracket, 1e-7)
        p, weights = chance(theta, had)
        information = (weights**2 * p * (1 - p)).sum(axis=1)
        inside = (peak > 0) & (peak < len(nodes) - 1)
        spread = np.sqrt(steps.variance(p, weights)) / np.where(inside, information, np.nan)
        latent[span] = np.where(inside, expit(theta), peak > 0)
        errors[span] = spread * expit(theta) * expit(-theta)
    return latent, errors
