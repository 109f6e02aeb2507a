"""The step after every method of `equate`: scale scores, decisions, the answer in words, and the report's order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from samescale.data.batches import Tabular
from samescale.equating.classification import Measurement
from samescale.equating.classification_totals import Reliability, livingston_lewis
from samescale.equating.passmark_rules import plain
from samescale.errors import InputError, counted
from samescale.numerics.arrays import Floats
from samescale.options.keywords import take
from samescale.options.reporting import Grading, Measuring, Scaling
from samescale.report import decisions as decision_report
from samescale.report.content import Listing, Section
from samescale.report.equating import conversion_section, in_reading_order, rebinned, share_chart
from samescale.report.scale import scale_facts, scale_sections
from samescale.workflows.marks.decisions import Decisions, Marks, agreement_figures, result_names
from samescale.workflows.marks.scale import LIMIT_HEADERS, BaseForm, read_scale
from samescale.workflows.outcome import Equated, Outcome, Precision
from samescale.workflows.wording import Unit, cut_figures, cut_sentences, distinct, form_sentence, unit_of


def conclude(found: Equated, options: Mapping[str, Any]) -> tuple[Outcome, Tabular | None]:
    """And the table of the persons' scores, if there is one."""
    grading, conversion, cuts = take(Grading, options), found.conversion, found.cuts
    form = BaseForm(*conversion.base_range, found.range_known, found.base.moments, conversion.equated.max())
    scale, scale_notices = read_scale(take(Scaling, options), [cut.base for cut in cuts], form)
    counts, precision = found.new.counts_on(conversion.scores), _precision(found, take(Measuring, options))
    measurement = _measurement(precision, conversion.scores, counts) if cuts or scale else None
    marks = Marks(conversion, cuts, scale, result_names(grading.grades, len(cuts)), measurement)
    decisions = Decisions(marks, counts) if cuts else None
    unit, equated = unit_of(str(found.figures["method"]), conversion.scores), conversion(found.new.scores)
    tables = _tables(found, marks, decisions)
    notices = distinct(scale_notices, found.notices, marks.notices, _precision_notices(precision, marks))
    outcome = Outcome(
        answer=_answer(found, marks, decisions, unit, equated),
        facts=[*found.facts, *_facts(found, marks, decisions, unit, precision)],
        notices=notices,
        figures={**found.figures, **_figures(found, marks, decisions, precision)},
        tables=tables,
        sections=lambda: in_reading_order(_sections(found, marks, decisions, unit, tables)),
        equating=None if found.verdict else conversion,
    )
    return outcome, marks.of_persons(*found.persons) if found.persons else None


def mark_sections(marks: Marks, unit: Unit, table: pl.DataFrame | None) -> list[Section]:
    """On the conversion, if it has a `table`; on the scale; and on the error of a score."""
    conversion, cuts = marks.conversion, marks.cuts
    sections = [] if table is None else [conversion_section(conversion, cuts, unit.name, table)]
    if marks.scale is not None and marks.scaled is not None:
        sections += scale_sections(marks.scale, conversion.scores, marks.scaled, cuts, unit.name)
    for column, title in (("csem", "Precision"), ("scale_csem", "Scale scores")):
        if column in marks.columns:
            chart = decision_report.error_chart(conversion.scores, marks.columns[column], cuts, unit.name)
            sections.append(Section(title, [chart]))
    return sections


def scale_figures(marks: Marks) -> dict[str, Any]:
    scale = marks.scale
    if scale is None:
        return {}
    floor, ceiling, step = plain(np.array([scale.floor, scale.ceiling, scale.step])).tolist()
    return {"scale": {"definition": scale.origin, "floor": floor, "ceiling": ceiling, "step": step}}


def scale_cuts(marks: Marks) -> dict[str, Any]:
    """For `cut_figures`."""
    return {} if marks.scale is None or not marks.cuts else {"scale_cut": plain(marks.scale.passing).tolist()}


def _precision(found: Equated, settings: Measuring) -> Precision:
    if (given := settings.reliability) is None:
        return found.precision
    if callable(found.precision):
        raise InputError("--reliability does not apply here: the model gives the measurement error. Leave it out.")
    if not isinstance(given, int | float) or not 0 < given < 1:
        raise InputError(f"--reliability is {given!r}. Give a number between 0 and 1, such as 0.88.")
    return Reliability(float(given), "as given")


def _measurement(precision: Precision, scores: Floats, counts: Floats) -> Measurement | None:
    return precision() if callable(precision) else livingston_lewis(scores, counts, precision.value)


def _precision_notices(precision: Precision, marks: Marks) -> list[str]:
    if callable(precision) or not (marks.cuts or marks.scale):
        return []
    if marks.measurement is None:
        return [
            "The new form's scores vary too little, or its reliability is too low or unknown, to estimate their "
            "error or the accuracy of the results. If the reliability is known, give it with --reliability."
        ]
    rough = (
        f"The totals alone do not give the new form's reliability. The estimate of {precision.value:.2f}, on which "
        "its errors of measurement rest, assumes one-point items: give the real one with --reliability."
    )
    return [rough] if precision.rough else []


def _tables(found: Equated, marks: Marks, decisions: Decisions | None) -> dict[str, pl.DataFrame]:
    tables = dict(found.tables)
    if "conversion" in tables:
        tables["conversion"] = tables["conversion"].with_columns(marks.columns.get_columns())
        if marks.scale is not None:
            limits = plain(np.array([marks.scale.floor, marks.scale.ceiling])).tolist()
            tables["conversion"] = tables["conversion"].with_columns(**dict(zip(LIMIT_HEADERS, limits, strict=True)))
    if decisions is not None:
        tables["decisions"] = decisions.table
        if len(marks.cuts) > 1:
            tables["grades"] = decisions.grades
    return tables


def _figures(found: Equated, marks: Marks, decisions: Decisions | None, precision: Precision) -> dict[str, Any]:
    figures = scale_figures(marks) | ({"reliability": found.reliabilities[1]} if found.reliabilities else {})
    if isinstance(precision, Reliability) and (marks.measurement is not None or precision is not found.precision):
        figures |= {"reliability": precision.value, "reliability_source": precision.source}
    if decisions is None:
        return figures
    own = decisions.chosen.drop("base_cut", "cut", "chosen").to_dict(as_series=False)
    rates = {"pass_rate": own.pop("pass_rate"), "base_pass_rate": found.base_pass_rates}
    last_time = _base_group_rates(found, marks)
    figures |= cut_figures(marks.cuts, **rates, base_group_pass_rate=last_time, **scale_cuts(marks), **own)
    return figures | agreement_figures(decisions.overall)


def _base_group_rates(found: Equated, marks: Marks) -> list[float]:
    """As they were reported at the time, even if the cuts are now given unrounded."""
    applied = None if marks.scale is None else marks.scale.applied_cuts
    return [found.base.reaching(cut) for cut in ([cut.base for cut in marks.cuts] if applied is None else applied)]


def _answer(found: Equated, marks: Marks, decisions: Decisions | None, unit: Unit, equated: Floats) -> list[str]:
    adjustment = found.new.mean(equated - found.new.scores)
    forms = found.verdict or form_sentence(found.conversion, adjustment, unit, ranges_known=found.range_known)
    group = _group_sentence(found, found.new.mean(equated), unit)
    if decisions is None:
        return [forms, group]
    moves = cut_sentences(marks.cuts, digits=unit.digits + 1, results=marks.results, **scale_cuts(marks))
    return [forms, *moves, _result_sentence(found, decisions), group]


def _result_sentence(found: Equated, decisions: Decisions) -> str:
    grades, size = decisions.grades, found.new.size
    if grades.height > 2:
        prefix = "grade " if grades["grade"].dtype.is_integer() else ""
        shares = "; ".join(
            f"{prefix}{name}, {share:.1%}" for name, share in grades.select("grade", "share").iter_rows()
        )
        return f"The results of {counted(size, 'candidate')}: {shares}."
    passed, before = grades["n"][1], _base_group_rates(found, decisions.marks)[0]
    where = "in the base group" if found.groups_differ else "on the base form"
    return f"{passed:,} of {counted(size, 'candidate')} pass: {passed / size:.1%}, against {before:.1%} {where}."


def _group_sentence(found: Equated, mean: float, unit: Unit) -> str:
    (base_mean, sd), digits = found.base.moments, unit.digits
    if not found.groups_differ:
        return f"On the base form's scale the new group averages {mean:.{digits}f}."
    if found.verdict:
        return f"Reweighted, the new group averages {mean:.{digits}f}, against {base_mean:.{digits}f}."
    noise = 2 * sd * (1 / found.base.size + 1 / found.new.size) ** 0.5
    clear = abs(mean - base_mean) > max(noise, 0.05 * sd)
    verdict = "about as strong" if not clear else "stronger" if mean > base_mean else "weaker"
    return (
        f"The new group is {verdict}: on the base form's scale it averages {mean:.{digits}f}, against "
        f"{base_mean:.{digits}f}."
    )


def _facts(
    found: Equated, marks: Marks, decisions: Decisions | None, unit: Unit, precision: Precision
) -> list[tuple[str, str]]:
    facts, conversion = [], found.conversion
    if conversion.errors is not None and not marks.cuts:
        below = np.cumsum(found.new.counts_on(conversion.scores))
        error, source = conversion.se[np.searchsorted(below, below[-1] / 2)], found.error_source
        text = f"{error:.{unit.digits + 1}f} {unit.amount}, of equating at the median score"
        facts.append(("Error", f"{text} ({source})" if source else text))
    if found.reliabilities and precision is found.precision and np.isfinite(found.reliabilities).all():
        facts.append(("Reliability", "{:.2f} base, {:.2f} new".format(*found.reliabilities)))
    elif isinstance(precision, Reliability) and marks.measurement is not None:
        facts.append(("Reliability", f"{precision.value:.2f} new ({precision.source})"))
    facts += scale_facts(marks.scale)
    if decisions is not None and (agreement := decisions.overall) is not None:
        right = f"{agreement.accuracy:.0%} are right (accuracy)"
        facts.append(("Results", f"{right}; {agreement.consistency:.0%} would be the same on a retest (consistency)"))
    return facts


def _sections(
    found: Equated, marks: Marks, decisions: Decisions | None, unit: Unit, tables: Mapping[str, pl.DataFrame]
) -> list[Section]:
    sections = [Section("Data and design", _groups(found, unit)), *found.sections()]
    table = tables["conversion"].drop(LIMIT_HEADERS, strict=False) if "conversion" in tables else None
    sections += mark_sections(marks, unit, table)
    if decisions is not None:
        scores = found.conversion.scores
        parts = decision_report.cut_parts(marks.cuts, scores, decisions.counts, decisions.table, unit.name)
        sections.append(Section("Decisions", parts + decision_report.result_parts(decisions.grades, decisions.overall)))
    if marks.measurement is not None:
        sections.append(decision_report.error_method_section(by_model=callable(found.precision)))
    return sections


def _groups(found: Equated, unit: Unit) -> decision_report.Parts:
    """Both groups on the base form's scale."""
    conversion = found.conversion
    (low, high), step = conversion.base_range, conversion.scores[1] - conversion.scores[0]
    equated = replace(found.new, scores=conversion(found.new.scores))
    rows = {"Base group": found.base, "New group, as scored": found.new, "New group, equated": equated}
    table = pl.DataFrame(
        [(name, group.size, *group.moments) for name, group in rows.items()], ["group", "n", "mean", "sd"], orient="row"
    )
    listed = Listing("The two groups", table, "The equated scores are on the base form's scale.")
    if not found.groups_differ:
        return [listed]
    # Each score is spread over its own interval; as points, equated scores would make a comb of the bars.
    width = step * np.ceil((high - low) / step / 25)
    edges, scores = np.arange(low - step / 2, high + width, width), np.arange(low, high + step / 2, step)
    between = (conversion.equated[1:] + conversion.equated[:-1]) / 2
    limits = {
        "Base group": (scores[1:] - step / 2, found.base.counts_on(scores)),
        "New group, equated": (between, found.new.counts_on(conversion.scores)),
    }
    counts = {}
    for name, (inner, persons) in limits.items():
        bounds = np.concatenate([edges[:1], inner.clip(low, high), [high + step / 2]])
        counts[name] = rebinned(persons, bounds, edges)
    chart = share_chart(counts, edges, f"Base form {unit.name}", [cut.base for cut in found.cuts])
    return [chart, listed]
