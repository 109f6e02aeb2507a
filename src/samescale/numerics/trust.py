"""Newton steps for one large problem whose Hessian is costly and need not be positive definite."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Generic, Protocol, TypeVar

import numpy as np

from samescale.numerics.arrays import Bools, Floats

BLOCK = 64


Secant = tuple[Floats, Floats]
"""A step, and how it changed the gradient."""


class Evaluation(Protocol):
    @property
    def loss(self) -> float: ...

    @property
    def gradient(self) -> Floats: ...

    def curvature(self) -> tuple[Floats, Floats]:
        """The Hessian, or something close to it; and a positive definite matrix that measures a step's length."""


Found = TypeVar("Found", bound=Evaluation)


@dataclass(frozen=True, eq=False)
class Descent(Generic[Found]):
    point: Floats
    last: Found
    """The last evaluation: at `point`, or one negligible step before it."""
    converged: bool
    iterations: int
    step: Floats
    """The last step proposed. Its largest elements show what has not settled."""


def descend(
    evaluate: Callable[[Floats], Found],
    start: Floats,
    bounds: tuple[Floats, Floats],
    shorten: Callable[[Floats, Floats], Floats],
    *,
    tolerance: float,
    most: int = 300,
    damping: float = 0.0,
) -> Descent[Found]:
    """Levenberg-Marquardt within a box. `shorten(point, step)` reins in the parts of a step that go too far.

    It ends when a step promises to lower the loss by less than `tolerance`. The curvature is kept from one step
    to the next, and corrected by the gradients, for as long as that promise falls quickly.
    """
    low, high = bounds
    point = np.clip(start, low, high)
    here = evaluate(point)
    model, fresh, promised = _Quadratic(*here.curvature()), True, np.inf
    short: list[Secant] = []
    iteration = 0
    while iteration < most:
        iteration += 1
        step, damping = model.step(point, here.gradient, bounds, damping)
        promise = -float(here.gradient @ step) / 2
        if settled := promise * (1 + 1e3 * damping) < tolerance:
            point = np.clip(point + shorten(point, step), low, high)
            break
        if not fresh and (promise > promised / 3 or promise > 1000):
            # What short steps have shown is kept: an approximate Hessian would make the same error again.
            model, fresh = _Quadratic(*here.curvature(), short[-2:]), True
            step, damping = model.step(point, here.gradient, bounds, damping)
            promise = -float(here.gradient @ step) / 2
        trial = np.clip(point + shorten(point, step), low, high)
        there = evaluate(trial)
        if there.loss <= here.loss + 1e-14 * abs(here.loss):
            model.secants.append((trial - point, there.gradient - here.gradient))
            short += model.secants[-1:] if promise < 10 else []
            point, here, fresh, promised = trial, there, False, promise
            damping = damping / 5 if damping > 0.015 else 0.0
        elif damping > 1e8:
            break
        else:
            damping, promised = max(8 * damping, 0.02), 0.0
    return Descent(point, here, bool(settled), iteration, step)


@dataclass(eq=False)
class _Quadratic:
    """The local model of the loss. It is factorised again only if the damping or the parameters at a bound change."""

    hessian: Floats
    metric: Floats
    secants: list[Secant] = field(default_factory=list)
    """Those that are not yet part of `hessian`."""
    _factor: tuple[float, Bools, Floats] | None = None

    def step(
        self, point: Floats, gradient: Floats, bounds: tuple[Floats, Floats], damping: float
    ) -> tuple[Floats, float]:
        """The step that leaves the box nowhere at once, and the least damping from `damping` up that allows one."""
        at_low, at_high = point <= bounds[0], point >= bounds[1]
        held = (at_low & (gradient > 0)) | (at_high & (gradient < 0))
        while damping < 1e12:
            step = self._solve(-gradient, ~held, damping)
            if step is None:
                damping = max(4 * damping, 1e-3)
            elif (outward := (at_low & (step < 0)) | (at_high & (step > 0))).any():
                held |= outward
            else:
                return step, damping
        return np.full(len(point), np.nan), damping

    def _solve(self, right: Floats, free: Bools, damping: float) -> Floats | None:
        if self._factor is None or damping or self._factor[0] or (self._factor[1] != free).any():
            self.hessian, self.secants, self._factor = reduce(_corrected, self.secants, self.hessian), [], None
            matrix = self.hessian + damping * self.metric if damping else self.hessian
            if (lower := _cholesky(matrix if free.all() else matrix[free][:, free])) is None:
                return None
            self._factor = damping, free, lower
        # The BFGS updates of the inverse, in two loops (Nocedal, 1980).
        lower, solution, right = self._factor[2], np.zeros(len(right)), right[free]
        secants = [
            (step[free], change[free]) for step, change in self.secants if _mends(self.hessian @ step, step, change)
        ]
        secants, shares = [(step, change) for step, change in secants if step @ change > 0], []
        for step, change in reversed(secants):
            shares.append(step @ right / (step @ change))
            right = right - shares[-1] * change
        found = _substituted(lower.T[::-1, ::-1], _substituted(lower, right)[::-1])[::-1]
        for step, change in secants:
            found = found + (shares.pop() - change @ found / (step @ change)) * step
        solution[free] = found
        return solution


def _mends(foreseen: Floats, step: Floats, change: Floats) -> bool:
    """Whether the change of the gradient is near enough to the one `foreseen` for the Hessian to be mended."""
    expected = step @ foreseen
    return bool(0 < expected / 5 < step @ change < 5 * expected)


def _corrected(hessian: Floats, secant: Secant) -> Floats:
    """The BFGS update."""
    step, change = secant
    if not _mends(foreseen := hessian @ step, step, change):
        return hessian
    both = np.array([change, foreseen])
    return hessian + (both.T / [step @ change, -step @ foreseen]) @ both


def _substituted(lower: Floats, right: Floats) -> Floats:
    """NumPy has no triangular solver, and its general one is cubic in the size, so it only gets small blocks."""
    solution = np.zeros(len(right))
    for first in range(0, len(right), BLOCK):
        rows = slice(first, first + BLOCK)
        solution[rows] = np.linalg.solve(lower[rows, rows], right[rows] - lower[rows, :first] @ solution[:first])
    return solution


def pivots(matrix: Floats) -> Floats | None:
    """Of the Cholesky factorisation; None unless the matrix is positive definite."""
    return None if (lower := _cholesky(matrix)) is None else lower.diagonal() ** 2


def _cholesky(matrix: Floats) -> Floats | None:
    """NumPy's and not SciPy's: each has its own BLAS threads, which spin against each other when calls alternate."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
