"""Recognising data in which the answers decided which items came next.

Conditioning on the total then no longer removes ability, and the estimates spread too far (Glas, 1988). Forms that
were matched to ability beforehand, as in a vertical scale, do no harm, and must pass both checks.
"""

import numpy as np
from scipy.special import softmax

from samescale.data.packed import row_totals
from samescale.data.responses import Responses
from samescale.data.routing import ENOUGH_PERSONS, Path, forks, parted
from samescale.errors import DesignError, listing
from samescale.models.rasch.tallies import on_booklets
from samescale.numerics.arrays import Floats
from samescale.numerics.symmetric import forward


def check_not_multistage(responses: Responses, weights: Floats) -> None:
    """Refuse two booklets whose persons were sorted by their score on the items that they share."""
    for first, second in forks(responses):
        if parted(first.routing, second.routing) or _squeezed(first, second, weights):
            names = listing(responses.items[item] for item in first.items[first.router])
            raise _refusal(responses, f"the score on {names} decides which other items a person was given")


def check_not_adaptive(responses: Responses, difficulty: Floats) -> None:
    """Refuse booklets whose difficulty tells all that there is to know about ability.

    Among persons with equally hard booklets, answers then no longer correlate. No test that was chosen beforehand
    can match its takers as closely as that.
    """
    persons = np.arange(0, len(responses), -(-len(responses) // (2 * ENOUGH_PERSONS)))
    used, booklet = np.unique(responses.booklet[persons], return_inverse=True)
    items, known = responses.booklets.items[used], np.append(np.isfinite(difficulty), False)
    lengths = on_booklets(items, known[:-1])
    level = on_booklets(items, np.nan_to_num(difficulty)) / np.maximum(lengths, 1)
    persons, booklet = persons[lengths[booklet] >= 4], booklet[lengths[booklet] >= 4]
    if len(persons) < 50 or len(np.unique(booklet)) < 8 or level[booklet].std() < 0.25:
        return
    edges = np.quantile(level[booklet], np.linspace(0, 1, min(len(persons) // 25, 30) + 1)[1:-1])
    stratum, given, scores = np.searchsorted(edges, level[booklet]), known[items[booklet]], responses.scores[persons]
    cell = (stratum[:, None] * len(known) + items[booklet])[given]
    seen = np.bincount(cell)[cell]
    residuals = np.zeros(scores.shape)
    residuals[given] = scores[given] - np.bincount(cell, scores[given])[cell] / seen
    chance, variance = np.square(residuals).sum(), np.square(residuals.sum(axis=1)).sum()
    # In logits: the variance of ability within the strata, and that of its mean between them.
    information = chance / len(persons)
    within = max(variance / max(chance, 1e-9) - 1, 0) / max(information, 1e-9)
    surplus = (scores * given).sum(axis=1) - lengths[booklet] * scores[given].mean()
    ability = level[booklet] + surplus / max(information, 1e-9)
    between = np.var(np.bincount(stratum, ability)[stratum] / np.bincount(stratum)[stratum])
    if (
        variance < 1.15 * chance
        and between > max(5 * within, 0.25)
        and np.corrcoef(ability, level[booklet])[0, 1] > 0.6
    ):
        raise _refusal(responses, "each person's items follow the person's own answers")


def _squeezed(first: Path, second: Path, weights: Floats) -> bool:
    """Whether the routing score differs widely between the paths, yet varies too little within them given the total.

    That is the trace of a soft cut. Misfit of the model tends to add to that variance instead.
    """
    if abs(first.routing.mean() - second.routing.mean()) <= np.sqrt(first.routing.var() + second.routing.var()):
        return False
    found = [_residuals(path, weights) for path in (first, second)]
    variances = np.concatenate([variance for _, variance in found])
    lack = variances.sum() - sum(len(residuals) * residuals.var() for residuals, _ in found)
    return bool(lack > max(0.06 * variances.sum(), 3.3 * np.sqrt(2 * np.square(variances).sum()), 1))


def _residuals(path: Path, weights: Floats) -> tuple[Floats, Floats]:
    """Each routing score less what the model expects given the total, and its variance given the total."""
    parts = path.items[path.router], path.items[~path.router & (path.items >= 0)]
    own, rest = (forward(weights[part][..., None], [range(weights.shape[1])] * len(part))[0][:, 0] for part in parts)
    totals, person = np.unique(row_totals(path.scores), return_inverse=True)
    scores = np.arange(len(own))
    others = totals[:, None] - scores
    inside = (others >= 0) & (others < len(rest))
    chances = softmax(np.where(inside, own + rest[others * inside], -np.inf), axis=1)
    mean: Floats = chances @ scores
    variance: Floats = chances @ scores**2 - mean**2
    return np.subtract(path.routing, mean[person], dtype=float), variance[person]


def _refusal(responses: Responses, sign: str) -> DesignError:
    return DesignError(
        f"{responses.name}: these look like data from an adaptive or multistage test: {sign}. Conditional maximum "
        "likelihood would stretch the scale. Use --model 1pl, the same model by marginal maximum likelihood, with "
        "all who could have been routed either way in one group."
    )
