"""Who chose which option, or got which score, by how well they did on the other items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtri

from samescale.data.analysis.forms import FormScores
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.numerics.threads import in_threads

BLANK, OTHER = "(blank)", "(other)"
MOST_OPTIONS = 12
"""Per item. Rarer answers are pooled, and an item with more scores than this is taken as continuous."""
MOST_LEVELS = 500
THREAD_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Choices:
    """What each person did with one item."""

    labels: list[str]
    """The options or the scores, then `OTHER` and `BLANK`."""
    points: Floats
    chosen: Ints
    """Per person, an index into `labels`; one past the end if the item was not given."""


@dataclass(frozen=True, eq=False)
class Levels:
    """Persons sorted into levels of the total score: one for each total, unless there are very many."""

    totals: Floats
    of_person: Ints


@dataclass(frozen=True, eq=False)
class OptionCounts:
    """Persons by (option, level of the total), and the score on the other items that each such cell stands for.

    `counts` may have a first axis more, for items whose cells stand for the same scores.
    """

    counts: Floats
    rest: Floats

    @cached_property
    def sizes(self) -> Floats:
        sizes: Floats = self.counts.sum(axis=-1)
        return sizes

    @cached_property
    def mean_rest(self) -> Floats:
        means: Floats = (self.counts * self.rest).sum(axis=-1) / np.where(self.sizes > 0, self.sizes, np.nan)
        return means

    @property
    def correlations(self) -> Floats:
        """Of choosing each option with the rest."""
        persons = np.maximum(self.sizes.sum(axis=-1, keepdims=True), 1)
        mean, share = (self.counts * self.rest).sum(axis=(-2, -1))[..., None] / persons, self.sizes / persons
        spread = (
            (self.counts * (self.rest - mean[..., None]) ** 2).sum(axis=(-2, -1))[..., None] / persons * (1 - share)
        )
        found: Floats = (self.mean_rest - mean) * np.sqrt(share / np.where(spread > 1e-9, spread, np.nan))
        return found

    def by_ability(self, groups: int) -> Floats:
        """Persons by (option, group), in groups of one size. Those who tie across a boundary are shared out."""
        values, level = np.unique(self.rest, return_inverse=True)
        counts = np.zeros((*self.counts.shape[:-1], len(values)))
        for option, levels in enumerate(level.reshape(self.rest.shape)):
            counts[..., option, levels] = self.counts[..., option, :]
        sizes = counts.sum(axis=-2)[..., None]
        below = np.linspace(0, 1, groups + 1) * sizes.sum(axis=-2, keepdims=True) - (sizes.cumsum(axis=-2) - sizes)
        shared: Floats = counts @ np.diff(np.clip(below / np.maximum(sizes, 1), 0, 1), axis=-1)
        return shared


def normal_scores(groups: int) -> Floats:
    """The mean of a standard normal variable in each of so many groups of one size."""
    density = np.exp(-0.5 * ndtri(np.linspace(0, 1, groups + 1)) ** 2) / np.sqrt(2 * np.pi)
    means: Floats = -np.diff(density) * groups
    return means


def levels_of(totals: Floats) -> Levels:
    low, span = totals.min(), np.ptp(totals)
    step = next((s for s in (1, 0.5) if span <= s * MOST_LEVELS and not ((totals - low) % s).any()), span / MOST_LEVELS)
    of_person = np.rint((totals - low) / step).astype(np.int32)
    return Levels(low + step * np.arange(of_person.max() + 1), of_person)


def count_options(choices: Choices, levels: Levels, scored: bool) -> OptionCounts:
    shape = len(choices.labels) + 1, len(levels.totals)
    cells = choices.chosen.astype(np.int32) * shape[1] + levels.of_person
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[:-1]
    return OptionCounts(counts.astype(float), levels.totals - scored * choices.points[:, None])


def choices_of(form: FormScores, column: int, answers: pl.DataFrame) -> Choices | None:
    """The options chosen if `answers` has them, and else the scores. None for an item with very many scores."""
    name, key = form.columns[column], form.keys[column]
    omitted = form.omitted_on(column)
    if key and name in answers:
        labels, points, chosen = _answers(form, column, key.split("|"), answers[name], omitted)
    elif found := _scores(form, column):
        labels, points, chosen = found
    else:
        return None
    if omitted is not None:
        chosen[omitted] = len(labels) + 1
    if form.given is not None:
        chosen[~form.given[:, column]] = len(labels) + 2
    return Choices([*labels, OTHER, BLANK], np.append(points, (0, 0)), chosen)


def _answers(
    form: FormScores, column: int, keyed: list[str], cells: pl.Series, omitted: Bools | None
) -> tuple[list[str], Floats, Ints]:
    own = cells if len(form.persons) == len(cells) else cells.gather(form.persons)
    # A categorical column's codes, from 1, with 0 for a blank.
    codes = (own.to_physical() + 1).fill_null(0).to_numpy().astype(np.intp)
    sizes, row = np.bincount(codes), np.zeros(codes.max() + 1, np.intp)
    row[codes] = np.arange(len(codes))
    occurring = np.flatnonzero(sizes)
    spellings = {code: text or "" for code, text in zip(occurring.tolist(), own[row[occurring]].to_list(), strict=True)}
    for left_out in (omitted, None if form.given is None else ~form.given[:, column]):
        if left_out is not None:
            sizes -= np.bincount(codes[left_out], minlength=len(sizes))
    ranked = sorted(spellings, key=lambda code: (-sizes[code], spellings[code]))
    common = [spellings[code] for code in ranked if sizes[code] and spellings[code] not in keyed]
    labels = sorted([*keyed, *common[: max(MOST_OPTIONS - len(keyed), 1)]], key=lambda label: (len(label), label))
    place, option = {label: k for k, label in enumerate(labels)}, np.zeros(len(sizes), np.int16)
    option[occurring] = [place.get(text, len(labels)) for text in spellings.values()]
    return labels, np.isin(labels, keyed) * form.bounds[1][column], option.take(codes)


def _scores(form: FormScores, column: int) -> tuple[list[str], Floats, Ints] | None:
    scores = np.ascontiguousarray(form.scores[:, column])
    if scores.dtype.kind in "iu" and int(high := scores.max()) - int(low := scores.min()) < 2:
        values = np.array([low, high] if high > low else [low])
    else:
        values = np.unique(scores)
    if len(values) > MOST_OPTIONS:
        return None
    chosen = sum((scores >= value for value in values[1:]), np.zeros(len(scores), np.int8))
    return [f"{value:g}" for value in values], values.astype(float), chosen


def ability_groups(persons: int) -> int:
    return 5 if persons >= 100 else 3 if persons >= 30 else 2


def option_table(forms: Sequence[tuple[FormScores, pl.DataFrame]]) -> pl.DataFrame:
    """A row per form, item and option. group_1 is the share choosing it among those who did worst on the rest."""
    groups = ability_groups(max(len(form.persons) for form, _ in forms))
    figures = ["proportion", "correlation", "mean_rest", *(f"group_{k + 1}" for k in range(groups))]
    schema = dict.fromkeys(("item", "form", "option"), pl.String) | {"score": pl.Float64, "n": pl.Int64}
    rows = [row for form, answers in forms for row in _option_rows(form, answers, groups)]
    return pl.DataFrame(rows, schema=schema | dict.fromkeys(figures, pl.Float64), orient="row").fill_nan(None)


def _option_rows(form: FormScores, answers: pl.DataFrame, groups: int) -> Iterator[tuple[object, ...]]:
    levels = levels_of(form.totals)

    def count(columns: range) -> dict[int, tuple[list[str], Floats, OptionCounts]]:
        return {
            column: (choices.labels, choices.points, count_options(choices, levels, form.scored[column]))
            for column in columns
            if form.sizes[column] and (choices := choices_of(form, column, answers))
        }

    every, stride = range(len(form.names)), max(THREAD_CELLS // len(form.persons), 1)
    runs = [every[first : first + stride] for first in every[::stride]]
    counted = {column: found for run in in_threads(count, runs) for column, found in run.items()}
    alike: dict[bytes, list[int]] = {}
    for column, (_, _, own) in counted.items():
        alike.setdefault(own.rest.tobytes(), []).append(column)
    figures: dict[int, list[list[float]]] = {}
    for columns in alike.values():
        table = OptionCounts(np.array([counted[column][2].counts for column in columns]), counted[columns[0]][2].rest)
        shares = np.dstack([table.sizes, table.by_ability(groups) * groups]) / form.sizes[columns, None, None]
        found = np.dstack([table.sizes, shares[..., 0], table.correlations, table.mean_rest, shares[..., 1:]])
        figures |= dict(zip(columns, found.tolist(), strict=True))
    for column, (labels, points, _) in counted.items():
        for label, score, (size, *row) in zip(labels, points.tolist(), figures[column], strict=True):
            if size or score:
                yield form.names[column], form.name, label, float(score), int(size), *row
