"""The sampling error of anything computed from the groups' tables: by the delta method, or by the bootstrap."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from samescale.data.score_table import ScoreTable
from samescale.equating.observed.designs import Tables
from samescale.numerics.arrays import Floats
from samescale.numerics.cluster import streamed
from samescale.numerics.loglinear import Degrees, LogLinear, polynomials, standardised

STEP = 1e-3
"""Of a central difference, in standard errors."""
CELLS = 1 << 19
"""How many cells of replicated tables are held at once."""


def moment_sources(table: ScoreTable) -> Iterator[Floats]:
    """The table's (sources, rows, columns) errors, as far as they touch its means, variances and covariance."""
    terms = polynomials(table.counts.shape, Degrees(2, min(2, table.counts.shape[1] - 1), 1))
    yield _sources(table.shares, terms.reshape(table.counts.size, -1), table.persons)


def model_sources(table: ScoreTable, model: LogLinear) -> Iterator[Floats]:
    """The errors of a log-linear model's probabilities."""
    terms = np.zeros((table.counts.size, model.basis.shape[1]))
    terms[model.possible.ravel()] = model.basis
    yield _sources(model.probabilities, terms, table.persons)


def cell_sources(table: ScoreTable) -> Iterator[Floats]:
    """The multinomial errors of the table itself, a source for each occupied cell, in batches."""
    shares = table.shares.ravel()
    occupied = np.flatnonzero(shares)
    for cells in np.array_split(occupied, min(len(occupied), 1 + len(occupied) * shares.size // CELLS)):
        errors = np.tile(-shares, (len(cells), 1))
        errors[np.arange(len(cells)), cells] += 1
        yield (errors * np.sqrt(shares[cells, None] / table.persons)).reshape(-1, *table.counts.shape)


def delta_method(
    function: Callable[[Tables], list[Floats]], tables: Tables, sources: Sequence[Iterable[Floats]]
) -> list[Floats]:
    """The errors matrix of each result of a smooth function. `tables` are batches of one."""
    parts = []
    for sample, batches in enumerate(sources):
        for errors in batches:
            held = [np.broadcast_to(table, (len(errors), *table.shape[1:])) for table in tables]
            above, below = (
                function([*held[:sample], held[sample] + step * errors, *held[sample + 1 :]]) for step in (STEP, -STEP)
            )
            parts.append([(up - down) / (2 * STEP) for up, down in zip(above, below, strict=True)])
    return [np.concatenate(results) for results in zip(*parts, strict=True)]


def bootstrap(
    function: Callable[[Tables], Floats], samples: Sequence[ScoreTable], replications: int, seed: int, width: int = 0
) -> Floats:
    """The function's (replications, values), with each group's persons drawn again with replacement.

    `width` is how many numbers the function holds for a replication, if that is more than a table. The draws do
    not depend on it, so that one seed gives every method the same resamples.
    """
    generators = np.random.default_rng(seed).spawn(len(samples))
    batch = max(1, CELLS // max(width, *(sample.counts.size for sample in samples)))
    sizes = np.diff([*range(0, replications, batch), replications])
    batches = ([_resample(*pair, size) for pair in zip(samples, generators, strict=True)] for size in sizes)
    return np.concatenate(list(streamed(function, batches, map)))


def replication_errors(values: Floats) -> Floats:
    """The errors matrix of bootstrap values. A replication without a result gets a row of zeros."""
    usable = np.asarray(np.isfinite(values).all(axis=1))
    if usable.sum() < 2:
        return np.full(values.shape, np.nan)
    return np.where(usable[:, None], values - values[usable].mean(axis=0), 0) / np.sqrt(usable.sum() - 1)


def _sources(probabilities: Floats, terms: Floats, persons: int) -> Floats:
    """A root of S B (B' S B)^-1 B' S / N, where S is the multinomial covariance and B holds the terms."""
    flat = probabilities.ravel()
    errors = standardised(terms, flat).T * flat / np.sqrt(persons)
    return errors.reshape(-1, *probabilities.shape)


def _resample(table: ScoreTable, generator: np.random.Generator, size: int) -> Floats:
    shares, drawn = table.shares.ravel(), np.zeros((size, table.counts.size))
    occupied = np.flatnonzero(shares)
    drawn[:, occupied] = generator.multinomial(table.persons, shares[occupied], size) / table.persons
    return drawn.reshape(size, *table.counts.shape)
