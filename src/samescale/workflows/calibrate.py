"""Item parameters on one scale, and everyone's scores on it."""

from typing import Any

from samescale.data.pair import sharing_only
from samescale.errors import InputError
from samescale.options.keywords import check_names
from samescale.report.content import Section, Summary
from samescale.workflows.checks import check_items
from samescale.workflows.families import OPTION_GROUPS, fit_model, reading_for, score_with
from samescale.workflows.inputs import load_anchors, load_model, load_responses
from samescale.workflows.openings import calibration_answer
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.score import model_sections, with_kept
from samescale.workflows.sides import on_side, recorded_new_names, recording_new_names
from samescale.workflows.wording import describe, distinct, group_sentences, reliability_facts


@as_job
def calibrate(
    files: Any, *, model: str, fixed: Any = None, side: str | None = None, anchors: Any = None, **options: Any
) -> Result:
    """Fit `model` to anything that `read_responses` takes. The first group fixes the scale.

    The result's `model` is the fitted model. `fixed` is a model or a table of items whose parameters are held as
    they are; they then fix the scale, and `side` is as in `score`. `anchors` names the only items that are the same
    from form to form. The other options are those of the command line.
    """
    job = Job(
        "calibrate", {"files": files}, {"model": model, "fixed": fixed, "side": side, "anchors": anchors, **options}
    )
    check_names(options, *OPTION_GROUPS)
    reading = reading_for(model, options)
    read = load_responses(files, reading)
    (responses, on_new), held = sharing_only(read, load_anchors(anchors, reading)), None
    if fixed is not None:
        held = load_model(fixed, reading)
        recorded = recorded_new_names(held, fixed, reading)
        unapplied = {item: own for item, own in recorded.items() if on_new.get(item) != own}
        responses = on_side(responses, held, side, unapplied)
        on_new |= {} if side in (None, "base") else recorded
    elif side is not None:
        raise InputError("--side is for the parameters in --fixed. Leave it out.")
    fitted = recording_new_names(fit_model(model, responses, options, held), on_new)
    scores = score_with(fitted, responses, options)
    groups, reliability = fitted.describe_groups(responses, scores.table), fitted.reliability(responses)
    checks = check_items(read)
    overview = Summary(
        title=f"Calibration of {responses.name}",
        answer=calibration_answer(fitted, responses, groups),
        facts=[
            ("Read", describe(responses)),
            ("Model", model),
            *(("Group", sentence) for sentence in group_sentences(groups)),
            *reliability_facts(reliability),
        ],
        notices=distinct(checks.notices, fitted.notices, responses.notices),
    )
    tables = {"items": fitted.items, "scores": with_kept(scores.table, responses.kept), "groups": groups}
    figures = {"method": model, "reliability": reliability, **checks.figures}

    def sections() -> list[Section]:
        return model_sections(fitted, responses, scores.sample, checks, groups)

    return Result(job, overview, figures, tables, sections, fitted)
