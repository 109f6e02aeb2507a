"""The model families that the jobs know. Each is imported only when it is used."""

import inspect
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np
import polars as pl

from samescale.data.batches import Batches, Tabular, by_runs, whole
from samescale.data.categories import as_categories
from samescale.data.pair import Pair
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.equating.screening import screen
from samescale.errors import InputError, check_choice, listing
from samescale.models.core.model import Model
from samescale.numerics.arrays import Ints
from samescale.options.crm import CrmOptions
from samescale.options.delta import DeltaOptions
from samescale.options.irt import IrtOptions
from samescale.options.keywords import changed, refuse, take
from samescale.options.models import Abilities
from samescale.options.rasch import RaschOptions
from samescale.options.reading import Reading
from samescale.report.content import Section


@dataclass(frozen=True)
class Family:
    package: str
    """Under `models` it has `model` and `calibration.fit`; under `report`, a module of this name."""
    model: str
    options: type[Any]
    """The option group whose fields are keywords of `fit`."""
    columns: tuple[str, ...]
    """Columns that mark a parameter table as this family's."""
    through_curves: bool = False
    """Whether its default conversion is the true-score one."""
    continuous: bool = False
    """If so, a blank is never an omit, and the family has its own `screening.screen`."""


@dataclass(frozen=True, eq=False)
class Scores:
    table: Tabular
    sample: pl.DataFrame
    """All the rows, or so many at random that they give the same pictures."""


class FamilyReport(Protocol):
    def sections(
        self, model: Any, responses: Responses, scores: pl.DataFrame, forms: Mapping[str, Ints]
    ) -> list[Section]:
        """On the items, their fit and precision, and the method. `scores` may be for only some of the responses."""


_IRT = Family("irt", "IrtModel", IrtOptions, ("a",))
FAMILIES = {
    "delta": Family("delta", "DeltaModel", DeltaOptions, ("delta",), through_curves=True),
    "rasch": Family("rasch", "RaschModel", RaschOptions, ("beta",)),
    "crm": Family("crm", "CrmModel", CrmOptions, ("a", "b", "alpha"), through_curves=True, continuous=True),
    "1pl": _IRT,
    "2pl": _IRT,
    "3pl": _IRT,
    "graded": _IRT,
}
PLOTTED = 200_000
SCREENED = 1_000_000
"""Persons per form. With so many, the size of a drift decides and its z no longer does."""
OPTION_GROUPS = (Reading, Abilities, *dict.fromkeys(family.options for family in FAMILIES.values()))


def model_class(name: str) -> type[Model]:
    check_choice("The model", name, FAMILIES)
    return resolve_name(f"samescale.models.{FAMILIES[name].package}.model:{FAMILIES[name].model}")


def family_report(model: Model) -> FamilyReport:
    return resolve_name(f"samescale.report.{FAMILIES[model.name].package}")


def reading_for(name: str | None, options: Mapping[str, Any]) -> Reading:
    """The input options, with what a blank means under this model unless the user has said."""
    continuous = name in FAMILIES and FAMILIES[name].continuous
    return take(
        Reading, {"blank": "not-given" if continuous else None} | {k: v for k, v in options.items() if v is not None}
    )


def check_model_options(name: str, options: Mapping[str, Any]) -> None:
    """Refuse those that this model would pass over."""
    check_choice("--model", name, FAMILIES)
    own = FAMILIES[name].options
    foreign = [take(other.options, options) for other in FAMILIES.values() if other.options is not own]
    refuse(changed(*foreign), f"does not apply to the {name} model. Leave it out.")
    given = changed(take(own, options))
    if "posterior" not in given:
        refuse(given.keys() & {"draws"}, "is for --posterior exact. Add that, or leave it out.")
    if name != "3pl" and "3pl" not in str(given.get("item_models")):
        refuse(given.keys() & {"guessing"}, f"is for 3pl items, and the model is {name}. Leave it out.")


def fit_model(name: str, responses: Responses, options: Mapping[str, Any], fixed: Model | None = None) -> Model:
    check_model_options(name, options)
    family = FAMILIES[name]
    fit = resolve_name(f"samescale.models.{family.package}.calibration:fit")
    logging.getLogger(__name__).info("Estimating the items")
    responses = responses.for_calibration()
    general = {"model": name, "seed": options.get("seed"), "fixed": fixed}
    keywords = {k: v for k, v in general.items() if v is not None and k in inspect.signature(fit).parameters}
    return _call(fit, name, responses, changed(take(family.options, options)) | keywords)


def score_with(model: Model, responses: Responses, options: Mapping[str, Any]) -> Scores:
    keywords = changed(take(Abilities, options))
    if not keywords.get("plausible_values"):
        keywords.pop("seed", None)
    logging.getLogger(__name__).info("Scoring")
    return scores_by(partial(_score_run, model, keywords), responses)


def scores_by(table_of: Callable[[Responses, int], pl.DataFrame], responses: Responses) -> Scores:
    """`table_of` is as in `by_runs`. The sample is made at once, so that a fault shows before anything is written."""
    table = by_runs(table_of, responses)
    if len(responses) <= PLOTTED:
        return Scores(table, whole(table))
    some = np.unique(np.random.default_rng(0).integers(0, len(responses), PLOTTED))
    return Scores(table, table_of(responses.take(some), 0) if isinstance(table, Batches) else table[some])


def _score_run(model: Model, keywords: dict[str, Any], run: Responses, number: int) -> pl.DataFrame:
    if number and "plausible_values" in keywords:
        # Each run needs random draws of its own.
        keywords = keywords | {"seed": (keywords.get("seed", Abilities.seed), number)}
    return _call(model.score, model.name, run, keywords)


def screen_anchors(name: str, pair: Pair, keep: Collection[str], drop: Collection[str]) -> pl.DataFrame:
    pair = replace(pair, base=pair.base.sample(SCREENED), new=pair.new.sample(SCREENED))
    if name in FAMILIES and FAMILIES[name].continuous:
        own = resolve_name(f"samescale.models.{FAMILIES[name].package}.screening:screen")
        return own(pair.together(), pair.anchors, keep, drop)
    return screen(as_categories(pair.together()), pair.anchors, keep, drop)


def model_of_table(table: Table, reading: Reading) -> Model:
    """The family is the one that the `model` column names, or else the one that the other columns show."""
    named = str(table.labels(column).str.to_lowercase().first()) if (column := table.find(["model"])) else None
    if named in FAMILIES:
        return model_class(named).from_table(table, reading)
    for name, family in FAMILIES.items():
        if all(table.find([column]) for column in family.columns):
            return model_class(name).from_table(table, reading)
    if table.find(["slope", "a1", "discrimination", "b", "b1", "location"]):
        return model_class("2pl").from_table(table, reading)
    raise InputError(
        f"{table.name} is not a table of item parameters: its columns are {listing(table.frame.columns)}. "
        "It needs item, and then delta; beta; a, b and alpha; or a and b."
    )


def _call(function: Callable[..., Any], model: str, responses: Responses, keywords: Mapping[str, Any]) -> Any:
    unknown = keywords.keys() - inspect.signature(function).parameters.keys()
    refuse(unknown, f"does not apply to the {model} model. Leave it out.")
    return function(responses, **keywords)
