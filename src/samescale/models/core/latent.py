"""Models in which whole-number item scores depend on a latent ability: how their persons are scored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from samescale.data.booklets import Block
from samescale.data.reading.design import SMALLEST_GROUP
from samescale.data.reading.intake import as_responses
from samescale.errors import InputError
from samescale.models.core import abilities
from samescale.models.core.distributions import conditional_distribution
from samescale.models.core.model import FOR_RELIABILITY, Model
from samescale.models.core.moment_link import standing
from samescale.numerics.arrays import Bools, Floats, Ints, chunks
from samescale.numerics.blas import one_blas_thread
from samescale.numerics.reliability import covariance_matrix, lambda2, weighted_mean
from samescale.numerics.threads import threaded_if
from samescale.options.keywords import names

FEW_TO_SCORE = 200
"""For so few persons, choosing the nodes costs more than it saves."""
POOLED_BELOW = 40
"""A booklet with fewer persons is not worth a pass of its own."""
WORTH_THREADS = 1000
"""Persons in such booklets."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Log-likelihoods on nodes of the grid for a run of persons, who share a row if their likelihoods are alike."""

    persons: slice
    rows: Ints
    log_likelihood: Floats
    """(rows, nodes), up to a constant in each row."""


def runs_of(block: Block) -> list[slice]:
    """Of persons whose log-likelihoods fit in the cache. A pooled block needs several such tables."""
    # Short chunks reuse their memory; longer ones suit the threads that score very many persons.
    cells = 1 << 16 if len(block.scores) < 100_000 else 1 << 17
    return chunks(block.scores, cells if block.given is None else 512 * len(block.items))


@dataclass(frozen=True, eq=False, repr=False)
class LatentModel(Model):
    @cached_property
    def span(self) -> tuple[float, float]:
        first = next((group for group in self.estimates.groups if group.sd > 0), None)
        return (1.0, 0.0) if first and abs(first.mean) < 4 and first.sd < 6 else standing(self, (1.0, 0.0))

    @cached_property
    def grid(self) -> abilities.ItemGrid:
        """Wide enough for a zero or perfect score, and fine enough for all the items together."""
        items, values, (unit, centre) = np.arange(len(self.estimates.names)), self.estimates.values, self.span
        coarse = self._functions(items, centre + unit * np.linspace(-30, 30, 121))
        most = unit**2 * np.sort(coarse.information, axis=0)[-1000:].sum(axis=0).max()
        located = (self.difficulty(items, values) - centre) / unit
        located = np.clip(np.append(located[np.isfinite(located)], 0.0), -12, 12)
        low, high = np.floor(located.min()) - 7, np.ceil(located.max()) + 7
        standard = np.linspace(low, high, int((high - low) * max(10, np.sqrt(most))) + 1)
        return self._functions(items, centre + unit * standard)

    def _functions(self, items: Ints, theta: Floats) -> abilities.ItemGrid:
        step = 1e-3 * self.span[0]
        around = np.concatenate([theta - step, theta, theta + step])
        curves = self.probabilities(items, self.estimates.values[items], around)
        return abilities.item_grid(theta, step, *np.split(curves, 3, axis=2))

    def evidence(self, block: Block, nodes: slice) -> Iterator[Evidence]:
        """For one of `scored_blocks`. A family with a sufficient statistic has fewer rows, unless it is pooled."""
        logs = self.grid.log_probabilities[block.items, :, nodes]
        gains = (logs[:, 1:] - logs[:, :1]).reshape(-1, logs.shape[2])
        # Without floors or graded items each answer adds a straight line, and only its slope matters.
        straight = np.abs(np.diff(gains, 2)).max(initial=0) < 1e-11
        slopes, line = (gains[:, -1] - gains[:, 0]) / (logs.shape[2] - 1), np.arange(logs.shape[2], dtype=float)
        for span in runs_of(block):
            chosen = block.scores[span][:, :, None] == np.arange(1, logs.shape[1], dtype=np.int8)
            indicators = chosen.reshape(len(chosen), -1).astype(float)
            lowest = abilities.over_items(logs[:, 0], None if block.given is None else block.given[span])
            if straight and len(lowest) == 1:
                log_likelihood = np.array([indicators @ slopes, np.ones(len(chosen))]).T @ np.vstack([line, lowest])
            else:
                log_likelihood = indicators @ gains
                log_likelihood += lowest
            yield Evidence(span, np.arange(len(chosen)), log_likelihood)

    def information(self, items: Ints, theta: Floats) -> Floats:
        """The Fisher information about ability in these items."""
        return abilities.information_at(self.grid.theta, abilities.over_items(self.grid.information[items]), theta)

    def most_likely(
        self, items: Ints, log_likelihood: Floats, ability: str, given: Bools | None = None
    ) -> tuple[Floats, Floats]:
        """Each row's "ml" or "wle" ability and its standard error. `given` is (rows, items); by default all were."""
        theta, information = self.grid.theta, abilities.over_items(self.grid.information[items], given)
        if ability == "wle":
            skew = abilities.over_items(self.grid.skew[items], given)
            log_likelihood = log_likelihood + abilities.warm_weight(theta, information, skew)
        measure = abilities.peak(theta, log_likelihood)
        return measure, abilities.information_at(theta, information, measure) ** -0.5

    @one_blas_thread()
    def score(
        self,
        responses: Any,
        *,
        ability: str = "wle",
        plausible_values: int = 0,
        seed: int = 1,
        prior: tuple[float, float] | None = None,
    ) -> pl.DataFrame:
        """Abilities by Warm's weighted likelihood, maximum likelihood or the posterior mean ("wle", "ml", "eap").

        The prior for "eap" and for plausible values is `prior`, a mean and an SD; by default the person's group
        if the model knows it, else all the model's groups together, else that of `span`. A maximum-likelihood
        ability is blank where it would be infinite.
        """
        abilities.check_options(ability, plausible_values)
        responses = as_responses(responses)
        table = np.full((len(responses), 2 + plausible_values), np.nan)
        chance = np.random.default_rng(seed).random((len(responses), plausible_values))

        def fill(block: Block) -> None:
            group = responses.groups[responses.booklets.group[block.booklet]]
            found, own_chance = np.empty((len(block.scores), table.shape[1])), chance[block.persons]
            log_prior = self.log_prior(group, prior) if ability == "eap" or plausible_values else None
            nodes = slice(None)
            if ability == "eap" and log_prior is not None and block.given is None and len(block.scores) > FEW_TO_SCORE:
                nodes = abilities.posterior_nodes(self.grid, block.items, log_prior, coarse=not plausible_values)
            theta = self.grid.theta[nodes]
            for part in self.evidence(block, nodes):
                if log_prior is not None:
                    weights = abilities.posterior(part.log_likelihood, log_prior[nodes])
                if plausible_values:
                    rows = part.rows if block.given is None else None
                    found[part.persons, 2:] = abilities.draw(theta, weights, rows, own_chance[part.persons])
                if ability == "eap":
                    measure, error = abilities.posterior_moments(theta, weights)
                else:
                    given = None if block.given is None else block.given[part.persons]
                    measure, error = self.most_likely(block.items, part.log_likelihood, ability, given)
                found[part.persons, 0], found[part.persons, 1] = measure[part.rows], error[part.rows]
            table[block.persons] = found

        pooled = responses.small_booklets(POOLED_BELOW)
        list(threaded_if(responses.booklet_sizes @ pooled > WORTH_THREADS, fill, self.scored_blocks(responses, pooled)))
        columns = ["measure", "se", *(f"pv{k + 1}" for k in range(plausible_values))]
        return responses.roster().hstack(pl.DataFrame(table, columns, orient="row", nan_to_null=True))

    def reliability(self, responses: Any) -> float:
        """Guttman's lambda-2 of the raw score. Where few persons share a form, the abilities' separation."""
        responses = as_responses(responses).sample(FOR_RELIABILITY)
        sizes = responses.booklet_sizes[responses.booklets.lengths > 0]
        if len(sizes) > 1 and sizes[sizes >= SMALLEST_GROUP].sum() < sizes.sum() / 2:
            measure, error = self.score(responses).select("measure", "se").drop_nulls().to_numpy().T
            return float(1 - np.mean(error**2) / measure.var()) if measure.var() > 0 else float("nan")
        fewest = min(SMALLEST_GROUP, sizes.max())
        found = self.scored_blocks(responses, responses.small_booklets(fewest))
        blocks = [block for block in found if block.given is None and len(block.scores) >= fewest]
        return weighted_mean([lambda2(covariance_matrix(b.scores)) for b in blocks], [len(b.scores) for b in blocks])

    def form(self, items: Sequence[str] | None = None) -> Ints:
        """The rows of the items with these names; by default of all."""
        return np.arange(len(self.estimates.names)) if items is None else self.estimates.locate(names(items))

    def curves(self, items: Sequence[str] | None = None, theta: Any = None) -> pl.DataFrame:
        """The `expected_score`, `information` and `se` at each `theta`, on these items; by default on all."""
        rows, (unit, centre) = self.form(items), self.span
        theta = centre + unit * np.linspace(-6, 6, 121) if theta is None else np.atleast_1d(theta) * 1.0
        information = np.maximum(self._functions(rows, theta).information.sum(axis=0), 1e-300)
        table = {"theta": theta, "expected_score": self.expected_score(rows, theta), "information": information}
        return pl.DataFrame(table | {"se": information**-0.5})

    def plausible_scores(
        self, responses: Any, items: Sequence[str] | None = None, *, draws: int = 5, seed: int = 1
    ) -> pl.DataFrame:
        """Draws `ps1`, `ps2`, ... of each person's total on these items, by default on all.

        Answers that the person gave are kept, and the others are drawn at a plausible value.
        """
        if draws < 1:
            raise InputError(f"draws is {draws}. Ask for 1 to 100.")
        responses, rows, nodes = as_responses(responses), self.form(items), self.grid.theta
        abilities_drawn = self.score(responses, plausible_values=draws, seed=seed)[:, -draws:].to_numpy()
        totals, rng = np.full(abilities_drawn.shape, np.nan), np.random.default_rng([seed, 1])
        for block in self.scored_blocks(responses):
            drawn = block.scores[:, np.isin(block.items, rows)].sum(axis=1, keepdims=True) + np.zeros(draws)
            if (unseen := np.setdiff1d(rows, block.items)).size:
                node = np.rint((abilities_drawn[block.persons] - nodes[0]) / (nodes[1] - nodes[0])).astype(np.int64)
                chances = conditional_distribution(self, unseen, nodes).T
                drawn += abilities.draw_cells(chances, node.clip(0, len(nodes) - 1), rng.random(node.shape))[0]
            totals[block.persons] = drawn + self.estimates.low[rows].sum()
        columns = pl.DataFrame(totals, [f"ps{k + 1}" for k in range(draws)], orient="row").fill_nan(None)
        return responses.roster().hstack(columns.cast(pl.Int64))

    def log_prior(self, group: str, given: tuple[float, float] | None = None) -> Floats:
        """`prior` on the grid, up to a constant."""
        mean, sd = self.prior(group, given)
        return -0.5 * ((self.grid.theta - mean) / sd) ** 2
