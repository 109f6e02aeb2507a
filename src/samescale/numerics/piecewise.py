"""A cheap stand-in for a smooth curve that is costly to evaluate and is wanted at many points."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebval, chebvander

from samescale.numerics.arrays import Floats

_POINTS = chebpts2(8)
_TO_TERMS = np.linalg.inv(chebvander(_POINTS, len(_POINTS) - 1))
SMOOTH = 1e-7
"""The most that a piece's last two terms may be of its rise. What is left out is smaller again, by about 1,000."""


def piece_terms(curve: Callable[[Floats], Floats], edges: Floats) -> Floats:
    """(..., degrees, pieces): the Chebyshev series between each two edges, of a curve or of several."""
    values = curve(((edges[1:] + edges[:-1]) / 2 + np.diff(edges) / 2 * _POINTS[:, None]).ravel())
    terms: Floats = _TO_TERMS @ values.reshape(*values.shape[:-1], len(_POINTS), -1)
    return terms


def piecewise(curve: Callable[[Floats], Floats], edges: Floats) -> Callable[[Floats], Floats]:
    """A polynomial between each two edges. Outside them, and where no polynomial fits, the curve itself answers."""
    centres, reach = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    terms = piece_terms(curve, edges)
    fits = np.abs(terms[-2:]).sum(axis=0) < SMOOTH * np.abs(terms[1])

    def stand_in(at: Floats) -> Floats:
        piece = np.searchsorted(edges[1:-1], at)
        found: Floats = chebval((at - centres[piece]) / reach[piece], terms.take(piece, axis=1), tensor=False)
        if (rough := ~fits[piece] | (at <= edges[0]) | (at >= edges[-1])).any():
            found[rough] = curve(at[rough])
        return found

    return stand_in
