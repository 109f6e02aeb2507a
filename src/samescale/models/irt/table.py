"""A table of IRT parameters as estimates: difficulties, slopes and intercepts, or locations and thresholds."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from samescale.data.table import Table
from samescale.errors import InputError, listing
from samescale.models.core.estimates import Estimates
from samescale.models.core.tables import check_column, item_rows
from samescale.models.irt.curves import STEPS, A, C, as_difficulties
from samescale.numerics.arrays import Bools, Floats, first_true

MODELS = {name: name for name in ("1pl", "2pl", "3pl", "gpcm", "graded")}
MODELS |= {"rasch": "1pl", "pcm": "1pl", "gpc": "gpcm", "grm": "graded", "gr": "graded"}
MODELS |= {"1plm": "1pl", "2plm": "2pl", "3plm": "3pl"}

SLOPES, FLOORS = ("a", "slope", "a1", "discrimination"), ("c", "g", "guessing")
LOCATIONS, THRESHOLDS = ("b", "location", "difficulty"), ("threshold", "tau")
INTERCEPTS = ("d", "intercept")


def estimates_of_table(table: Table, logistic_constant: float | None) -> Estimates:
    names, _, _ = item_rows(table)
    table, constant = _split_off_constant(table)
    (a, a_se), (c, c_se) = _column(table, SLOPES), _column(table, FLOORS)
    steps, errors, by_intercepts = _steps(table)
    tops = np.isfinite(steps).sum(axis=1)
    models = _models(table, tops, c, has_slopes=np.isfinite(a))
    constant = _constant(table, constant, logistic_constant, implied=by_intercepts | np.isnan(a))
    a = np.where(np.isnan(a) & (models == "1pl"), 1.0, a)
    check_column(table, table.find(SLOPES) or "a", np.isfinite(a) & (a != 0), "a slope other than 0")
    floor = table.find(FLOORS) or "c"
    check_column(table, floor, ~((c < 0) | (c >= 1)) & ~(np.isnan(c) & (models == "3pl") & (tops == 1)), "0 to under 1")
    check_column(
        table, floor, ~((c > 0) & ((tops > 1) | (models != "3pl"))), "0 or blank, except for a binary 3pl item"
    )
    check_column(table, "u", ~(table.numbers("u") < 1), "1: an upper asymptote is not supported")
    values = np.column_stack([a, np.where((models == "3pl") & (tops == 1), c, np.nan), steps])
    values = np.where(by_intercepts[:, None], as_difficulties(values, models == "graded"), values)
    values[:, A] *= constant
    disordered = (models == "graded") & (np.diff(values[:, STEPS]) * a[:, None] <= 0).any(axis=1)
    if (row := first_true(disordered)) is not None:
        raise InputError(
            f"{table.place(row)}: the thresholds of the graded item {names[row]} do not rise. Put them in "
            "order, or if they are partial-credit steps, write gpcm in the column model."
        )
    errors = np.column_stack([a_se * constant, c_se * np.isfinite(values[:, C]), errors])
    variances = np.nan_to_num(errors).ravel() ** 2 if np.isfinite(errors[:, STEPS]).any() else None
    details = pl.DataFrame({"item": names, "model": models.tolist(), "D": constant})
    if status := table.find(["status"]):
        details = details.with_columns(status=table.text(status))
    low = np.nan_to_num(table.numbers("min_score"))
    return Estimates(names, low, low + tops, values, details, covariance=variances)


def _split_off_constant(table: Table) -> tuple[Table, Floats]:
    """Letter case tells the constant D from the intercept d, unless the table has difficulties."""
    has_difficulties = table.find([*LOCATIONS, "b1", "intercept", "intercept1"]) is not None
    column = "D" if "D" in table.frame.columns else None
    if column is None and has_difficulties and np.isin(table.numbers("d"), (1, 1.7, 1.702)).all():
        column = table.find(["d"])
    if column is None:
        return table, np.full(table.frame.height, np.nan)
    constant = table.numbers(column)
    check_column(table, column, ~((constant < 1) | (constant > 1.82)), "the logistic constant, 1 or about 1.7")
    return replace(table, frame=pl.DataFrame([cells for cells in table.frame if cells.name != column])), constant


def _constant(table: Table, stated: Floats, given: float | None, implied: Bools) -> Floats:
    """Slope-intercept rows, and rows without a slope, are in logits unless something says otherwise."""
    if given is not None and not 1 <= given <= 1.82:
        raise InputError(f"--logistic-constant is {given:g}. It must be 1, or about 1.7.")
    constant = np.where(np.isnan(stated), np.where(implied, 1.0, np.nan if given is None else given), stated)
    if np.isnan(constant).any():
        raise InputError(
            f"{table.name} does not say whether its slopes go with the logistic constant D = 1 or D = 1.7, and the "
            "two give different results. Add a column D, or give --logistic-constant."
        )
    return constant


def _column(table: Table, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Values and their standard errors, under the first of these names that the table has."""
    name = table.find(names) or names[0]
    return table.numbers(name), table.numbers(table.find([f"{name}_se", f"se_{name}"]) or f"{name}_se")


def _numbered(table: Table, stems: Sequence[str], width: int) -> Floats:
    """(2, items, width): the columns stem1, stem2, .. and their standard errors."""
    columns = [[f"{stem}{joint}{k + 1}" for stem in stems for joint in ("", "_", " ")] for k in range(width)]
    return np.stack([_column(table, names) for names in columns], axis=2)


def _steps(table: Table) -> tuple[Floats, Floats, Bools]:
    """Each row's step difficulties and their errors, or where it has none, its intercepts; and which rows those are."""
    numbered = (re.fullmatch(r"[a-z]+[_ ]?(\d{1,2})", header.strip().lower()) for header in table.frame.columns)
    width = max([1, *(int(match[1]) for match in numbered if match)])
    steps, offsets, intercepts = (_numbered(table, stems, width) for stems in (("b", "step"), THRESHOLDS, INTERCEPTS))
    location = np.array(_column(table, LOCATIONS))
    if (row := first_true(np.isfinite(location[0] + intercepts[0, :, 0]) & np.isnan(steps[0, :, 0]))) is not None:
        raise InputError(
            f"{table.place(row)}: there is a location and also d1, which programs add or subtract as they "
            "please. Give the steps as b1, b2, .., or as threshold1, threshold2, .. to be added to the location."
        )
    centre = np.nan_to_num(location)[:, :, None]
    single = np.full((2, *steps.shape), np.nan)
    single[0, :, :, 0], single[1, :, :, 0] = location, _column(table, INTERCEPTS)
    layouts = [steps, np.array([centre[0] + offsets[0], np.hypot(centre[1], offsets[1])]), single[0], intercepts]
    layouts.append(single[1])
    choice = np.argmax([np.isfinite(layout[0]).any(axis=1) for layout in layouts], axis=0)
    found, errors = np.choose(choice[None, :, None], layouts)
    given = np.isfinite(found)
    if (row := first_true(~given[:, 0] | (given[:, 1:] & ~given[:, :-1]).any(axis=1))) is not None:
        raise InputError(
            f"{table.place(row)}: a difficulty is missing. An item needs b; or b1, b2, .. without gaps; or a "
            "location with threshold1, threshold2, ..; or an intercept."
        )
    width = given.sum(axis=1).max()
    return found[:, :width], np.where(choice[:, None] >= 3, np.nan, errors)[:, :width], choice >= 3


def _models(table: Table, tops: Floats, c: Floats, has_slopes: Bools) -> np.ndarray:
    column = table.find(["model"])
    stated = [name and name.lower() for name in table.text(column).to_list()] if column else [None] * len(tops)
    for row, name in enumerate(stated):
        if name is not None and name not in MODELS:
            known = listing(dict.fromkeys(MODELS.values()))
            raise InputError(f"{table.place(row)}: the model {name!r} is not known. The IRT models are {known}.")
        if name is None and tops[row] > 1 and has_slopes[row]:
            raise InputError(
                f"{table.place(row)}: this item has several steps, which may be partial-credit steps or graded "
                "thresholds. Write gpcm or graded in a column model."
            )
    implied = np.where(c > 0, "3pl", np.where(has_slopes, "2pl", "1pl"))
    return np.array([MODELS[name or default] for name, default in zip(stated, implied, strict=True)])
