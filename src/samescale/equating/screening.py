"""Finding the anchors that have drifted, from the responses alone and so for any model of whole-number scores."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import polars as pl

from samescale.data.categories import Categories
from samescale.data.matching import positions
from samescale.data.packed import row_totals
from samescale.numerics.arrays import Bools, Floats, Ints, Numbers
from samescale.numerics.mantel_haenszel import mantel_haenszel, stratified_counts
from samescale.numerics.purification import purify

SIGNIFICANT, LARGE = 2.7, 0.5
"""An anchor is set aside if |z| and its drift in log odds are both beyond these."""

FEWEST_KEPT = 3


def screen(together: Categories, anchors: Sequence[str], keep: Collection[str], drop: Collection[str]) -> pl.DataFrame:
    """`item`, `z`, `used`, `drifted` and `log_odds` for each anchor. Every group is compared with the first, the base.

    Persons are matched on the anchors still in use and the one under test.
    """
    items = positions(anchors, together.responses.items)
    groups, kept, tops = _anchor_scores(together, items), np.isin(anchors, list(keep)), together.tops[items]
    occurs = np.array([stratified_counts(s, np.zeros(len(s), int), 1, int(tops.max()) + 1)[:, 0] > 0 for s in groups])
    found = purify(
        partial(_compare, groups, occurs.sum(axis=2) > 0, tops),
        keep=kept,
        drop=np.isin(anchors, list(drop)),
        significant=SIGNIFICANT,
        large=LARGE,
        fewest=FEWEST_KEPT,
    )
    # An item on which one group's persons all have the same score cannot link.
    varies = occurs.sum(axis=2) > 1
    used = found.used & (varies[0] & np.any(varies[1:], axis=0) | kept)
    table = {"item": list(anchors), "z": found.z, "used": used, "drifted": found.drifted, "log_odds": found.size}
    return pl.DataFrame(table, nan_to_null=True)


def _anchor_scores(together: Categories, items: Ints) -> list[Numbers]:
    """Each group's (persons, anchors) categories, with -1 for not given."""
    responses = together.responses
    column = np.full(len(responses.items), -1)
    column[items] = np.arange(len(items))
    parts: list[list[Numbers]] = [[np.empty((0, len(items)), np.int8)] for _ in responses.groups]
    for block in responses.blocks():
        places = np.flatnonzero(column[block.items] >= 0)
        scores = np.full((len(block.scores), len(items)), -1, dtype=np.int8)
        scores[:, column[block.items[places]]] = block.scores[:, places]
        parts[responses.booklets.group[block.booklet]].append(scores)
    return [np.concatenate(group) for group in parts]


def _compare(groups: list[Numbers], given: Bools, tops: Ints, used: Bools) -> tuple[Floats, Floats]:
    """For each anchor, the log odds and z of the group that differs most from the base on it."""
    log_odds, z = np.full((2, len(tops)), np.nan)
    for scores, own in zip(groups[1:], given[1:], strict=True):
        if (shared := np.flatnonzero(own & given[0])).size:
            both = [part if len(shared) == len(tops) else part.take(shared, axis=1) for part in (groups[0], scores)]
            counts = [_counts(part, tops[shared], used[shared]) for part in both]
            found = np.array(mantel_haenszel(*counts))
            further = ~(np.abs(found[1]) <= np.abs(z[shared]))
            log_odds[shared[further]], z[shared[further]] = found[:, further]
    return log_odds, z


def _counts(scores: Numbers, tops: Ints, used: Bools) -> Floats:
    total, most = row_totals(scores, used), int(tops[used].sum())
    if scores.min(initial=0) < 0:
        total += row_totals(scores < 0, used)
        total = np.rint(total * most / np.maximum((scores >= 0) @ (tops * used), 1)).astype(np.int64)
    return stratified_counts(scores, total, most + 1, int(tops.max()) + 1)
