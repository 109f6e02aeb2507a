"""Scores for new people from stored parameters, without refitting."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samescale.bank.database import is_bank
from samescale.data.batches import Batches, Tabular, through
from samescale.data.matching import positions
from samescale.data.reading.intake import with_omits_in_range
from samescale.data.responses import Responses
from samescale.models.core.model import Model
from samescale.options.keywords import check_names, take
from samescale.options.models import Abilities
from samescale.options.reading import Reading
from samescale.report.content import Section, Summary
from samescale.report.scores import score_section
from samescale.workflows.bank.job import Bank
from samescale.workflows.checks import Checks, check_items
from samescale.workflows.families import family_report, reading_for, score_with
from samescale.workflows.inputs import is_path, load_model, load_responses
from samescale.workflows.openings import scoring_answer
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.sides import on_side, recorded_new_names
from samescale.workflows.wording import describe, distinct


@as_job
def score(file: Any, with_: Any, *, side: str | None = None, **options: Any) -> Result:
    """Score the responses in `file` with a model, a model.json, a table of item parameters or a bank.

    `side` is "base", or "new" or a later form's name. It is needed only if the parameters came from forms that use
    one name for different items. The other options are those of the command line.
    """
    job = Job("score", {"file": file, "with_": with_}, {"side": side, **options})
    check_names(options, Reading, Abilities)
    renumbered, cautions = {}, []
    if is_path(with_) and is_bank(Path(with_)):
        responses = load_responses(file, reading_for(Bank(with_).model_name, options))
        model = Bank(with_).parameters(responses.items)
        cautions = Bank(with_).cautions(np.array(responses.items)[responses.scored.any(axis=0)].tolist())
    else:
        model = load_model(with_, take(Reading, options))
        responses = load_responses(file, reading_for(model.name, options))
        renumbered = recorded_new_names(model, with_, take(Reading, options))
    responses = _with_minima(on_side(responses, model, side, renumbered), model)
    scores, checks = score_with(model, responses, options), check_items(responses)
    if isinstance(scores.table, Batches):
        model.check_scores(responses)
        summarised, everyone = scores.sample, int(responses.group_sizes.sum())
    else:
        summarised, everyone = scores.table, scores.table["measure"].count()
    mean = np.nanmean(summarised["measure"].to_numpy())
    sampled = f"about {mean:.2f}. These averages are from a random sample; the table of scores has everyone"
    average = f"{mean:.3f}" if summarised is scores.table else sampled
    overview = Summary(
        title=f"Scores for {responses.name}",
        answer=scoring_answer(model, summarised, everyone),
        facts=[
            ("Read", describe(responses)),
            ("Model", f"{model.name}, as stored; the mean measure is {average}"),
        ],
        notices=distinct(checks.notices, cautions, responses.notices),
    )
    return Result(
        job,
        overview,
        {"method": model.name, **checks.figures},
        {"scores": with_kept(scores.table, responses.kept)},
        lambda: model_sections(model, responses, scores.sample, checks),
    )


def _with_minima(responses: Responses, model: Model) -> Responses:
    """What an omit scores follows from the stored range, whether or not that is declared again."""
    rows = positions(responses.items, model.estimates.names)
    stored = np.where(rows < 0, np.nan, model.estimates.low[rows])
    if responses.omits is None or not (stored > 0).any():
        return responses
    return with_omits_in_range(replace(responses, min_scores=np.fmax(responses.min_scores, stored)))


def with_kept(scores: Tabular, kept: pl.DataFrame | None) -> Tabular:
    """With the columns of --keep-column at the end."""
    return scores if kept is None else through(_beside, scores, kept)


def _beside(scores: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    return scores.hstack(kept.rename(lambda name: name + (" (kept)" if name in scores else "")))


def model_sections(
    model: Model, responses: Responses, scores: pl.DataFrame, checks: Checks, groups: pl.DataFrame | None = None
) -> list[Section]:
    forms = {name: model.estimates.locate(responses.form_items(form)) for form, name in enumerate(responses.forms[:6])}
    *own, method = family_report(model).sections(model, responses, scores, forms)
    return [score_section(scores, model.name == "delta", groups), *own, *checks.sections(), method]
