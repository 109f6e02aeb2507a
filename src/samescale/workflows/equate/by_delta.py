"""Equating item responses by the two delta methods."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from samescale.data.batches import by_runs
from samescale.data.categories import as_categories
from samescale.data.pair import Pair
from samescale.data.responses import Responses
from samescale.equating.classification import model_measurement
from samescale.equating.classification_totals import Reliability
from samescale.equating.conversion import Conversion
from samescale.equating.drift import difficulties, drift_table
from samescale.equating.model_based import equal_ability_cut
from samescale.equating.passmark_chances import base_pass_rates
from samescale.models.delta import calibration
from samescale.models.delta.model import DeltaModel
from samescale.models.delta.rescaling import EQUIVALENT, Rescaling, rescale_deltas
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.threads import in_threads
from samescale.options.delta import DeltaOptions
from samescale.options.keywords import take
from samescale.options.models import Screening
from samescale.report import delta as delta_report
from samescale.report.content import Section
from samescale.report.equating import anchor_section
from samescale.workflows.conversions import model_conversion
from samescale.workflows.equate.sensitivity import anchor_sensitivity
from samescale.workflows.families import PLOTTED, check_model_options
from samescale.workflows.link.anchors import only_dropped
from samescale.workflows.outcome import Cohort, Equated, Outcome
from samescale.workflows.pair.joint import fit_jointly, small_design
from samescale.workflows.wording import distinct


def equate_by_delta(pair: Pair, base_cuts: list[float], options: dict[str, Any]) -> Equated:
    joint = fit_jointly(pair, "delta", options)
    model, unscreened, pair = joint.model, pair, joint.pair
    assert isinstance(model, DeltaModel)
    base, new = joint.base_items, joint.new_items()
    conversion = model_conversion(model, new, base, options)[0]
    cuts = [equal_ability_cut(model, new, base, cut) for cut in base_cuts]
    checked = anchor_sensitivity(unscreened, joint, conversion, cuts, options)
    on_new, group = _measures(model, pair.new, new), model.estimates.groups[1]
    own = Cohort.of_persons(on_new)

    def sections() -> list[Section]:
        return [
            anchor_section(checked.anchors, "delta"),
            delta_report.item_section(model, {"Base": base, "New": new}, model.score(pair.new.sample(PLOTTED))),
            delta_report.method_section("delta"),
        ]

    return Equated(
        conversion=conversion,
        cuts=cuts,
        base=Cohort.of_persons(_measures(model, pair.base)),
        new=own,
        base_pass_rates=base_pass_rates(model, 1, new, base, own.counts_on(model.scoring(new).grid), base_cuts),
        precision=lambda: model_measurement(model, new, {1: 1.0}, own.counts_on(conversion.scores)),
        reliabilities=(model.reliability(pair.base), model.reliability(pair.new)),
        facts=[
            ("Method", "delta: D scores (0 to 1), mapped through the two forms' expected-D curves"),
            ("Anchors", checked.fact),
        ],
        notices=joint.notices,
        figures={"method": "delta", "slope": group.sd, "intercept": group.mean, **checked.figures},
        tables={"conversion": checked.conversion, "items": model.items, "anchors": checked.anchors},
        sections=sections,
        persons=(by_runs(partial(_scores, model, new, model), pair.new), on_new),
    )


def equate_by_regression(pair: Pair, base_cuts: list[float], options: dict[str, Any]) -> Equated:
    """The answers are scored again with the rescaled deltas, so the conversion that follows is the identity."""
    pair.require_anchors()
    check_model_options("delta", options)
    settings = take(DeltaOptions, options)
    pair = pair.without(only_dropped(pair.anchors, take(Screening, options), "delta-regression"))
    pair.require_anchors()
    together = as_categories(pair.together().for_calibration())
    base, new = calibration.fit_cohorts(together, settings.estimate, settings.resample)
    anchors, grid = calibration.usable_anchors(base, new), np.linspace(0, 1, 1001).round(3)
    conversion = Conversion("delta-regression", grid, grid, None, (0, 1))
    line = rescale_deltas(base, new, anchors, "regression")
    reached = as_categories(pair.new.for_calibration())
    own, rescaled = (calibration.with_functions(m, reached, settings.item_function) for m in (new, line.model))
    equated = _measures(rescaled, pair.new)
    on_base = Cohort.of_persons(equated)
    sums = [float(m.delta[m.step_rows(r.form_items())].sum()) for m, r in ((base, pair.base), (rescaled, pair.new))]
    regression, reliability = regression_outcome(base, new, line, anchors, sums), rescaled.reliability(pair.new)
    forms = {"New": rescaled.estimates.locate(pair.new.form_items())}
    return Equated(
        conversion=conversion,
        cuts=[conversion.carry(cut) for cut in base_cuts],
        base=Cohort.of_persons(_measures(base, pair.base)),
        new=on_base,
        base_pass_rates=[on_base.reaching(cut) for cut in base_cuts],
        precision=Reliability(reliability, "Guttman's lambda-2"),
        reliabilities=(base.reliability(pair.base), reliability),
        facts=regression.facts,
        notices=distinct(base.notices, rescaled.notices, regression.notices, small_design(pair)),
        figures=regression.figures,
        tables={**regression.tables, "items": rescaled.items},
        sections=lambda: [
            *regression.sections(),
            delta_report.item_section(rescaled, forms, rescaled.score(pair.new.sample(PLOTTED))),
        ],
        persons=(by_runs(partial(_scores, own, None, rescaled), pair.new), equated),
        verdict=regression.answer[0],
    )


def regression_outcome(
    base: DeltaModel, new: DeltaModel, line: Rescaling, anchors: list[str], sums: list[float]
) -> Outcome:
    """The paper's link and its checks. `sums` are the base and the rescaled new form's sums of deltas."""
    (before, variance), (_, new_variance) = difficulties(base, anchors), difficulties(new, anchors)
    drift = drift_table(anchors, before, line.of_items(anchors), variance + line.slope**2 * new_variance, anchors)
    equivalent = abs(sums[0] - sums[1]) <= EQUIVALENT
    verdict = "are" if equivalent else "are not"
    warning = (
        f"The forms are not delta-equivalent: their sums of deltas differ by {abs(sums[0] - sums[1]):.2f}, more than "
        f"{EQUIVALENT}. Reweighting does not correct for that; equate --method delta does."
    )
    return Outcome(
        answer=[
            f"The forms {verdict} delta-equivalent: their deltas sum to {sums[0]:.2f} (base) and {sums[1]:.2f} (new)."
        ],
        facts=[
            ("Method", f"delta-regression: base delta = {line.intercept:.3f} + {line.slope:.3f} x new delta"),
            ("Anchors", f"{len(anchors)} used; their deltas correlate {line.correlation:.3f}"),
        ],
        notices=distinct(line.model.notices, [] if equivalent else [warning]),
        figures={"method": "delta-regression", "slope": line.slope, "intercept": line.intercept}
        | {
            "correlation": line.correlation,
            "base_delta_sum": sums[0],
            "new_delta_sum": sums[1],
            "delta_equivalent": equivalent,
        },
        tables={"items": line.model.items, "anchors": drift},
        sections=lambda: [anchor_section(drift, "delta"), delta_report.method_section("delta-regression")],
    )


def _scores(own: DeltaModel, on: Ints | None, on_base: DeltaModel, run: Responses, number: int) -> pl.DataFrame:
    equated = pl.Series("equated", on_base.measures(run)[0], nan_to_null=True)
    return own.score(run, on=on).drop("form_d").insert_column(7, equated)


def _measures(model: DeltaModel, responses: Responses, on: Ints | None = None) -> Floats:
    return np.concatenate(in_threads(lambda run: model.measures(run, on)[0].copy(), responses.runs()))
