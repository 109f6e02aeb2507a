"""A conversion from item parameters alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samescale.bank.database import is_bank
from samescale.data.matching import positions
from samescale.equating.classification import model_measurement
from samescale.equating.conversion import Conversion
from samescale.equating.model_based import equal_ability_cut
from samescale.errors import InputError, counted, listing
from samescale.models.core.distributions import quadrature
from samescale.models.core.model import Model
from samescale.numerics.arrays import Ints
from samescale.options.keywords import check_names, names, take
from samescale.options.models import Curves
from samescale.options.reading import Reading
from samescale.options.reporting import Grading, Scaling
from samescale.report.content import Chart, Layer, Line, Listing, Section, Summary
from samescale.report.equating import equating_method, in_reading_order
from samescale.report.latent import form_curves
from samescale.report.scale import scale_facts
from samescale.workflows.bank.job import Bank
from samescale.workflows.conversions import model_conversion
from samescale.workflows.covariances import with_covariances
from samescale.workflows.families import FAMILIES
from samescale.workflows.forms import load_forms
from samescale.workflows.inputs import is_path, load_model
from samescale.workflows.marks.conclusion import mark_sections, scale_cuts, scale_figures
from samescale.workflows.marks.decisions import Marks, result_names
from samescale.workflows.marks.scale import BaseForm, read_scale
from samescale.workflows.outcome import Outcome
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.wording import cut_figures, cut_sentences, distinct, form_sentence, parse_cuts, unit_of

NO_COVARIANCES = (
    "The table gives standard errors but no covariances, so the conversion's errors are approximate: they can be too "
    "small or too large. Convert from the calibration's model.json for exact ones."
)


@dataclass(frozen=True, eq=False)
class _Converted:
    name: str
    items: Ints
    marks: Marks
    kind: str
    adjustment: float
    """What the conversion adds to a score, on average over the population."""
    notices: list[str]

    @property
    def conversion(self) -> Conversion:
        return self.marks.conversion

    @property
    def table(self) -> pl.DataFrame:
        return self.conversion.table.hstack(self.marks.columns.get_columns())

    @property
    def figures(self) -> dict[str, Any]:
        return cut_figures(self.marks.cuts, **scale_cuts(self.marks))


@as_job
def convert(items: Any, from_: Any, to: Any, *, forms: Any = None, cut: Any = None, **options: Any) -> Result:
    """Convert scores on the form `from_` to the form `to`, before or without anyone taking them.

    `items` is a model, a model.json, a parameter table or a bank. Each form is one item, a list of items, or the name
    of a form in `forms`, a table with the columns form and item. `from_` may also be a list of forms, or "all" for
    every form in `forms` or else every passage; each is then named in a column `form`.
    """
    job = Job("convert", {"items": items}, {"from_": from_, "to": to, "forms": forms, "cut": cut, **options})
    check_names(options, Reading, Curves, Scaling, Grading)
    reading = take(Reading, options)
    listed, target = load_forms(forms, reading), listing(names(to))
    of_errors: list[tuple[str, str]] = []
    bank = Bank(items) if is_path(items) and is_bank(Path(items)) else None
    if bank:
        from_, to = _banked_names(bank, from_, to, listed)
        model, listed = bank.for_forms([name for form in (from_, to) for name in (str(form), *names(form))], listed)
    else:
        model, of_errors = with_covariances(load_model(items, reading), items, job, "items")
    base, several = _form(model, to, listed), _several_forms(model, from_, listed)
    sources = {name: name for name in several} or {listing(names(from_)): from_}
    converted = [
        _convert(model, name, _form(model, source, listed), base, parse_cuts(cut), options)
        for name, source in sources.items()
    ]
    outcome = _several(model, converted, target) if several else _one(model, converted[0], base, target)
    facts = [
        ("Method", f"{model.name}, {converted[0].kind} equating"),
        *scale_facts(converted[0].marks.scale),
        *of_errors,
        *outcome.facts,
    ]
    title = f"Conversion from {listing(sources, 4)} to {target}"
    cautions = bank.cautions([model.estimates.names[item] for form in converted for item in form.items]) if bank else []
    notices = [*cautions, *outcome.notices, *([NO_COVARIANCES] if model.estimates.only_variances else [])]
    overview = Summary(title, outcome.answer, [*facts, ("Base", _size(model, base))], notices)
    figures = {"method": model.name, **scale_figures(converted[0].marks), **outcome.figures}
    return Result(job, overview, figures, outcome.tables, outcome.sections, equating=outcome.equating)


def form_conversion(model: Any, from_: Any, to: Any, **options: Any) -> Conversion:
    """The `equating` of `convert` and nothing else, for a study that needs thousands of them.

    `model` is a fitted one, or anything that `read_model` takes. Each form is an item or a list of items. The options
    are `true_score` and `observed_score`, and those of `read_model`.
    """
    check_names(options, Reading, Curves)
    model = load_model(model, take(Reading, options))
    conversion = model_conversion(model, _form(model, from_, {}), _form(model, to, {}), options)[0]
    if model.estimates.only_variances:
        return replace(conversion, notices=(*conversion.notices, NO_COVARIANCES))
    return conversion


def _convert(model: Model, name: str, new: Ints, base: Ints, cuts: list[float], options: dict[str, Any]) -> _Converted:
    conversion, kind = model_conversion(model, new, base, options)
    shares = model.estimates.group_shares
    population = quadrature(model, shares, new[:1])
    typical = model.expected_score(new, population.theta)
    adjustment = float((conversion(typical) - typical) @ population.weights)
    carried = [equal_ability_cut(model, new, base, cut) for cut in cuts]
    scale, notices = read_scale(take(Scaling, options), cuts, BaseForm(*conversion.base_range))
    results = result_names(take(Grading, options).grades, len(cuts))
    marks = Marks(conversion, carried, scale, results, model_measurement(model, new, shares) if scale else None)
    return _Converted(name, new, marks, kind, adjustment, distinct(conversion.notices, notices, marks.notices))


def _one(model: Model, new: _Converted, base: Ints, target: str) -> Outcome:
    conversion, unit, table = new.conversion, unit_of(model.name, new.conversion.scores), new.table
    spread, centre = model.span
    middle = int(np.abs(conversion.scores - model.expected_score(new.items, np.array([centre]))[0]).argmin())

    def sections() -> list[Section]:
        curves = form_curves(model, {target: base, new.name: new.items}, centre + spread * np.linspace(-4, 4, 81))
        own = [Section("Forms", [curves]), equating_method(new.kind)]
        return in_reading_order([*mark_sections(new.marks, unit, table), *own])

    return Outcome(
        answer=[
            form_sentence(conversion, new.adjustment, unit),
            _example(conversion, middle, unit.digits),
            *cut_sentences(new.marks.cuts, digits=unit.digits + 1, results=new.marks.results, **scale_cuts(new.marks)),
        ],
        facts=[("New", _size(model, new.items))],
        notices=new.notices,
        figures=new.figures,
        tables={"conversion": table},
        sections=sections,
        equating=conversion,
    )


def _example(conversion: Conversion, row: int, digits: int) -> str:
    sentence = f"A score of {conversion.scores[row]:g} is worth {conversion.equated[row]:.{digits}f}"
    if conversion.errors is not None:
        sentence += f" (standard error {conversion.se[row]:.{digits + 1}f})"
    if "low" in conversion.columns:
        low, high = (f"{conversion.columns[end][row]:.{digits}f}" for end in ("low", "high"))
        sentence += f"; 95 in 100 persons with that score would get {low} to {high} on the base form"
    return sentence + "."


def _several(model: Model, forms: list[_Converted], target: str) -> Outcome:
    table = pl.concat(
        (form.table.insert_column(3, pl.lit(form.name).alias("form")) for form in forms),
        how="vertical_relaxed",
    )
    cuts = [{"form": form.name} | row for form in forms for row in form.figures.get("cuts", [])]
    overview = pl.DataFrame({"form": [form.name for form in forms], "adjustment": [form.adjustment for form in forms]})
    if cuts:
        overview = overview.join(pl.DataFrame(cuts, infer_schema_length=None), on="form", maintain_order="left_right")
    easiest, *_, hardest = sorted([forms[0], *forms], key=lambda form: form.adjustment)
    unit = unit_of(model.name, hardest.conversion.scores)
    digits = unit.digits
    answer = [
        f"{counted(len(forms), 'form')} converted. The average adjustment runs from {easiest.adjustment:+z.{digits}f} "
        f"for {easiest.name} to {hardest.adjustment:+z.{digits}f} for {hardest.name}.",
        f"adjustments.csv lists each form's adjustment{' and pass mark' if cuts else ''}.",
    ]

    def sections() -> list[Section]:
        layers: list[Layer] = [Line(f.conversion.scores, f.conversion.equated[None], ink="faint") for f in forms]
        layers += [Line(f.conversion.scores, f.conversion.equated, f.name, k) for k, f in enumerate((easiest, hardest))]
        caption = "A line for each form. The higher the line, the harder the form."
        chart = Chart(
            "conversion", "What each score is worth", caption, f"New form {unit.name}", f"On {target}", layers
        )
        return [Section("Conversion", [chart, Listing("Forms", overview, "Every table is in conversion.csv.")])]

    notices = distinct(*(form.notices for form in forms))
    tables = {"conversion": table, "adjustments": overview}
    return Outcome(answer, [], notices, {"cuts": cuts} if cuts else {}, tables, sections)


def _size(model: Model, items: Ints) -> str:
    grid = model.scoring(items).grid
    return f"{counted(len(items), 'item')}, scored {grid[0]:g} to {grid[-1]:g}"


def _banked_names(bank: Bank, from_: Any, to: Any, listed: Mapping[str, list[str]]) -> tuple[Any, Any]:
    """With the names that the bank has for these forms. An addition's name stands for its forms."""

    def meant(name: str) -> list[str]:
        return [] if name in listed else bank.distinct_forms(bank.forms_meant(name))

    if isinstance(to, str | int) and str(to) not in listed:
        to = bank.form_meant(str(to))
    found = meant(str(from_)) or [form for name in names(from_) for form in meant(name) or [name]]
    return found[0] if len(found) == 1 else found, to


def _several_forms(model: Model, from_: Any, listed: Mapping[str, list[str]]) -> list[str]:
    """The forms that `from_` names, if it is all or a list of forms."""
    known, given = model.estimates.names, names(from_)
    if given == ("all",) and "all" not in (*listed, *known):
        return _all_forms(model, listed)
    return list(given) if len(given) > 1 and all(name in listed and name not in known for name in given) else []


def _all_forms(model: Model, listed: Mapping[str, list[str]]) -> list[str]:
    if not listed and not FAMILIES[model.name].continuous:
        raise InputError(
            "--from all needs to know the forms. List them in --forms FILE, with the columns form and item."
        )
    return list(listed or model.estimates.names)


def _form(model: Model, name: Any, listed: Mapping[str, list[str]]) -> Ints:
    known = model.estimates.names
    if isinstance(name, str | int) and str(name) in listed:
        items = listed[str(name)]
    else:
        items = [name] if isinstance(name, str) and name in known else list(names(name))
        if len(items) == 1 and positions(items, known)[0] < 0:
            forms = f"the forms are {listing(listed)}" if listed else "forms can be listed in --forms FILE"
            raise InputError(f"{name} is neither an item nor a form. The items are {listing(known)}; {forms}.")
    rows = model.estimates.locate(items, f"The form {name}")
    if len(set(rows.tolist())) < len(rows) or not items:
        raise InputError(f"The form {name} must list at least one item, and each only once.")
    return rows
