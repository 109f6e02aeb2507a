"""What adding a file to a bank would change. Nothing here writes."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samescale.bank import queries
from samescale.bank.changes import Addition
from samescale.bank.database import reading as reading_bank
from samescale.data.matching import respelt
from samescale.data.pair import NEW_SUFFIX
from samescale.data.responses import Responses
from samescale.data.table import Table
from samescale.errors import InputError, check_choice, counted, listing
from samescale.files.parameters import in_our_layout
from samescale.models.core.model import Model
from samescale.models.delta.model import DeltaModel
from samescale.options.bank import Banking
from samescale.options.keywords import check_names, take
from samescale.options.models import Screening
from samescale.options.reading import Reading
from samescale.report.content import Section, Summary
from samescale.report.equating import anchor_section
from samescale.workflows.bank.placement import Doubts, Placement, place_parameters, place_responses
from samescale.workflows.checks import Checks, check_items
from samescale.workflows.families import FAMILIES, OPTION_GROUPS, model_class, reading_for, score_with
from samescale.workflows.inputs import is_path, load_model, load_responses, load_table, peek_table
from samescale.workflows.record import Job
from samescale.workflows.result import Result
from samescale.workflows.score import model_sections, with_kept
from samescale.workflows.sides import recorded_new_names
from samescale.workflows.wording import describe, distinct, group_sentences, reliability_facts

_NO_GROUPS = pl.DataFrame(schema=["group", "n", "mean", "sd", "mean_se"])
_PARAMETER_COLUMNS = ("delta", "beta", "a", "a1", "b", "b1", "slope", "location")


def prepare(path: Path, file: Any, name: str, options: dict[str, Any]) -> tuple[int, Addition, Result]:
    """The number of the bank's last addition, the change, and the job's result."""
    check_names(options, Banking, Screening, *OPTION_GROUPS)
    banking, name = take(Banking, options), str(name).strip()
    if not name:
        raise InputError("--name is blank. Name this addition, for example by its year.")
    with reading_bank(path) as connection:
        state = queries.state(connection)
    file = _plain(file)
    job = Job("bank add", {"file": file}, {"bank": path, "name": name, **options})
    source = _load(file, take(Reading, options), reading_for(banking.model or state.model, options))
    model = _model_name(source, banking.model, state, path)
    items = source.items if isinstance(source, Responses) else _names(source)
    inputs = [(found.role, found.path and Path(found.path).name, found.sha256) for found in job.inputs]
    inputs = [found for found in inputs if found[0] != "bank"]
    with reading_bank(path) as connection:
        held = queries.estimates(connection, items, state.last)
        twin = queries.twin_of(connection, _fingerprint(source), [sha for role, _, sha in inputs if role == "file"])
        _refuse_repeat(path, name, queries.number_of(connection, name), twin)
        taken = set(queries.forms(connection, list(_forms(source, name)))["form"])
        doubtful = queries.with_status(connection, items, "doubtful")
    banked = model_class(state.model)(held) if held.names else None

    if isinstance(source, Responses):
        source = respelt(source, held.names)
        checks = check_items(source)
        doubts = Doubts(distinct(form.names[column] for form, column in checks.doubted), doubtful)
        placement = place_responses(source, model, banked, state.last > 0, doubts, options)
        result = _responses_result(job, source, placement, checks, options)
        groups, persons = result.groups, int(source.present.sum())
    else:
        placement = place_parameters(source, banked, state.last > 0, options)
        tables = {"items": placement.model.items} | (
            {} if placement.anchors is None else {"anchors": placement.anchors}
        )
        overview = Summary("", [], [], placement.notices)
        result = Result(job, overview, {"method": model}, tables, lambda: _anchor_sections(placement))
        groups, persons = _NO_GROUPS, 0
    forms = {f"{name}/{form}" if form in taken else form: own for form, own in _forms(source, name).items()}
    if isinstance(source, DeltaModel) and not state.last:
        # A conversion to this form must lead to the scale that candidates are scored on.
        forms = {name: placement.to_bank.take(DeltaModel(placement.to_bank).reference).names}
    addition = Addition(
        name=name,
        family=FAMILIES[model].package,
        model=model,
        method=placement.method,
        fingerprint=_fingerprint(source),
        persons=persons,
        link=placement.constants,
        inputs=inputs,
        groups=groups,
        estimates=placement.to_bank,
        links=placement.links,
        inherited=placement.inherited,
        appearances=placement.appearances,
        content=_content(source, file, placement, take(Reading, options)),
        forms=forms,
    )
    return state.last, addition, _introduced(result, addition, placement, path, set(held.names))


def _plain(file: Any) -> Any:
    """One file that came in a list, and the forms that `assemble` returned, as if they had been given directly."""
    if isinstance(file, list | tuple) and len(file) == 1 and is_path(file[0]):
        return file[0]
    return file.tables["forms"] if isinstance(file, Result) and file.job.command == "assemble" else file


def _load(file: Any, plain: Reading, for_model: Reading) -> Responses | Model | pl.DataFrame:
    """Responses, item parameters, or a table of forms made of banked items."""
    if isinstance(getattr(file, "model", file), Model) or (is_path(file) and Path(file).suffix.lower() == ".json"):
        return _load_parameters(file, plain)
    if is_path(file) or hasattr(file, "columns"):
        table = in_our_layout(peek_table(file, plain, "the table"))
        if table.find(["item"]) and not table.find(["person", "response"]) and table.find(_PARAMETER_COLUMNS):
            return _load_parameters(file, plain)
        if {column.lower() for column in table.frame.columns[:2]} == {"form", "item"} and not table.find(["person"]):
            table = load_table(file, plain, "the table")
            return pl.DataFrame(
                {name: table.labels(table.require(name, "a table of forms")) for name in ("form", "item")}
            )
    return load_responses(file, for_model)


def _load_parameters(file: Any, reading: Reading) -> Model:
    model = load_model(file, reading)
    known = set(model.estimates.names)
    split = [name for name in model.estimates.names if name + NEW_SUFFIX in known]
    if doubled := split + [name for name in recorded_new_names(model, file, reading).values() if name in known]:
        raise InputError(
            f"These parameters are from forms that use {listing(doubled)} for different items, and a bank knows an "
            "item by its name alone. Give each item one name of its own on all forms, and calibrate again."
        )
    return model


def _model_name(source: Responses | Model | pl.DataFrame, asked: str | None, state: queries.State, path: Path) -> str:
    name = source.name if isinstance(source, Model) else asked or state.model
    if not name:
        raise InputError(f"{path} has no scale yet, so --model is needed: {', '.join(FAMILIES)}.")
    for other, whose in ((asked, "--model asks for"), (state.model, f"{path} holds")):
        check_choice("--model", other or name, FAMILIES)
        if other and FAMILIES[other] is not FAMILIES[name]:
            raise InputError(f"This addition is for the {name} model, but {whose} the {other} model. A bank has one.")
    return name


def _names(source: Model | pl.DataFrame) -> tuple[str, ...]:
    return source.estimates.names if isinstance(source, Model) else tuple(source["item"].unique(maintain_order=True))


def _fingerprint(source: Responses | Model | pl.DataFrame) -> str:
    """Of the data alone: the order of rows and columns, the ids and the file format leave it as it is."""
    if isinstance(source, Responses):
        totals = np.unique(source.raw[source.present], return_counts=True)
        content = repr((sorted(source.items), [np.round(part, 6).tolist() for part in totals]))
    elif isinstance(source, Model):
        content = repr(sorted(zip(source.estimates.names, source.estimates.values.tolist(), strict=True)))
    else:
        content = repr(sorted(source.rows()))
    return hashlib.sha256(content.encode()).hexdigest()


def _refuse_repeat(path: Path, name: str, same_name: int | None, twin: str | None) -> None:
    if twin is not None:
        raise InputError(
            f"{path} has these data already, added as {twin}. To add them afresh, first undo that addition."
        )
    if same_name is not None:
        raise InputError(f"{path} already has an addition named {name}. Choose another --name, or undo that one.")


def _forms(source: Responses | Model | pl.DataFrame, name: str) -> dict[str, tuple[str, ...]]:
    """A file with one form gives that form the addition's name."""
    if isinstance(source, Model):
        return {name: source.estimates.names}
    if isinstance(source, pl.DataFrame):
        return {form: tuple(items) for form, items in source.group_by("form", maintain_order=True).agg("item").rows()}
    if len(source.forms) == 1:
        return {name: source.form_items()}
    return {form: source.form_items(k) for k, form in enumerate(source.forms)}


def _content(
    source: Responses | Model | pl.DataFrame, file: Any, placement: Placement, reading: Reading
) -> pl.DataFrame:
    """The key's content columns, or those columns of a parameter table that are not parameters."""
    table = None
    if isinstance(source, Responses) and source.key is not None:
        table = Table(source.key.drop("form", "key", "role"), "the key")
    elif isinstance(source, Model) and (hasattr(file, "columns") or (is_path(file) and Path(file).suffix != ".json")):
        table = in_our_layout(load_table(file, reading, "the table"))
    if table is None:
        return pl.DataFrame(schema={"item": pl.String})
    ours = {"item", "uses", "persons", "added_by", *(column.lower() for column in placement.model.items.columns)}
    cells = {column: table.text(column) for column in table.frame.columns if column.lower() not in ours}
    frame = pl.DataFrame({"item": table.text(table.require("item", "a table of items")), **cells})
    return frame.unique("item", maintain_order=True).join(placement.appearances, on="item", how="semi")


def _responses_result(
    job: Job, responses: Responses, placement: Placement, checks: Checks, options: dict[str, Any]
) -> Result:
    model, taken = placement.model, responses.rename(placement.renamed)
    scores = score_with(model, taken, options)
    groups, reliability = model.describe_groups(taken, scores.table), model.reliability(taken)
    tables = {"scores": with_kept(scores.table, responses.kept), "items": model.items, "groups": groups}
    overview = Summary(
        "",
        group_sentences(groups),
        [("Read", describe(responses)), *reliability_facts(reliability)],
        distinct(checks.notices, responses.notices, placement.notices),
    )
    return Result(
        job,
        overview,
        {"method": model.name, "reliability": reliability, **checks.figures},
        tables | ({} if placement.anchors is None else {"anchors": placement.anchors}),
        lambda: [*_anchor_sections(placement), *model_sections(model, taken, scores.sample, checks, groups)],
    )


def _anchor_sections(placement: Placement) -> list[Section]:
    unit = "delta" if placement.model.name == "delta" else "difficulty"
    return [] if placement.anchors is None else [anchor_section(placement.anchors, unit)]


def _introduced(result: Result, addition: Addition, placement: Placement, path: Path, held: set[str]) -> Result:
    """The result, opened by what happens to the bank."""
    fresh = [name for name in addition.estimates.names if name not in held]
    opening = f"The bank gains {counted(len(fresh), 'item') + ' and ' if fresh else ''}"
    opening += counted(len(addition.forms), "form")
    refreshed = len(addition.estimates.names) - len(fresh)
    opening += f"; {counted(refreshed, 'banked item')} got new values." if refreshed else "."
    facts = [("Model", f"{addition.model}; {placement.method}"), ("Forms", listing(addition.forms))]
    if placement.anchors is not None:
        facts.append(("Anchors", f"{placement.anchors['used'].sum()} of {placement.anchors.height} used"))
    overview = replace(
        result.overview,
        title=f"Adding {addition.name} to {path.name}",
        answer=[opening, *result.overview.answer],
        facts=[*result.overview.facts, *facts],
    )
    link = dict(zip(("slope", "intercept"), placement.constants, strict=False)) if placement.constants[0] else {}
    return replace(result, overview=overview, figures={**result.figures, "new_items": len(fresh), **link})
