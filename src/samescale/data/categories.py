"""Scores as ordered categories: the checks and the counts that every model for answers starts from."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from samescale.data.packed import stacked
from samescale.data.responses import Responses
from samescale.errors import InputError, listing
from samescale.numerics.arrays import Bools, Floats, Ints, chunks

MOST_CATEGORIES = 101
"""Per item. Beyond this the continuous response model is the one to use."""


@dataclass(frozen=True, eq=False)
class Categories:
    responses: Responses
    """With every score counted up from its item's minimum, as 8-bit integers."""
    low: Floats
    high: Floats
    counts: Ints
    """(items, categories): how many persons have each score."""

    @property
    def tops(self) -> Ints:
        """Each item's highest category."""
        return (self.high - self.low).astype(np.int64)


def as_categories(responses: Responses) -> Categories:
    """Check that the scores are whole, in range and free of stray codes, and count them."""
    low = np.nan_to_num(responses.min_scores)
    from_zero = against_bounds(responses, low, responses.max_scores)
    counts = from_zero.added(partial(_count, max(int(from_zero.scores.max()), 1) + 1))
    highest = counts.shape[1] - 1 - np.argmax(counts[:, ::-1] > 0, axis=1)
    declared = responses.max_scores - low
    tops = np.where(np.isnan(declared), _plausible_tops(counts), declared)
    if (highest > tops).any():
        _refuse(responses, from_zero.scores > responses.per_score(tops), low, low + tops)
    if tops.max() >= MOST_CATEGORIES or (tops != np.round(tops)).any() or tops.min() < 1:
        raise InputError(
            f"{responses.name}: an item's maximum must be 1 to {MOST_CATEGORIES - 1} whole points above its "
            "minimum. Check --max-score, or use --model crm for continuous scores."
        )
    if np.isnan(responses.min_scores).all() and not counts[:, 0].any() and highest.max() > 1:
        lowest = np.argmax(counts.any(axis=0))
        raise InputError(
            f"{responses.name}: no score of 0 occurs on any item. If scores start at {lowest}, declare that "
            f"with --min-score {lowest}; if the cells are answer codes, give their key with --key."
        )
    counts = np.pad(counts, ((0, 0), (0, max(0, int(tops.max()) + 1 - counts.shape[1]))))
    return Categories(from_zero, low, low + tops, counts)


def against_bounds(responses: Responses, low: Floats, high: Floats) -> Responses:
    """The scores counted up from `low`, as 8-bit integers. Any that is not whole or not in range is refused.

    `high` may be NaN for an item whose maximum is not known, and `low` for one that is not to be checked.
    """
    if responses.unsettled:
        raise InputError(responses.unsettled)
    scores = responses.scores
    from_zero = scores.dtype == np.int8 and not np.nan_to_num(low).any()
    if from_zero and scores.min() >= 0 and scores.max() <= np.fmin(high, MOST_CATEGORIES - 1).min():
        return responses
    if len(runs := responses.runs()) > 1:
        return replace(responses, scores=stacked(against_bounds(run, low, high).scores for run in runs))
    if scores.dtype.kind == "f" and (fraction := scores != np.round(scores)).any():
        where, _, value = responses.first_where(fraction)
        raise InputError(
            f"{where}: the score {value:g} is not whole, and this model needs binary or whole scores. Count "
            "in the smallest step (double every half mark), or use --model crm for continuous scores."
        )
    low = np.nan_to_num(low)
    if low.any():
        scores = scores - responses.per_score(low.astype(np.int64))
        if (omitted := responses.omitted) is not None:
            scores = np.where(omitted, np.maximum(scores, 0), scores)
    tops = np.fmin(high - low, MOST_CATEGORIES - 1)
    if scores.min() < 0 or scores.max() > tops.min():
        limits = responses.per_score(tops.astype(np.int8))
        if (stray := (scores < 0) | (scores > limits)).any():
            _refuse(responses, stray, low, high)
    return responses if from_zero else replace(responses, scores=scores.astype(np.int8))


def _count(width: int, responses: Responses) -> Ints:
    counts = np.zeros((len(responses.items), width), dtype=np.int64)
    if len(responses.booklets.form) > len(responses) / 500:
        firsts = (responses.booklets.items + 1) * width
        for span in chunks(responses.scores, 1 << 19):
            cells = firsts[responses.booklet[span]] + responses.scores[span]
            counts += np.bincount(cells.ravel(), minlength=counts.size + width).reshape(-1, width)[1:]
        return counts
    for block in responses.blocks():
        counts[block.items, 0] += len(block.scores)
        for span in chunks(block.scores, 1 << 20):
            scores = block.scores[span]
            for score in range(1, width):
                counts[block.items, score] += column_counts(scores == score)
    counts[:, 0] -= counts[:, 1:].sum(axis=1)
    return counts


def column_counts(marked: Bools) -> Ints:
    """Bytes add up fastest as bytes, in long rows: so 255 slabs of rows are added first."""
    whole = len(marked) // 255 * 255
    slabs = marked[:whole].view(np.uint8).reshape(255, whole // 255, marked.shape[1]).sum(axis=0, dtype=np.uint8)
    return slabs.sum(axis=0, dtype=np.int64) + marked[whole:].sum(axis=0)


def _plausible_tops(counts: Ints) -> Ints:
    """Each item's highest score, not counting what looks like a code for missing or a slip of the hand."""
    scores, seen = np.arange(counts.shape[1]), counts > 0
    below = np.pad(np.maximum.accumulate(seen * scores, axis=1), ((0, 0), (1, 0)))[:, :-1]
    # A code stands well clear of a short run of real scores. An item scored 0 or 5 has no such run.
    code = (below <= 5) & (scores - below >= 4) & ((below > 0) | np.isin(scores, (9, 99)))
    code |= (scores == 99) & (below < 80)
    tops: Ints = np.maximum((seen & ~np.logical_or.accumulate(code & seen, axis=1)) * scores, 1).max(axis=1)
    if np.mean(tops == 1) >= 0.5:
        tops[counts[:, 2:].sum(axis=1) <= np.maximum(1, 0.01 * counts.sum(axis=1))] = 1
    return tops


def _refuse(responses: Responses, stray: Bools, low: Floats, high: Floats) -> None:
    where, item, value = responses.first_where(stray)
    if low[item] <= value <= high[item]:
        raise InputError(
            f"{where}: the score {value:g} is too high for an item scored in points. For continuous scores, such as "
            "words read correctly, use the model crm (--model crm, or equate --method crm)."
        )
    codes = [f"{code:g}" for code in np.unique(responses.scores[stray])[:6]]
    if value < low[item]:
        cause = f"is below this item's minimum of {low[item]:g}"
    elif np.isnan(high[item]):
        cause = "is too high for an item scored in points"
    else:
        cause = f"is above this item's maximum of {high[item]:g}{' (it is binary)' if high[item] == 1 else ''}"
    raise InputError(
        f"{where}: the score {value:g} {cause}.\nIf {listing(codes)} {'marks' if len(codes) == 1 else 'mark'} "
        f"a missing answer, add --missing={','.join(codes)}. If the score is real, declare the item's range "
        "with --min-score and --max-score, or in a key's max_score column."
    )
