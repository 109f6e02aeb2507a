"""The inverse of one smooth rising curve at many values, in few evaluations of it."""

from collections.abc import Callable

import numpy as np

from samescale.numerics.arrays import Floats

STEP = 1e4
"""Derivatives are taken over this many tolerances. After a Halley step that short, the error is within one."""


def invert(curve: Callable[[Floats], Floats], nodes: Floats, values: Floats, tolerance: float) -> Floats:
    """Where the curve first reaches each value; the first or the last of `nodes` for a value that is beyond them.

    The curve is tabulated on the nodes. Between two of them Halley's method takes over, and bisects if it strays.
    """
    table, step = np.maximum.accumulate(curve(nodes)), STEP * tolerance
    above = np.searchsorted(table, values)
    found = np.where(above == 0, nodes[0], nodes[-1])
    left = np.flatnonzero((above > 0) & (above < len(nodes)))
    values, above = values[left], above[left]
    low, high = nodes[above - 1], nodes[above]
    point = low + (high - low) * (values - table[above - 1]) / (table[above] - table[above - 1])
    for attempt in range(200):
        if not len(left):
            break
        before, gap, after = curve(np.concatenate([point - step, point, point + step])).reshape(3, -1) - values
        low, high = np.where(gap < 0, point, low), np.where(gap < 0, high, point)
        with np.errstate(all="ignore"):
            rise = (after - before) / 2
            move = -step * gap / (rise - gap * (after - 2 * gap + before) / (2 * rise))
        # Where the curve is flat to rounding the steps may wander, so they get only a few attempts.
        trusted = (point + move >= low) & (point + move <= high) & (attempt < 8)
        found[left] = point = np.where(trusted, point + move, (low + high) / 2)
        going = ~(trusted & (np.abs(gap) < rise)) & (high - low > tolerance)
        left, values, point, low, high = (part[going] for part in (left, values, point, low, high))
    return found
