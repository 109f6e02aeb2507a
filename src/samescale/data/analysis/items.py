"""Each item's difficulty and discrimination, and the reliability of each form's total."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from samescale.data.analysis.forms import FormScores
from samescale.numerics.arrays import Bools, Floats, chunks
from samescale.numerics.reliability import alpha, alpha_without_each, covariance_matrix, hoyt, lambda2

_NONE = 1e-9
"""A variance below this is rounding error."""


@dataclass(frozen=True, eq=False)
class Discrimination:
    """How each item's score goes with the rest: the total on the other scored items."""

    persons: Floats
    mean: Floats
    variance: Floats
    correlation: Floats

    @property
    def z(self) -> Floats:
        return self.correlation * np.sqrt(np.maximum(self.persons - 1, 0))


def discrimination(form: FormScores, counted: Bools | None) -> Discrimination:
    """Over the cells marked in `counted`, or all."""
    count, centre = len(form.items), np.nan_to_num(form.means)
    powers = np.vander(form.totals - form.totals.mean(), 3, increasing=True).T
    of_totals, of_scores, squares = np.zeros((3, count)), np.zeros((2, count)), np.zeros(count)
    for span in chunks(form.scores, 1 << 15):
        scores = form.scores[span] - centre
        if counted is None:
            of_totals += powers[:, span].sum(axis=1, keepdims=True)
        else:
            scores *= counted[span]
            of_totals += powers[:, span] @ counted[span].astype(float)
        of_scores += powers[:2, span] @ scores
        squares += np.einsum("pi,pi->i", scores, scores)
    persons = np.where(of_totals[0] > 0, of_totals[0], np.nan)
    mean, total = of_scores[0] / persons, of_totals[1] / persons
    variance, with_total = np.maximum(squares / persons - mean**2, 0), of_scores[1] / persons - mean * total
    rest = of_totals[2] / persons - total**2 - form.scored * (2 * with_total - variance)
    spread = np.sqrt(np.where((variance > _NONE) & (rest > _NONE), variance * rest, np.nan))
    return Discrimination(of_totals[0], centre + mean, variance, (with_total - form.scored * variance) / spread)


@dataclass(frozen=True, eq=False)
class FormStatistics:
    form: FormScores

    @cached_property
    def items(self) -> pl.DataFrame:
        """A row per item. A trial item is correlated with the whole total, of which it is no part."""
        form, found = self.form, discrimination(self.form, self.form.given)
        (low, high), sizes = form.bounds, np.where(form.sizes > 0, form.sizes, np.nan)
        blank, unreached = form.blanks
        without = np.full(len(sizes), np.nan)
        if self._covariance is not None:
            without[form.scored] = alpha_without_each(self._covariance)
        proportion = (form.means - low) / np.where(high > low, high - low, np.nan)
        sd = np.sqrt(found.variance * sizes / np.where(sizes > 1, sizes - 1, np.nan))
        columns = {
            "mean": form.means,
            "sd": sd,
            "proportion": proportion,
            "proportion_se": sd / np.sqrt(sizes) / np.where(high > low, high - low, np.nan),
            "correlation": found.correlation,
            "omitted": (blank - unreached) / sizes,
            "not_reached": unreached / sizes,
            "alpha_without": without,
            "max_score": high,
        }
        return pl.DataFrame(
            [
                pl.Series("item", form.names),
                pl.Series("form", [form.name] * len(sizes)),
                pl.Series("role", ["scored" if scored else "trial" for scored in form.scored]),
                pl.Series("key", form.keys, pl.String),
                pl.Series("n", form.sizes),
                *(pl.Series(name, values.astype(float), nan_to_null=True) for name, values in columns.items()),
            ]
        )

    @cached_property
    def alpha(self) -> float:
        form = self.form
        if self._covariance is not None:
            return alpha(self._covariance)
        assert form.given is not None
        return hoyt(form.scores[:, form.scored], form.given[:, form.scored], form.means[form.scored])

    @cached_property
    def reliability(self) -> float:
        """Guttman's lambda-2. Where persons had different scored items it cannot be had, and alpha stands in."""
        return self.alpha if self._covariance is None else lambda2(self._covariance)

    @property
    def summary(self) -> dict[str, float | int | str]:
        """The raw score's moments and its standard error of measurement."""
        form = self.form
        raw = form.totals if self._covariance is not None else form.responses.raw[form.persons]
        sd, spread = (float(np.std(x, ddof=1)) if len(raw) > 1 else np.nan for x in (raw, form.totals))
        return {
            "form": form.name,
            "n": len(raw),
            "items": int(form.scored.sum()),
            "mean": float(raw.mean()),
            "sd": sd,
            "alpha": self.alpha,
            "reliability": self.reliability,
            "sem": spread * float(np.sqrt(np.clip(1 - self.reliability, 0, 1))),
        }

    @cached_property
    def _covariance(self) -> Floats | None:
        """Of the scored items, if everyone was given them all."""
        form = self.form
        if (form.sizes[form.scored] < len(form.persons)).any():
            return None
        return covariance_matrix(form.scores)[np.ix_(form.scored, form.scored)]
