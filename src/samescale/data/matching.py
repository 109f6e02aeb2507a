"""Items are matched by name, whatever the letter case or padding."""

from collections.abc import Sequence

import numpy as np

from samescale.data.cells import fold
from samescale.data.responses import Responses
from samescale.numerics.arrays import Ints


def positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    """The index of each name in `among`, whatever its letter case; -1 for one that is not there."""
    index = dict(zip(among, range(len(among)), strict=True))
    if not all(map(index.__contains__, names)):
        folded = {fold(name): position for name, position in index.items()}
        index = {name: folded.get(fold(name), -1) for name in names} | index
    return np.array([index[name] for name in names], dtype=np.int64)


def respelt(responses: Responses, known: Sequence[str]) -> Responses:
    """With the spelling of `known` for the items whose names differ from it only in letter case or padding."""
    found = zip(responses.items, positions(responses.items, known).tolist(), strict=True)
    return responses.rename({item: known[at] for item, at in found if at >= 0 and known[at] != item})
