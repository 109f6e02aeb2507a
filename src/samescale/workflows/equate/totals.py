"""Equating total scores by the traditional methods."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from samescale.data.batches import Tabular, through
from samescale.data.score_table import ScoreTable, Totals
from samescale.equating.classification_totals import table_reliability
from samescale.equating.conversion import Conversion
from samescale.equating.observed import comparison
from samescale.equating.observed.catalogue import check_number
from samescale.equating.observed.checks import anchor_correlation, anchor_gap
from samescale.equating.observed.estimator import Estimator
from samescale.equating.observed.methods import Equating, equate_totals
from samescale.errors import EstimationError, InputError, counted, listing
from samescale.numerics.arrays import Floats
from samescale.numerics.percentiles import Uniform
from samescale.options.keywords import take
from samescale.options.models import Abilities
from samescale.options.traditional import Traditional
from samescale.report import traditional as report
from samescale.report.content import Section
from samescale.workflows.outcome import Cohort, Equated
from samescale.workflows.wording import distinct, few_persons


def equate_by_totals(totals: Totals, base_cuts: list[float], options: dict[str, Any], method: str) -> Equated:
    """`method` may be auto, which also compares the others."""
    settings, seed = take(Traditional, options), take(Abilities, options).seed
    check_number("seed", seed, 0, math.inf, whole=True)
    _check_cuts(totals.base, base_cuts)
    equating, reason = (
        _auto(totals, settings, seed) if method == "auto" else (equate_totals(totals, method, settings, seed), "")
    )
    conversion, estimator, new = equating.conversion, equating.estimators[0], totals.new
    tables, facts = {"conversion": conversion.table}, []
    others = comparison.alternatives(totals) if reason else {}
    if others:
        tables["comparison"] = comparison.comparison_table(conversion, others, new.frequencies, base_cuts)
        facts.append(("Others", comparison.agreement_sentence(tables["comparison"])))
    if estimator.models:
        tables["smoothed"] = _smoothed(estimator)

    def sections() -> list[Section]:
        return [
            *([report.comparison_section(conversion, others, tables["comparison"])] if others else []),
            report.distribution_section(totals, estimator),
            report.method_section(estimator.method),
        ]

    kind = f"{estimator.replications:,} bootstrap replications" if estimator.replications else "delta method"
    return Equated(
        conversion=conversion,
        cuts=[conversion.carry(cut) for cut in base_cuts],
        base=Cohort(totals.base.scores, totals.base.frequencies),
        new=Cohort(new.scores, new.frequencies),
        base_pass_rates=[_base_pass_rate(totals, conversion, cut) for cut in base_cuts],
        precision=table_reliability(totals),
        facts=[
            ("Design", _design(totals)),
            ("Method", f"{conversion.method}{_details(estimator)}. {reason}".strip()),
            *facts,
        ],
        notices=distinct(totals.base.notices, new.notices, conversion.notices, _notices(totals, equating)),
        figures={"method": conversion.method, "design": totals.design, "anchor": new.anchor} | _figures(equating),
        tables=tables,
        sections=sections,
        groups_differ=totals.design == "anchor",
        range_known=new.range_known and totals.base.range_known,
        error_source=kind,
    )


def with_persons(found: Equated, roster: Tabular, raw: Floats, error: float = math.nan) -> Equated:
    """With the table scores.csv. The `measure` of these methods is the raw score, with this `error` of measurement."""
    scores = through(partial(_with_equated, found.conversion, error), roster, raw)
    return replace(found, new=Cohort.of_persons(raw), persons=(scores, raw))


def _with_equated(conversion: Conversion, error: float, roster: pl.DataFrame, raw: Floats) -> pl.DataFrame:
    equated, se = conversion(raw), np.where(np.isnan(raw), np.nan, error)
    columns = {"measure": raw, "se": se, "equated": equated, "reported": equated.clip(*conversion.base_range)}
    columns["equating_se"] = np.interp(raw, conversion.scores, conversion.se)
    return roster.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def _auto(totals: Totals, settings: Traditional, seed: int) -> tuple[Equating, str]:
    choice = comparison.choose(totals)
    own = (
        settings
        if settings.postsmooth is not None
        else replace(settings, presmooth=settings.presmooth or choice.presmooth)
    )
    try:
        return equate_totals(totals, choice.method, own, seed), choice.reason
    except EstimationError:
        plainer = "chained-linear" if totals.design == "anchor" else "linear"
        reason = f"The first choice, {choice.method}, has no result on these tables."
        return equate_totals(totals, plainer, settings, seed), reason


def _check_cuts(base: ScoreTable, cuts: list[float]) -> None:
    if not base.range_known and cuts and cuts[-1] > base.high:
        raise InputError(
            f"The cut {cuts[-1]:g} is above every score in {base.name}. Give the highest possible one with --max-score."
        )


def _base_pass_rate(totals: Totals, conversion: Conversion, cut: float) -> float:
    """Counted if the base form's group stands for the new one; else the share above the cut's equated lower edge."""
    base, new = totals.base, totals.new
    if totals.design != "anchor" or cut <= base.low:
        return float(base.shares[base.scores >= cut].sum())
    edge = conversion.carry(math.ceil(cut) - 0.5).exact - new.low
    return float(Uniform(new.frequencies[None] / new.persons).tail(np.array([[edge]]), np.array([[True]])).item())


def _design(totals: Totals) -> str:
    if totals.design == "single group":
        return "single group: the same persons took both forms"
    if totals.design == "equivalent groups":
        return "equivalent groups: with no anchor, any difference in scores is put down to the forms"
    kinds = " and ".join(dict.fromkeys([totals.base.anchor, totals.new.anchor]))
    meaning = {"internal": " (part of the total)", "external": " (not part of the total)"}.get(kinds, "")
    lead, correlations = anchor_gap(totals)[0], [anchor_correlation(table) for table in (totals.base, totals.new)]
    return (
        f"{kinds} anchor{meaning} of {counted(totals.new.counts.shape[1] - 1, 'point')}, on which the new group is "
        f"{abs(lead):.2f} SD {'weaker' if lead < 0 else 'stronger'}. It correlates {correlations[0]:.2f} with the "
        f"base total and {correlations[1]:.2f} with the new"
    )


def _details(estimator: Estimator) -> str:
    details, totals = [], estimator.totals
    if models := estimator.models:
        base = models[0].degrees.columns if totals.paired else models[1].degrees.rows
        how = estimator.settings.presmooth
        chosen = f", by {str(how).upper()}" if how in ("aic", "bic") else ""
        details.append(f"log-linear presmoothing (degree {base} base, {models[0].degrees.rows} new{chosen})")
    if estimator.bandwidths:
        details.append(f"bandwidths {estimator.bandwidths[-1]:.2f} base, {estimator.bandwidths[0]:.2f} new")
    if estimator.settings.postsmooth is not None:
        details.append(f"spline postsmoothing (S = {estimator.settings.postsmooth:g})")
    if estimator.method.weighted:
        details.append(f"weight {estimator.weight:.2f} for the new group")
    way = {"poststratified": " by post-stratification"}.get(estimator.method.design, "") * bool(estimator.bandwidths)
    return way + (f", with {'; '.join(details)}" if details else "")


def _figures(equating: Equating) -> dict[str, Any]:
    conversion, estimator = equating.conversion, equating.estimators[0]
    figures: dict[str, Any] = {"errors": estimator.settings.errors}
    if all(part.method.linear for part in equating.estimators):
        slope = float(np.ptp(conversion.equated) / np.ptp(conversion.scores))
        figures |= {"slope": slope, "intercept": float(conversion.equated[0] - slope * conversion.scores[0])}
    if estimator.method.weighted:
        figures["new_weight"] = estimator.weight
    if estimator.bandwidths:
        roles = ["new", *(["anchor_new", "anchor_base"] if len(estimator.bandwidths) > 2 else []), "base"]
        figures["bandwidths"] = dict(zip(roles, estimator.bandwidths, strict=True))
    if estimator.models:
        roles = ["both"] if estimator.totals.paired else ["new", "base"]
        figures["degrees"] = {role: vars(m.degrees) for role, m in zip(roles, estimator.models, strict=True)}
    return figures


def _smoothed(estimator: Estimator) -> pl.DataFrame:
    """The table smoothed.csv: each cell's observed and fitted count."""
    totals, parts = estimator.totals, []
    for role, table, model in zip(("new", "base"), totals.samples, estimator.models, strict=False):
        first, second = np.indices(table.counts.shape).reshape(2, -1)
        cells = pl.DataFrame({"new": first + table.low, "base": second + totals.base.low})
        if not totals.paired:
            cells = cells.select(form=pl.lit(role), score="new", **({"anchor": second} if second.any() else {}))
        fitted = table.persons * model.probabilities.ravel()
        parts.append(cells.with_columns(count=table.counts.ravel().astype(np.int64), fitted=fitted))
    return pl.concat(parts)


def _notices(totals: Totals, equating: Equating) -> list[str]:
    conversion, method, notices = equating.conversion, equating.estimators[0].method, []
    (low, high), scores = conversion.base_range, conversion.scores
    if len(empty := scores[totals.new.frequencies == 0]):
        notices.append(
            f"Nobody in the new group scored {_runs(empty)}. Those rows rest on the method alone, and are marked "
            "no_data in conversion.csv."
        )
    if len(beyond := scores[(conversion.equated < low - 0.5 - 1e-6) | (conversion.equated > high + 0.5 + 1e-6)]):
        notices.append(
            f"At {_runs(beyond)} the conversion passes the base form's range, {low:g} to {high:g}. The column "
            "equated keeps the method's value, and reported stays in range."
        )
    if totals.fewest < comparison.SMALL:
        advice = " For so few, circle-arc is steadier." if method.match not in ("arc", "mean") else ""
        notices.append(few_persons(totals.fewest) + advice)
    return notices


def _runs(scores: Floats) -> str:
    runs = np.split(scores, np.flatnonzero(np.diff(scores) > 1) + 1)
    return listing(f"{run[0]:g}" if len(run) == 1 else f"{run[0]:g} to {run[-1]:g}" for run in runs)
