"""Equating item responses through a latent-trait model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from samescale.data.batches import through
from samescale.data.pair import Pair
from samescale.equating.classification import model_measurement
from samescale.equating.conversion import Conversion, Cut
from samescale.equating.model_based import equal_ability_cut
from samescale.equating.observed.comparison import agreement_sentence, alternatives, comparison_table
from samescale.equating.passmark_chances import base_pass_rates
from samescale.equating.whole_form import whole_form_scores
from samescale.errors import DesignError
from samescale.numerics.arrays import Floats, Ints
from samescale.report.content import Listing, Section
from samescale.report.equating import anchor_section, equating_method
from samescale.report.traditional import comparison_section
from samescale.workflows.conversions import model_conversion
from samescale.workflows.equate.sensitivity import anchor_sensitivity
from samescale.workflows.equate.totals_items import totals_of
from samescale.workflows.families import family_report, score_with
from samescale.workflows.outcome import Cohort, Equated
from samescale.workflows.pair.joint import Joint, fit_jointly
from samescale.workflows.wording import distinct


def equate_by_model(pair: Pair, base_cuts: list[float], options: dict[str, Any], *, model: str) -> Equated:
    joint = fit_jointly(pair, model, options)
    fitted, new, base = joint.model, joint.new_items(), joint.base_items
    cuts = [equal_ability_cut(fitted, new, base, cut) for cut in base_cuts]
    conversion, kind = model_conversion(fitted, new, base, options)
    totals = whole_form_scores(fitted, joint.pair.new, new)
    on_new = Cohort.of_persons(totals)
    scores = score_with(fitted, joint.pair.new.as_one_group("new"), options)
    checked = anchor_sensitivity(pair, joint, conversion, cuts, options)

    def sections() -> list[Section]:
        return [
            anchor_section(checked.anchors, "difficulty"),
            equating_method(kind),
            *family_report(fitted).sections(fitted, joint.together, scores.sample, {"Base": base, "New": new}),
        ]

    groups, booklet = pl.Series("group", pair.new.groups).gather(pair.new.booklets.group), pair.new.booklet
    reason = {"reason": joint.choice.reason} if joint.choice.reason else {}
    found = Equated(
        conversion=conversion,
        cuts=cuts,
        base=Cohort.of_persons(whole_form_scores(fitted, joint.pair.base, base)),
        new=on_new,
        base_pass_rates=base_pass_rates(fitted, 1, new, base, on_new.counts_on(fitted.scoring(new).grid), base_cuts),
        precision=lambda: model_measurement(fitted, new, {1: 1.0}, on_new.counts_on(conversion.scores)),
        reliabilities=(fitted.reliability(joint.pair.base), fitted.reliability(joint.pair.new)),
        facts=[
            ("Method", f"{fitted.name}, {kind} equating. {joint.choice.reason}".strip()),
            ("Anchors", checked.fact),
        ],
        notices=distinct(joint.notices, conversion.notices),
        figures={"method": fitted.name, **checked.figures, **reason},
        tables={"conversion": checked.conversion, "items": fitted.items, "anchors": checked.anchors},
        sections=sections,
        persons=(through(partial(_with_equated, conversion, groups), scores.table, totals, booklet), totals),
    )
    return _compared(found, joint) if model == "auto" else found


def _compared(found: Equated, joint: Joint) -> Equated:
    """With the traditional methods beside the model, on the anchors that passed screening."""
    caption = "The lowest AIC wins, among models that the data determine."
    models = Section(
        "Methods compared", [joint.choice.reason, Listing("Models compared", joint.choice.candidates, caption)]
    )
    chosen, cuts = found.conversion, found.cuts
    try:
        totals = totals_of(joint.pair)
        others = alternatives(totals)
    except DesignError:
        others = {}
    if not others:
        return replace(found, sections=lambda: [*found.sections(), models])
    table = comparison_table(chosen, others, totals.new.frequencies, [cut.base for cut in cuts])
    if cuts:
        table = _with_own_cuts(table, cuts)
    return replace(
        found,
        facts=[*found.facts, ("Others", agreement_sentence(table))],
        tables={**found.tables, "comparison": table},
        sections=lambda: [*found.sections(), models, comparison_section(chosen, others, table)],
    )


def _with_own_cuts(comparison: pl.DataFrame, cuts: Sequence[Cut]) -> pl.DataFrame:
    """The model's rows, which come first, show its cuts by equal ability and not those of its conversion."""
    for column, field in (("cut_exact", "exact"), ("cut_se", "se"), ("cut", "new")):
        own = pl.Series([getattr(cut, field) for cut in cuts], dtype=pl.Float64).cast(comparison[column].dtype)
        comparison = comparison.with_columns(pl.concat([own, comparison[column][len(cuts) :]]).alias(column))
    return comparison


def _with_equated(
    conversion: Conversion, groups: pl.Series, scores: pl.DataFrame, totals: Floats, booklet: Ints
) -> pl.DataFrame:
    """Rows of scores.csv. `groups` has each booklet's own group, which the model took as one."""
    equated = pl.Series("equated", conversion(totals), nan_to_null=True)
    return scores.with_columns(groups.gather(booklet)).insert_column(6, equated)
