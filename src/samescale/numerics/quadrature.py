"""Integration over a normal ability distribution."""

import numpy as np

from samescale.numerics.arrays import Floats


def normal_grid(points: int = 61, reach: float = 6.0) -> tuple[Floats, Floats]:
    """Equally spaced nodes on [-reach, reach], and standard normal weights that add up to 1.

    For smooth integrands the error falls off exponentially once the spacing is below the integrand's own
    width, so a long test, whose likelihood is narrow, needs more points.
    """
    nodes = np.linspace(-reach, reach, points)
    return nodes, normal_weights(nodes, 0.0, 1.0)


def normal_weights(nodes: Floats, mean: float | Floats, sd: float) -> Floats:
    """A normal distribution on equally spaced nodes; for a column of means, a row for each."""
    exponent = -0.5 * ((nodes - mean) / sd) ** 2
    density: Floats = np.exp(exponent - exponent.max(axis=-1, keepdims=True))
    return density / density.sum(axis=-1, keepdims=True)
