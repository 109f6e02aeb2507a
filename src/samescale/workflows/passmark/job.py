"""A pass mark for the new form, with the chance of passing the base form at each new score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from samescale.equating.conversion import Cut
from samescale.equating.passmark_chances import Chances
from samescale.equating.passmark_rules import Decision, classification, decide, rule_table, score_table
from samescale.equating.scale_scores import grades_of
from samescale.errors import DesignError, InputError, check_choice, listing
from samescale.options.keywords import changed, check_names, flag, names, refuse, take
from samescale.options.models import Abilities, Screening
from samescale.options.passmark import Rules
from samescale.options.reporting import Grading, Scaling
from samescale.report.content import Section, Summary
from samescale.report.passmark import RULE_NAMES, form_section, method_section
from samescale.report.scale import scale_facts
from samescale.workflows.families import FAMILIES, OPTION_GROUPS, reading_for
from samescale.workflows.inputs import load_anchors, load_both, load_responses
from samescale.workflows.marks.conclusion import mark_sections, scale_cuts, scale_figures
from samescale.workflows.marks.decisions import Marks, result_names
from samescale.workflows.marks.scale import BaseForm, read_scale
from samescale.workflows.outcome import Cohort
from samescale.workflows.pair.keys import at_cuts, key_caution, with_key_notices
from samescale.workflows.passmark.designs import Findings, NewForm, one_group, separate_groups, shape_of
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.wording import cut_figures, cut_sentences, parse_cuts, unit_of


@dataclass(frozen=True, eq=False)
class _Advice:
    """One new form's cuts under the chosen rule."""

    form: NewForm
    decisions: list[Decision]
    cuts: list[Cut]
    figures: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    scaled: Marks | None = None


@as_job
def passmark(
    base: Any,
    new: Any = None,
    *,
    cut: Any,
    model: str | None = None,
    anchors: Any = None,
    base_key: Any = None,
    base_items: Any = None,
    new_items: Any = None,
    **options: Any,
) -> Result:
    """Carry the base form's `cut`, or several, to the `new` form, or to each of a list of them.

    `base` and `new` are anything that `read_responses` takes. If one group took both forms, give its responses as
    `base`, with `base_items` and `new_items`; the figures are then counted unless a `model` is named. `anchors` and
    `base_key` are as in `equate`, and the other options are those of the command line.
    """
    forms = {"base_items": base_items, "new_items": new_items}
    data = {"base": base} | ({} if new is None else {"new": new})
    job = Job(
        "passmark", data, {"cut": cut, "model": model, "anchors": anchors, "base_key": base_key, **forms, **options}
    )
    check_names(options, Rules, Screening, Scaling, Grading, *OPTION_GROUPS)
    refuse(changed(take(Abilities, options)).keys() - {"seed"}, "does not apply to passmark. Leave it out.")
    check_choice("--model", model or "auto", ("auto", *FAMILIES))
    rules, cuts = _checked(take(Rules, options)), parse_cuts(cut)
    if not cuts:
        raise InputError("There is no cut to carry over. Give the base form's pass mark with --cut.")
    found = _find(base, new, [names(new_items), names(base_items)], anchors, base_key, cuts, model, options)
    advice = [_advise(form, rules) for form in found.forms]
    results = result_names(take(Grading, options).grades, len(cuts))
    advice, scale_notices = _reported(advice, found, take(Scaling, options), results)
    checks = found.checks
    if new is not None:
        checks = at_cuts(checks, found.method, [cuts, *([cut.new for cut in own.cuts] for own in advice)])
    found = replace(found, notices=with_key_notices(checks, scale_notices, found.notices))

    def sections() -> list[Section]:
        own = [
            form_section(a.form.name if len(advice) > 1 else "", a.form.chances, a.decisions, a.cuts, a.tables, results)
            for a in advice
        ]
        if len(advice) == 1 and (marks := advice[0].scaled):
            own += mark_sections(marks, unit_of(found.method, marks.conversion.scores), None)
        method = method_section(counted=found.method == "counted")
        return [*own, *found.sections(), *checks.sections(), method]

    figures = {"method": found.method, "rule": rules.rule, **advice[0].figures, **checks.figures}
    tables = advice[0].tables
    if len(advice) > 1:
        figures["forms"] = [{"form": a.form.name, **a.figures} for a in advice]
        tables = {
            name: pl.concat([a.tables[name].with_columns(form=pl.lit(a.form.name)) for a in advice]) for name in tables
        }
    overview = _overview(found, advice, rules, results, shape_of(options))
    overview = replace(overview, answer=[*overview.answer, *key_caution(figures)])
    return Result(job, overview, figures, tables | found.tables, sections)


def _find(
    base: Any,
    new: Any,
    forms: list[tuple[str, ...]],
    anchors: Any,
    base_key: Any,
    cuts: list[float],
    model: str | None,
    options: dict[str, Any],
) -> Findings:
    reading = reading_for(model, options)
    if new is not None and not any(forms):
        both = load_both(base, new, reading, base_key)
        return separate_groups(
            *both, load_anchors(anchors, reading, [form.name for form in both]), cuts, model or "auto", options
        )
    if base_key is not None and new is None:
        raise InputError("--base-key is for a base form in a file of its own. Give this file's whole key with --key.")
    if new is not None or not all(forms):
        raise InputError(
            "Give either the base form's and the new form's responses, or the responses of one group that took both "
            "forms, with --base-items and --new-items."
        )
    linking = {"anchors": anchors, "keep": options.get("keep"), "drop": options.get("drop")}
    given = [option for option, value in linking.items() if value is not None]
    refuse(given, "does not apply when one group took both forms. Leave it out.")
    if model is None:
        given = [*changed(*(take(family.options, options) for family in FAMILIES.values()))]
        given += changed(take(Rules, options)).keys() & {"known_parameters"}
        refuse(given, "needs a model, and these figures are counted. Add --model, or leave it out.")
    return one_group(load_responses(base, reading), forms, cuts, "rasch" if model == "auto" else model, options)


def _checked(rules: Rules) -> Rules:
    for option in ("false_pass_cost", "false_fail_cost"):
        if not isinstance(cost := getattr(rules, option), int | float) or not 0 < cost < np.inf:
            raise InputError(f"{flag(option)} is {cost!r}. Give a number above 0; only the ratio of the costs matters.")
    return rules


def _advise(form: NewForm, rules: Rules) -> _Advice:
    chances = form.chances
    decisions = [decide(chances, grade, equal, rules) for grade, equal in enumerate(form.equal)]
    for decision in decisions:
        if rules.rule not in decision.cuts:
            raise DesignError(
                f"Everyone is on the same side of the base cut {decision.equal.base:g}, so the rule {rules.rule} "
                "has no answer. Check the cut, or choose another rule."
            )
    cuts = [replace(decision.equal, new=decision.cuts[rules.rule]) for decision in decisions]
    shares, figures = classification(chances, [cut.new for cut in cuts]), _cut_figures(chances, cuts)
    figures |= {"agreement": float(np.trace(shares)), "rule_cuts": decisions[0].cuts}
    if chances.modelled:
        figures["population"] = "smooth" if form.smooth else "normal"
    on_base, on_new = np.indices(shares.shape).reshape(2, -1)
    tables = {
        "passmark": score_table(chances, decisions),
        "rules": rule_table(chances, decisions),
        "classification": pl.DataFrame({"base_grade": on_base, "new_grade": on_new, "proportion": shares.ravel()}),
    }
    return _Advice(form, decisions, cuts, figures, tables)


def _reported(
    advice: list[_Advice], found: Findings, scaling: Scaling, results: pl.Series
) -> tuple[list[_Advice], tuple[str, ...]]:
    """With each score's scale score, if a scale is asked for, and result; and the notices on the scale."""
    reported, notices = [], tuple[str, ...]()
    for own in advice:
        columns = [results.gather(grades_of(own.form.chances.scores, [cut.new for cut in own.cuts]))]
        marks, figures = None, own.figures
        if changed(scaling):
            conversion = own.form.conversion()
            base = BaseForm(*conversion.base_range, moments=Cohort.of_persons(found.base_scores()).moments)
            scale, notices = read_scale(scaling, [cut.base for cut in own.cuts], base)
            marks = Marks(conversion, own.cuts, scale, results, None)
            columns = marks.columns.get_columns()
            figures = figures | scale_figures(marks) | _cut_figures(own.form.chances, own.cuts, **scale_cuts(marks))
        tables = own.tables | {"passmark": own.tables["passmark"].with_columns(columns)}
        reported.append(replace(own, figures=figures, tables=tables, scaled=marks))
    return reported, notices


def _cut_figures(chances: Chances, cuts: list[Cut], **more: Any) -> dict[str, Any]:
    rates = [chances.pass_rate(cut.new) for cut in cuts]
    return cut_figures(cuts, pass_rate=rates, base_pass_rate=chances.base_pass_rates.tolist(), **more)


def _overview(found: Findings, advice: list[_Advice], rules: Rules, results: pl.Series, shape: str) -> Summary:
    answer, facts, notices = [], list(found.facts), list(found.notices)
    for own in advice:
        chances, prefix = own.form.chances, f"{own.form.name}: " if len(advice) > 1 else ""
        digits, rates = 4 if found.method == "delta" else 2, [chances.pass_rate(cut.new) for cut in own.cuts]
        exact = "unrounded" if rules.rule == "equal-ability" else "by equal ability"
        scaled = scale_cuts(own.scaled) if own.scaled else {}
        sentences = cut_sentences(own.cuts, rates, digits, results=results, exact=exact, **scaled)
        for sentence, rate in zip(sentences, chances.base_pass_rates, strict=True):
            verb = "passed" if found.method == "counted" else "would pass"
            answer.append(f"{prefix}{sentence} {rate:.1%} {verb} on the base form.")
        if len(advice) == 1:
            answer.append(f"{own.figures['agreement']:.1%} get the same result on both forms.")
            facts += [_other_rules(own, decision, rules) for decision in own.decisions]
        if len({cut.new for cut in own.cuts}) < len(own.cuts):
            notices.append(f"{prefix}Two cuts fall on the same score, so the grade between them cannot be given.")
    if smooth := [form.name for form in found.forms if form.smooth and shape == "auto"]:
        notices.append(
            f"The scores on {listing(smooth)} are not those of a normal ability distribution, so a smooth one was "
            "fitted to them. --shape normal keeps the normal one."
        )
    facts.insert(len(found.facts), ("Rule", RULE_NAMES[rules.rule]))
    facts += scale_facts(advice[0].scaled.scale) if advice[0].scaled else []
    return Summary(f"Pass mark for {listing(form.name for form in found.forms)}", answer, facts, notices)


def _other_rules(advice: _Advice, decision: Decision, rules: Rules) -> tuple[str, str]:
    hidden = {rules.rule} | ({"costs"} if rules.false_pass_cost == rules.false_fail_cost else set())
    others = [
        f"{RULE_NAMES[rule]}: {cut:g} ({advice.form.chances.pass_rate(cut):.0%} pass)"
        for rule, cut in decision.cuts.items()
        if rule not in hidden
    ]
    return "Other rules" if len(advice.decisions) == 1 else f"Others for {decision.equal.base:g}", "; ".join(others)
