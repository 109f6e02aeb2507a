"""A pass over the answer patterns: each one's posterior, the likelihood, and expected counts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from samescale.models.irt.curves import STEPS, A, Curves
from samescale.models.irt.patterns import Batch, Expanded
from samescale.numerics.arrays import Floats

NEGLIGIBLE = -40.0
"""Log posteriors are floored here, which keeps slow subnormal numbers out of single precision."""


@dataclass(frozen=True, eq=False)
class Run:
    """Some consecutive patterns of a batch."""

    indicators: list[Floats]
    """For each part, (categories, items, patterns)."""
    posterior: Floats
    """(nodes, patterns)."""
    counts: Floats
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Tally:
    """Expected persons at each node, and for each part in each (category, item, node)."""

    at_nodes: Floats
    counts: list[Floats]
    log_likelihood: float


def is_linear(batch: Batch, curves: Sequence[Curves]) -> bool:
    """Whether the answers enter the log posterior only as a weighted score times ability."""
    return all(part.complete and curves[part.bundle].kind == "partial" for part in batch.parts)


def runs(batch: Batch, expanded: Iterable[Expanded], curves: Sequence[Curves], log_prior: Floats) -> Iterator[Run]:
    theta, linear, gains, constant = curves[0].theta, is_linear(batch, curves), [], log_prior
    for part in batch.parts:
        logs, rows = curves[part.bundle].logs[:, part.rows], curves[part.bundle].rows[part.rows]
        if part.complete:
            constant = constant + logs[0].sum(axis=0)
        if linear:
            gains.append(np.array([(part.categories[:, None] * rows[:, A]).ravel(), rows[:, STEPS].T.ravel()]))
        else:
            gains.append((logs[1:] - logs[0] if part.complete else logs).reshape(-1, len(theta)).T)
    for indicators, counts in expanded:
        gains = [gain.astype(counts.dtype, copy=False) for gain in gains]
        first, *others = (gain @ x.reshape(-1, x.shape[2]) for gain, x in zip(gains, indicators, strict=True))
        density, level = sum(others, first), 0.0
        if linear:
            level, density[1] = density[1].astype(float), 1
            density = np.array([theta, constant], counts.dtype).T @ density
        else:
            density += constant.astype(counts.dtype)[:, None]
        peak = density.max(axis=0)
        density -= peak
        np.exp(np.maximum(density, NEGLIGIBLE, out=density), out=density)
        total = np.ones(len(theta), counts.dtype) @ density
        density *= 1 / total
        yield Run(indicators, density, counts, float(counts @ (level + np.log(total, dtype=float) + peak)))


def tally(batch: Batch, passed: Iterable[Run], curves: Sequence[Curves], *, by_node: bool) -> Tally:
    """Unless the counts are needed `by_node`, those of a linear batch have only the right sum and mean ability.

    That is all that the gradient and the information depend on, and it saves half the pass.
    """
    theta, log_likelihood = curves[0].theta, 0.0
    centred = theta - theta.mean()
    basis = None if by_node or not is_linear(batch, curves) else np.array([np.ones(len(theta)), centred])
    at_nodes, columns = np.zeros(len(theta)), len(theta if basis is None else basis)
    counts = [np.zeros((part.categories[-1] + 1, len(part.rows), columns)) for part in batch.parts]
    for run in passed:
        weighted = run.posterior if basis is None else basis @ run.posterior
        weighted = weighted if run.counts.max() == 1 else weighted * run.counts
        at_nodes += run.posterior @ run.counts
        log_likelihood += run.log_likelihood
        for own, x in zip(counts, run.indicators, strict=True):
            own[-len(x) :] += (weighted @ x.reshape(-1, x.shape[2]).T).T.reshape(*x.shape[:2], -1)
    if basis is not None:
        counts = [own @ (basis / [[len(theta)], [centred @ centred]]) for own in counts]
    for own, part in zip(counts, batch.parts, strict=True):
        if part.complete:
            own[0] = at_nodes - own[1:].sum(axis=0)
    return Tally(at_nodes, counts, log_likelihood)
