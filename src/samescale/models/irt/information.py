"""The information lost to unknown ability: the posterior covariance of each person's score vector (Louis, 1982)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from samescale.models.irt.curves import Curves, Scores
from samescale.models.irt.patterns import Batch, Part
from samescale.models.irt.posterior import Run, is_linear
from samescale.numerics.arrays import Floats

NEGLIGIBLE_TERM = 1e-4
"""As a share of the series' first term. Those after it are smaller again by a factor of ten or so."""
SHORT = 100
"""With fewer parameters than this, the posteriors are wide and the series has to go further."""

Summand = tuple[slice, int | None, Floats]
"""Of the score vector: the rows that it adds to, which of a run's factors it is multiplied by, and (rows, nodes)."""


def missing_information(
    batch: Batch, passed: Iterable[Run], curves: Sequence[Curves], group_scores: Floats, *, exact: bool, delicate: bool
) -> Floats:
    """Summed over the persons. Rows are each part's (slots, items), then the group's slots."""
    if is_linear(batch, curves):
        return _in_closed_form(batch, passed, curves, group_scores)
    return _by_series(batch, passed, curves, group_scores, exact=exact, delicate=delicate)


def gradient_products(batch: Batch, passed: Iterable[Run], curves: Sequence[Curves], group_scores: Floats) -> Floats:
    """The sum of the outer products of the persons' gradients, with rows as in `missing_information`."""
    summands, factors = _summands(batch.parts, [curve.all_scores for curve in curves], group_scores)
    total = np.zeros((summands[-1][0].stop,) * 2)
    for run in passed:
        values = [_factor(by_category, run.indicators[part]) for part, by_category in factors]
        terms = _terms(summands, values, run.posterior * np.sqrt(run.counts))
        total += terms @ terms.T
    return total


def _in_closed_form(batch: Batch, passed: Iterable[Run], curves: Sequence[Curves], group_scores: Floats) -> Floats:
    """But for a constant, the score vector is that of the lowest answers, plus item score times ability for a slope."""
    theta, lowest = curves[0].theta, [curves[part.bundle].scores[0][:, part.rows] for part in batch.parts]
    shared = np.concatenate([*(table.reshape(-1, len(theta)) for table in lowest), group_scores])
    count = len(batch.items)
    # The covariance of the item scores times ability, followed by an indicator for each node.
    moments = np.zeros((count + len(theta),) * 2)
    for run in passed:
        scores = np.concatenate([_factor(np.arange(len(x) + 1.0), x) for x in run.indicators])
        weighted = run.posterior if run.counts.max() == 1 else run.posterior * np.sqrt(run.counts)
        nodes = theta.astype(run.counts.dtype)
        mean, square = np.array([nodes, nodes**2]) @ run.posterior
        contrast = nodes[:, None] - mean
        contrast *= run.posterior
        moments[:count, count:] += (contrast @ (scores if weighted is run.posterior else scores * run.counts).T).T
        scores *= np.sqrt(run.counts * np.maximum(square - mean**2, 0))
        moments[:count, :count] += scores @ scores.T
        moments[count:, count:] += np.diag(run.posterior @ run.counts) - weighted @ weighted.T
    total, crossed = shared @ moments[count:, count:] @ shared.T, moments[:count, count:] @ shared.T
    slopes = np.concatenate([np.arange(table.shape[0] * table.shape[1]) < table.shape[1] for table in lowest])
    slopes = np.flatnonzero(slopes)
    total[slopes] += crossed
    crossed[:, slopes] += moments[:count, :count]
    total[:, slopes] += crossed.T
    return total


def _by_series(
    batch: Batch, passed: Iterable[Run], curves: Sequence[Curves], group_scores: Floats, *, exact: bool, delicate: bool
) -> Floats:
    """The scores are smooth in ability, so their covariance is expanded in the polynomials that are orthonormal
    under each person's posterior. Every term is one matrix product, and the series is cut off once it stops
    growing: at once, unless it has to be `exact`.
    """
    summands, factors = _summands(batch.parts, [curve.varying_scores for curve in curves], group_scores)
    theta, size = curves[0].theta, summands[-1][0].stop
    degrees = len(theta) // 2 if exact else 1 if size > 400 else 2 if size > 40 else 5
    negligible = NEGLIGIBLE_TERM * min(1, size / SHORT) ** 2 * (1e-3 if delicate else 1)
    total, own = np.zeros((size, size)), np.zeros((len(group_scores),) * 2)
    for run in passed:
        if len(own) > 2:
            own += _covariance_sum(group_scores, run)
        indicators, first = [x.astype(np.float32, copy=False) for x in run.indicators], None
        values = [_factor(by_category, indicators[part]) for part, by_category in factors]
        for contrast in _contrasts(theta, run, degrees, exact=exact):
            # Only the first term needs double precision, unless the sum is `delicate` or has a smooth shape's ridges.
            single = first is not None and not delicate and len(own) == 2
            terms = _terms(summands, values, contrast.astype(np.float32, copy=False) if single else contrast)
            total += (product := terms @ terms.T)
            first = product.diagonal() if first is None else first
            if np.all(product.diagonal() <= negligible * (first + first.mean() / 10)):
                break
    # A smooth shape's scores wave too much for a short series.
    if len(own) > 2:
        total[-len(own) :, -len(own) :] = own
    return total


def _summands(
    parts: list[Part], scores: list[Scores], group_scores: Floats
) -> tuple[list[Summand], list[tuple[int, Floats]]]:
    """In the order of their rows; and the factors, each a part's number and a value for each of its categories."""
    summands, factors, first = list[Summand](), list[tuple[int, Floats]](), 0
    for number, part in enumerate(parts):
        count = len(part.rows)
        for by_category, tables in scores[part.bundle]:
            factor = None if part.complete and (by_category == 1).all() else len(factors)
            factors += [(number, by_category)] * (factor is not None)
            for slot, table in tables.items():
                rows = slice(first + slot * count, first + (slot + 1) * count)
                summands.append((rows, factor, table[part.rows] if table.ndim == 2 else table[None]))
        first = max(rows.stop for rows, _, _ in summands)
    summands.append((slice(first, first + len(group_scores)), None, group_scores))
    return sorted(summands, key=lambda summand: summand[0].start), factors


def _factor(by_category: Floats, indicators: Floats) -> Floats:
    """(items, patterns): the value of each answer, and 0 for none."""
    lowest = by_category[0] * (len(indicators) < len(by_category))
    values = (by_category[-len(indicators) :] - lowest).astype(indicators.dtype)
    if len(indicators) == 1 and values[0] == 1 and not lowest:
        return indicators[0]
    return (values @ indicators.reshape(len(values), -1)).reshape(indicators.shape[1:]) + float(lowest)


def _terms(summands: list[Summand], factors: list[Floats], contrast: Floats) -> Floats:
    """Each pattern's scores summed against its contrast, as (rows, patterns)."""
    terms, filled = np.empty((summands[-1][0].stop, contrast.shape[1]), contrast.dtype), 0
    for rows, factor, precise in summands:
        table = precise.astype(contrast.dtype, copy=False)
        if rows.stop > filled:
            term, filled = np.matmul(table, contrast, out=terms[rows]), rows.stop
            if factor is not None:
                term *= factors[factor]
        else:
            terms[rows] += table @ contrast if factor is None else table @ contrast * factors[factor]
    return terms


def _covariance_sum(scores: Floats, run: Run) -> Floats:
    means = scores @ run.posterior
    return (scores * (run.posterior @ run.counts)) @ scores.T - (means * run.counts) @ means.T


def _contrasts(theta: Floats, run: Run, degrees: int, *, exact: bool) -> Iterator[Floats]:
    """Posterior times orthonormal polynomial times root count, for degree 1, 2, ..: Stieltjes' recurrence."""
    posterior = run.posterior if exact else run.posterior.astype(np.float32, copy=False)
    theta, roots = theta.astype(posterior.dtype), np.sqrt(run.counts).astype(posterior.dtype)
    current = theta[:, None] - theta @ posterior
    previous: Floats | float = 1.0
    for degree in range(1, degrees + 1):
        contrast = posterior * current
        squares = contrast * current
        variance, centre = np.array([np.ones_like(theta), theta]) @ squares
        norm = np.sqrt(variance + 1e-12)
        contrast *= roots / norm
        yield contrast
        if degree < degrees:
            current /= norm
            following = theta[:, None] - centre / norm**2
            following *= current
            following -= norm * previous
            previous, current = current, following
