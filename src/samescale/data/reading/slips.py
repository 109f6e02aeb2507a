"""What goes wrong when many centres each send a file: a column is lost, or the same rows come twice."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from samescale.data.responses import Responses
from samescale.errors import counted, listing

MANY_SOURCES = 4
LOOKED_AT = 2000
"""Ids that stand in several groups."""
TELLING = 10
"""Items, on which two persons seldom answer alike by chance."""


def short_forms(responses: Responses) -> list[str]:
    """Forms that are another source's but for a few of its items."""
    sets = Counter(scored.tobytes() for scored in responses.scored)
    usual = np.frombuffer(max(sets, key=lambda own: (sets[own], own.count(1))), bool)
    lacking, others = usual & ~responses.scored, (responses.scored & ~usual).any(axis=1)
    short = np.flatnonzero(lacking.any(axis=1) & (lacking.sum(axis=1) <= usual.sum() / 10) & ~others)
    return [
        f"Form {responses.forms[form]} lacks {listing(np.array(responses.items)[lacking[form]])} and is otherwise like "
        f"the others, so its raw scores are on {counted(responses.scored[form].sum(), 'item')}. If a column was lost, "
        "restore it."
        for form in short
    ]


def repeated_rows(responses: Responses) -> list[str]:
    """One id in two groups may be one pupil on two occasions, or chance. With the very same answers it is neither."""
    if len(responses.groups) < 2:
        return []
    hashes = responses.persons.hash().to_numpy()
    ordered = np.sort(hashes)
    shared = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(shared):
        return []
    looked_at = pl.Series(hashes).is_in(pl.Series(shared[:LOOKED_AT]).implode()).to_numpy()
    long_enough = (responses.booklets.lengths >= TELLING)[responses.booklet]
    if not len(persons := np.flatnonzero(looked_at & long_enough)[: 10 * LOOKED_AT]):
        return []
    some, by_row = responses.take(persons), dict[object, list[int]]()
    for person, booklet, scores in zip(some.persons, some.booklet, np.asarray(some.scores), strict=True):
        row = person, some.booklets.items[booklet].tobytes(), scores.tobytes()
        by_row.setdefault(row, []).append(int(some.booklets.source[booklet]))
    twice = [sources for sources in by_row.values() if len(set(sources)) > 1]
    if len(twice) <= some.persons.n_unique() / 2:
        return []
    files = listing(responses.sources[source] for source in sorted({s for sources in twice for s in sources}))
    count = f"{'At least ' * (len(shared) > LOOKED_AT)}{counted(len(twice), 'id')}"
    return [f"{count} stood more than once with the same answers, in {files}. Each row counts: remove any copies."]


def merged(notices: Sequence[str], sources: Sequence[str]) -> tuple[str, ...]:
    """What is said of many sources, but for a count, is said of the first."""
    alike: dict[str, list[str]] = {}
    for notice in notices:
        source, _, text = notice.partition(": ")
        kind = re.sub(r"^[\d,]+ (.+?)s? taken", r"\1", text) if source in sources else notice
        alike.setdefault(kind, []).append(notice)
    if all(len(own) <= MANY_SOURCES for own in alike.values()):
        return tuple(notices)
    return tuple(
        notice
        for own in alike.values()
        for notice in (own if len(own) <= MANY_SOURCES else [f"{own[0]} Likewise in {len(own) - 1} more files."])
    )
