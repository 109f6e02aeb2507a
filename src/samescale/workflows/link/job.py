"""Put tables of item parameters on the scale of another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import polars as pl

from samescale.data.matching import positions
from samescale.data.pair import with_new_names
from samescale.equating.linking import usable_anchors
from samescale.errors import InputError, check_choice, listing
from samescale.models.core.model import Model
from samescale.models.irt.model import IrtModel
from samescale.options.keywords import changed, check_names, refuse, take
from samescale.options.linking import Linking
from samescale.options.models import Screening
from samescale.options.reading import Reading
from samescale.report.content import Listing, Section, Summary
from samescale.workflows.covariances import with_covariances
from samescale.workflows.inputs import is_path, load_anchors, load_model
from samescale.workflows.link.anchors import Pairing, anchor_choices, match_anchors
from samescale.workflows.link.delta import METHODS as DELTA_METHODS
from samescale.workflows.link.step import Request, Step, link_step
from samescale.workflows.outcome import Outcome
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.sides import new_names_in, recording_new_names


@as_job
def link(base: Any, new: Any, *, method: str | None = None, anchors: Any = None, **options: Any) -> Result:
    """The `new` items on the scale of the `base` items. Each is a model, a model.json or a parameter table.

    `new` may be a list, a chain in which each table is linked to the one before it. Without a `method` the anchors
    are screened for drift; a named method uses them all. The other options are those of the command line.
    """
    job = Job("link", {"base": base, "new": new}, {"method": method, "anchors": anchors, **options})
    check_names(options, Reading, Linking, Screening)
    reading, linking = take(Reading, options), take(Linking, options)
    sources = list(new) if isinstance(new, list | tuple) else [new]
    if not sources:
        raise InputError("There is nothing to link. Give a table of new items after the base items.")
    labels = [
        str(s) if is_path(s) else "the new items" + (f" {k + 1}" if len(sources) > 1 else "")
        for k, s in enumerate(sources)
    ]
    labels.insert(0, str(base) if is_path(base) else "the base items")
    models, of_errors = [], []
    for source, label, role in zip([base, *sources], labels, ["base", *("new" for _ in sources)], strict=True):
        model, facts = with_covariances(load_model(source, reading, label), source, job, role)
        # The tables are built later, when the caller may have changed a model's values.
        models.append(replace(model, estimates=replace(model.estimates, values=model.estimates.values.copy())))
        of_errors += facts
    models, joined = _one_family(models, labels), None
    if linking.base_scores is None and linking.new_scores is None:
        request = Request(method, linking, take(Screening, options))
        steps = _chain(models, labels, load_anchors(anchors, reading), request)
        outcome = steps[0].outcome if len(steps) == 1 else _chain_outcome(steps, labels)
        if len(steps) == 1 and steps[0].for_scoring:
            joined = recording_new_names(steps[0].for_scoring(), new_names_in(steps[0].moved))
            advice = "Score the new form with model.json, which reports D on the base form."
            outcome = replace(outcome, answer=[*outcome.answer, advice])
    elif len(models) > 2 or method or anchors is not None:
        raise InputError("A link through persons takes one new table, and neither --method nor --anchors.")
    else:
        from samescale.workflows.link.persons import link_by_persons

        for_items = changed(linking, take(Screening, options)).keys() - {"base_scores", "new_scores"}
        refuse(for_items, "does not apply to a link through persons. Leave it out.")
        outcome = link_by_persons(models[0], models[1], linking.base_scores, linking.new_scores, reading)
    overview = Summary("Linking item parameters", outcome.answer, [*outcome.facts, *of_errors], outcome.notices)
    return Result(job, overview, outcome.figures, outcome.tables, outcome.sections, joined)


def link_constants(base: Any, new: Any, method: str, *, anchors: Any = None, **options: Any) -> tuple[float, float]:
    """The `slope` and `intercept` of `link` with this method and nothing else, for a study that needs thousands.

    Every anchor is used, and nothing tells of one that has drifted. The options are those that say how curves are
    compared, and those of `read_model`.
    """
    check_names(options, Reading, Linking)
    reading, request = take(Reading, options), Request(method, take(Linking, options), Screening())
    refuse(options.keys() & {"base_scores", "new_scores"}, "is for a link through persons. Use link.")
    check_choice("--method", method, DELTA_METHODS)
    labels = "the base items", "the new items"
    base, new = _one_family([load_model(base, reading, labels[0]), load_model(new, reading, labels[1])], labels)
    new, shared = match_anchors(base, new, load_anchors(anchors, reading), labels, partly=False)
    if base.name == "delta":
        figures = link_step(base, new, shared, request, (1.0, 0.0)).outcome.figures
        return figures["slope"], figures["intercept"]
    linker = request.linker(base, new)
    slope, intercept = linker.constants(usable_anchors(linker, shared, shared, ())[0]).tolist()
    return slope, intercept


def _one_family(models: list[Model], labels: Sequence[str]) -> list[Model]:
    """Rasch items may stand beside IRT items. Slopes are written with the D of the base table."""
    if any(isinstance(model, IrtModel) for model in models):
        models = [IrtModel.of(model) if model.name == "rasch" else model for model in models]
    for model, label in zip(models, labels, strict=True):
        if type(model) is not type(models[0]):
            raise InputError(
                f"{labels[0]} has parameters of the {models[0].name} model and {label} of the {model.name} model, "
                "and no line takes one to the other. Calibrate both with the same model."
            )
    if isinstance(models[0], IrtModel) and len(constants := set(models[0].estimates.details["D"].to_list())) == 1:
        return [IrtModel.of(model).written_with(*constants) for model in models]
    return models


def _chain(models: list[Model], labels: list[str], pairing: Pairing, request: Request) -> list[Step]:
    matched, anchors = models[:1], []
    for new, pair in zip(models[1:], pairwise(labels), strict=True):
        renamed, shared = match_anchors(matched[-1], new, pairing, pair, partly=len(models) > 2)
        matched.append(renamed)
        anchors.append(shared)
    every = list(dict.fromkeys(name for shared in anchors for name in shared))
    if isinstance(pairing, Mapping) and (unused := [n for n in pairing.values() if positions([n], every)[0] < 0]):
        raise InputError(f"--anchors: no two neighbouring tables share {listing(unused)}. Check the names.")
    anchor_choices(every, request.screening)
    steps: list[Step] = []
    for new, shared in zip(matched[1:], anchors, strict=True):
        base, span = (steps[-1].moved, steps[-1].constants) if steps else (matched[0], (1.0, 0.0))
        steps.append(_naming_anchors(link_step(base, new, shared, request, span), new_names_in(new)))
    return steps


def _naming_anchors(step: Step, on_new: Mapping[str, str]) -> Step:
    if not on_new:
        return step
    tables = {name: with_new_names(table, on_new) for name, table in step.outcome.tables.items()}
    return replace(step, outcome=replace(step.outcome, tables=tables))


def _chain_outcome(steps: list[Step], labels: list[str]) -> Outcome:
    """An item on several tables has its values from the last of them."""
    outcomes = dict(
        zip((f"{k + 1}: {label}" for k, label in enumerate(labels[1:])), (s.outcome for s in steps), strict=True)
    )
    items, anchors = (
        pl.concat(
            [o.tables[name].with_columns(table=pl.lit(k + 1)) for k, o in enumerate(outcomes.values())],
            how="diagonal_relaxed",
        )
        for name in ("items", "anchors")
    )
    links = pl.DataFrame([{"table": k + 1, "name": labels[k + 1], **s.outcome.figures} for k, s in enumerate(steps)])
    caption = "Each row takes one table all the way to the base scale, with the errors of every link on the way."

    def sections() -> list[Section]:
        each = [replace(s, title=f"{s.title}, table {name}") for name, o in outcomes.items() for s in o.sections()]
        return [Section("Chain", [Listing("Links", links.fill_nan(None), caption)]), *each]

    return Outcome(
        answer=[f"Table {name}. {outcome.answer[0]}" for name, outcome in outcomes.items()],
        facts=[(f"{label} {k + 1}", fact) for k, o in enumerate(outcomes.values()) for label, fact in o.facts],
        notices=[f"Table {name}: {notice}" for name, outcome in outcomes.items() for notice in outcome.notices],
        figures=steps[-1].outcome.figures,
        tables={
            "items": items.filter(pl.col("table") == pl.col("table").max().over("item")),
            "anchors": anchors,
            "links": links.fill_nan(None),
        },
        sections=sections,
    )
