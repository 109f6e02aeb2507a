"""Responses made ready for fitting: the checks and tallies that all the IRT models share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import polars as pl

from samescale.data.categories import Categories, as_categories
from samescale.data.connection import check_connected, islands
from samescale.data.matching import positions
from samescale.data.pair import NEW_SUFFIX
from samescale.data.responses import Responses
from samescale.data.routing import routing_items
from samescale.data.table import encode
from samescale.errors import DesignError, InputError, check_choice, listing
from samescale.models.irt.curves import STEPS, A
from samescale.models.irt.model import IrtModel
from samescale.models.irt.patterns import Patterns, patterns_of
from samescale.numerics.arrays import Bools, Floats, Ints
from samescale.options.irt import IrtOptions
from samescale.options.keywords import names

MODELS = ("1pl", "2pl", "3pl", "graded")


@dataclass(frozen=True, eq=False)
class Sample:
    categories: Categories
    options: IrtOptions
    own_models: tuple[str, ...]
    """Each item's model if it was set apart or is fixed; else empty."""
    fixed: Floats
    """(items, slots): the values to hold, and NaN for a free item."""
    notices: tuple[str, ...]

    @cached_property
    def is_fixed(self) -> Bools:
        return np.isfinite(self.fixed[:, A])

    @cached_property
    def counts(self) -> Ints:
        return self.categories.counts[:, : self.categories.tops.max() + 1]

    @cached_property
    def empty(self) -> Bools:
        """(items, categories): the possible scores of free items that nobody got."""
        possible = np.arange(self.counts.shape[1]) <= self.categories.tops[:, None]
        return possible & (self.counts == 0) & ~self.is_fixed[:, None]

    @cached_property
    def minority(self) -> Ints:
        """How many persons do not have the item's commonest score."""
        return self.counts.sum(axis=1) - self.counts.max(axis=1)

    @cached_property
    def bundles(self) -> list[Ints]:
        keys = list(zip(self.categories.tops.tolist(), self.own_models, strict=True))
        return [np.flatnonzero([key == own for own in keys]) for key in dict.fromkeys(keys)]

    @cached_property
    def patterns(self) -> Patterns:
        return patterns_of(self.categories, self.bundles)

    @cached_property
    def sketch(self) -> Callable[[int], Patterns | None]:
        """A subsample with about so many answers to each item; None if the sample is not much larger."""
        sizes = self.categories.responses.group_sizes
        return cache(partial(self.patterns.sketch, counts=self.counts, group_sizes=sizes))

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The slope and intercept that take the scale of the fit, on which persons are near 0, to the fixed items'."""
        if not self.is_fixed.any():
            return 1.0, 0.0
        values, counts = self.fixed[self.is_fixed], self.counts[self.is_fixed]
        unit = 1 / float(np.median(np.abs(values[:, A])))
        points = counts @ np.arange(counts.shape[1])
        odds = (points + 0.5) / (counts.sum(axis=1) * self.categories.tops[self.is_fixed] - points + 0.5)
        return unit, float(np.median(np.nanmean(values[:, STEPS], axis=1) + unit * np.log(odds)))

    def item_models(self, model: str) -> np.ndarray:
        polytomous = self.options.polytomous or model
        own = np.array(self.own_models)
        return np.where(own == "", np.where(self.categories.tops == 1, model, polytomous), own)


def prepare(responses: Responses, fixed: IrtModel | None, options: IrtOptions) -> Sample:
    if not 0 < options.guessing <= 0.5:
        raise InputError(f"--guessing is {options.guessing:g}. It must be above 0 and at most 0.5.")
    own_models = _item_models(responses, options.item_models)
    rows = np.full(len(responses.items), -1) if fixed is None else positions(responses.items, fixed.estimates.names)
    held = np.flatnonzero(rows >= 0)
    if fixed is not None:
        responses = _with_ranges(responses, fixed, rows)
    categories = as_categories(responses)
    values = np.full((len(rows), categories.tops.max() + 2), np.nan)
    if fixed is not None:
        width = min(values.shape[1], fixed.estimates.values.shape[1])
        values[held, :width] = fixed.estimates.values[rows[held], :width]
        for item, name in zip(held, fixed.estimates.details["model"].gather(rows[held]), strict=True):
            own_models[item] = name
    varies = np.count_nonzero(categories.counts, axis=1) > 1
    if not (varies | (rows >= 0)).any():
        raise DesignError(f"{responses.name}: everyone has the same score on every item, so nothing can be estimated.")
    pooled, notices = _pool_paths(categories.responses)
    categories, notices = (
        replace(categories, responses=pooled),
        notices + _check_design(pooled, varies | (rows >= 0), held),
    )
    return Sample(categories, options, tuple(own_models), values, notices)


def _item_models(responses: Responses, given: str | Mapping[str, str] | None) -> list[str]:
    chosen = given if isinstance(given, Mapping) else dict(part.rpartition("=")[::2] for part in names(given))
    items = [item.removesuffix(NEW_SUFFIX) for item in responses.items]
    for item, model in chosen.items():
        if item not in items:
            raise InputError(
                f"--item-models: {item or model!r} is not one of the items ({listing(items)}) with its model. "
                "Write it as Q7=2pl,Q9=graded."
            )
        check_choice(f"The model of {item}", model, (*MODELS, "gpcm"))
    return [chosen.get(item, "") for item in items]


def _with_ranges(responses: Responses, fixed: IrtModel, rows: Ints) -> Responses:
    """A fixed item has the range of scores that its parameters imply."""
    if (rows < 0).all():
        raise DesignError(
            f"None of the fixed items ({listing(fixed.estimates.names, 4)}) is in {responses.name}, which has "
            f"{listing(responses.items, 4)}. Name the common items alike."
        )
    return replace(
        responses,
        min_scores=np.where(rows < 0, responses.min_scores, fixed.estimates.low[rows]),
        max_scores=np.where(rows < 0, responses.max_scores, fixed.estimates.high[rows]),
    )


def _pool_paths(responses: Responses) -> tuple[Responses, tuple[str, ...]]:
    """The paths of a multistage test are not populations, so a file's forms then make one group and not one each."""
    booklets = responses.booklets
    is_form = np.array(responses.groups)[booklets.group] == np.array(responses.forms)[booklets.form]
    shared = [source for source in np.unique(booklets.source) if np.ptp(booklets.group[booklets.source == source])]
    if not (merged := is_form & np.isin(booklets.source, shared)).any() or not (router := routing_items(responses)):
        return responses, ()
    labels = np.where(merged, np.array(responses.sources)[booklets.source], np.array(responses.groups)[booklets.group])
    groups, group = encode(pl.Series(labels))
    notice = f"The score on {listing(router)} decides the form, so the forms of one file are taken as one group."
    return replace(responses, groups=groups, booklets=replace(booklets, group=group)), (notice,)


def _check_design(responses: Responses, usable: Bools, held: Ints) -> tuple[str, ...]:
    """Items must tie everything together, or to fixed items. Forms that share a group are tied through it too."""
    booklets = responses.booklets
    given = np.where(np.append(usable, False)[booklets.items], booklets.items, -1)
    linking = (given >= 0).any(axis=1)
    if (adrift := np.setdiff1d(np.flatnonzero(responses.group_sizes), booklets.group[linking])).size:
        raise DesignError(
            f"The group {responses.groups[adrift[0]]} took only items on which everyone has the same score, so it "
            "cannot be placed on the scale. Leave it out, or add items of middling difficulty."
        )
    label = islands(given[linking], len(usable))
    found = np.unique(label[given[linking].max(axis=1)])
    if len(found) == 1 or np.isin(found, label[held]).all():
        return ()
    check_connected(responses, usable, through_groups=True)
    return ("Some forms share no item with the others. Their link assumes that one group was split at random.",)
