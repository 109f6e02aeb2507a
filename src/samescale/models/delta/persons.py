"""Kernels for persons: D scores, person fit, latent D scores and reliability."""

import numpy as np
from scipy.special import expit, logit

from samescale.data.packed import row_totals, weighted_sums
from samescale.models.delta.functions import Functions
from samescale.models.delta.steps import Steps
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers, chunks
from samescale.numerics.newton import increasing_root


def d_scores(reached: Numbers, delta: Floats, counted: Bools | bool = True) -> Floats:
    """Share of the test's total difficulty that each person answered correctly.

    `reached` is (persons, steps); `delta` is (steps,). Dimitrov (2018), equation 1. If every delta is 0,
    the steps count equally.
    """
    weights = delta * counted if np.any(delta * counted) else np.ones(len(delta)) * counted
    return np.round(weighted_sums(reached, weights / weights.sum()), 14).clip(0, 1)


def person_fit(reached: Numbers, delta: Floats) -> Floats:
    """Van der Flier's U3: 0 if the person's right answers are the easiest ones, 1 if they are the hardest."""
    odds = logit(np.clip(delta, 1e-4, 1 - 1e-4))
    sums, total = weighted_sums(reached, odds), row_totals(reached)
    easiest, hardest = (np.append(0, np.cumsum(order)) for order in (np.sort(odds), np.sort(odds)[::-1]))
    span = np.where(hardest - easiest > 1e-9, hardest - easiest, np.nan)
    return np.round((sums - easiest[total]) / span[total], 4).clip(0, 1)


def latent_scores(reached: Numbers, functions: Functions, rows: Ints, steps: Steps) -> tuple[Floats, Floats]:
    """Maximum-likelihood D under a rational function model, and its standard error.

    `rows` picks the steps' functions. With guessing the likelihood can have several peaks, so a grid finds
    the highest first. Where it rises all the way to an end, D is 0 or 1 and has no standard error.
    """
    a, c, nodes = np.nan_to_num(functions.a[rows]), functions.c[rows], np.linspace(-10, 10, 81)

    def chance(theta: Floats) -> tuple[Floats, Floats]:
        """P, and the weight of each residual in the likelihood equation."""
        p = np.clip(functions.chance(expit(theta), rows), 1e-12, 1 - 1e-12)
        return p, a * (p - c) / (p * np.maximum(1 - c, 1e-12))

    def falling(answers: Numbers, theta: Floats) -> Floats:
        p, weights = chance(theta)
        return ((p - answers) * weights).sum(axis=1)

    at_nodes = chance(nodes)[0]
    latent, errors = np.empty((2, len(reached)))
    for span in chunks(reached):
        answers = reached[span].astype(float)
        peak = np.argmax(answers @ logit(at_nodes).T + np.log1p(-at_nodes).sum(axis=1), axis=1)
        bracket = nodes[np.maximum(peak - 1, 0)], nodes[np.minimum(peak + 1, len(nodes) - 1)]
        theta = increasing_root(lambda t, x=answers: falling(x, t), *bracket, 1e-7)  # type: ignore[misc]
        p, weights = chance(theta)
        information = (weights**2 * p * (1 - p)).sum(axis=1)
        inside = (peak > 0) & (peak < len(nodes) - 1)
        spread = np.sqrt(steps.variance(p, weights)) / np.where(inside, information, np.nan)
        latent[span] = np.where(inside, expit(theta), peak > 0)
        errors[span] = spread * expit(theta) * expit(-theta)
    return latent, errors
