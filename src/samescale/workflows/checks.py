"""The key check and the item analysis, which every job that reads item responses carries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from samescale.data.analysis.forms import FormScores, forms_of
from samescale.data.analysis.items import FormStatistics
from samescale.data.analysis.key_check import Changes, KeyCheck, WrongKey, changes, check_key
from samescale.data.analysis.options import option_table
from samescale.data.responses import Responses
from samescale.errors import SamescaleError, counted, listing
from samescale.report.analysis import item_section
from samescale.report.content import Section

MOST_NOTICES = 4
"""Of single wrong keys on one form. More get one notice together."""
WEAK, HARD, EASY, OFTEN_BLANK = 0.1, 0.2, 0.95, 0.1
MOST_PERSONS, IN_ALL, FEWEST_PERSONS = 100_000, 500_000, 2_000
"""The sample of a form; that of very many forms together; and the least that this leaves to each."""
MOST_FORMS = 6
"""Whose options a report shows."""


@dataclass(frozen=True, eq=False)
class CheckedForm:
    check: KeyCheck
    answers: Callable[[], pl.DataFrame]
    cuts: Sequence[float]
    everyone: Responses
    """Of whom `check` may have looked at a sample."""
    all_answers: Callable[[tuple[str, ...]], pl.DataFrame]
    """Theirs, to these items."""

    @property
    def sampled(self) -> bool:
        return self.check.form.responses is not self.everyone

    @property
    def in_doubt(self) -> bool:
        return bool(self.check.wrong or self.check.negative)

    @cached_property
    def statistics(self) -> FormStatistics:
        return FormStatistics(self.check.form)

    @cached_property
    def each_change(self) -> list[Changes]:
        return [self.changes([key]) for key in self.check.wrong]

    def changes(self, keys: Sequence[WrongKey]) -> Changes:
        form, answers = self._whole()
        return changes(form, keys, answers, self.cuts)

    def _whole(self) -> tuple[FormScores, pl.DataFrame]:
        """The form with all its persons, and their answers to at least the items with a wrong key."""
        form = self.check.form
        if not self.sampled:
            return form, self.answers()
        whole = next(whole for whole in forms_of(self.everyone) if whole.form == form.form)
        return whole, self.all_answers(tuple(form.columns[key.column] for key in self.check.wrong))


@dataclass(frozen=True, eq=False)
class Checks:
    """Only the key check has been run; the tables are made when they are first needed."""

    checked: Sequence[CheckedForm]

    @cached_property
    def notices(self) -> list[str]:
        named = len(self.checked) > 1
        alike: dict[tuple[object, ...], list[CheckedForm]] = {}
        for own in self.checked:
            form = own.check.form
            doubts = tuple((form.names[key.column], form.keys[key.column], key.proposed) for key in own.check.wrong)
            alike.setdefault(doubts, []).append(own)
        together = [forms for doubts, forms in alike.items() if doubts and len(forms) > MOST_NOTICES]
        apart = [own for own in self.checked if not any(own in forms for forms in together)]
        keys = [*map(_shared_notice, together), *(notice for own in apart for notice in _key_notices(own, named))]
        return keys + _negative_notices([form.check for form in self.checked], named)

    @property
    def doubted(self) -> list[tuple[FormScores, int]]:
        """The form and column of each item whose key looks wrong, or on which the stronger candidates do worse."""
        found = [own.check for own in self.checked]
        return [(c.form, column) for c in found for column in sorted([*(key.column for key in c.wrong), *c.negative])]

    @property
    def figures(self) -> dict[str, Any]:
        suspects = [
            {
                "form": own.check.form.name,
                "item": own.check.form.names[key.column],
                "key": own.check.form.keys[key.column],
                "proposed": key.proposed,
                "scores_changed": change.scores,
                "results_changed": change.rises + change.falls if own.cuts else None,
            }
            for own in self.checked
            for key, change in zip(own.check.wrong, own.each_change, strict=True)
        ]
        return {"suspect_keys": suspects} if suspects else {}

    @cached_property
    def items(self) -> pl.DataFrame:
        return pl.concat(_flagged(form) for form in self.checked)

    @cached_property
    def options(self) -> pl.DataFrame:
        """A very large file is read a second time, for the options chosen, only if one of its keys is in doubt."""
        spared = [own.sampled and not own.in_doubt for own in self.checked]
        answers = [pl.DataFrame() if spare else own.answers() for own, spare in zip(self.checked, spared, strict=True)]
        return option_table([(own.check.form, chosen) for own, chosen in zip(self.checked, answers, strict=True)])

    @cached_property
    def forms(self) -> pl.DataFrame:
        return pl.DataFrame([form.statistics.summary for form in self.checked]).fill_nan(None)

    def sections(self) -> list[Section]:
        if not self.checked:
            return []
        shown, notes = self, []
        if any(own.sampled for own in self.checked):
            most = float(f"{max(len(own.check.form.persons) for own in self.checked):.1g}")
            notes.append(
                f"This section rests on a random sample of about {most:,.0f} persons per form. The command analyze "
                "takes all."
            )
        if len(self.checked) > MOST_FORMS and "options" not in vars(self):
            shown = Checks(sorted(self.checked, key=lambda own: not own.in_doubt)[:MOST_FORMS])
            notes.append(f"Options are shown for {MOST_FORMS} of the forms. The command analyze gives them for all.")
        section = item_section(self.forms, self.items, shown.options)
        return [replace(section, parts=[*notes, *section.parts])]


def check_items(*responses: Responses, cuts: Sequence[Sequence[float]] = (), sample: bool = True) -> Checks:
    """`cuts` has a list of raw cuts for each of `responses`, to count whose result a wrong key changes."""
    checked = []
    for own, own_cuts in zip(responses, cuts or [()] * len(responses), strict=True):
        most = min(MOST_PERSONS, max(IN_ALL // len(own.forms), FEWEST_PERSONS))
        for part in own.by_source() if sample else [own]:
            some = part.sample(most) if sample else part
            answers, all_answers = cache(partial(_answers, some)), cache(part.answers)
            checked += [
                CheckedForm(check_key(form, answers), answers, list(own_cuts), part, all_answers)
                for form in forms_of(some)
            ]
    return Checks(checked)


def _answers(responses: Responses) -> pl.DataFrame:
    """Nothing if the source has gone or changed since it was read: the scores alone are then analysed."""
    try:
        answers = responses.answers()
    except (SamescaleError, OSError):
        return pl.DataFrame()
    return answers if answers.height == len(responses) else pl.DataFrame()


def _flagged(own: CheckedForm) -> pl.DataFrame:
    """The item table, with the gravest thing that can be said of each item."""
    items, check = own.statistics.items, own.check
    proposed = {key.column: key.proposed for key in check.wrong}
    sd, proportion, correlation, omitted, unreached = (
        items[name].to_numpy() for name in ("sd", "proportion", "correlation", "omitted", "not_reached")
    )
    marks = {
        "wrong key?": np.isin(np.arange(items.height), list(proposed)),
        "negative": np.isin(np.arange(items.height), list(check.negative)),
        "constant": sd < 1e-6,
        "easy": proportion > EASY,
        "weak": correlation < WEAK,
        "hard": proportion < HARD,
        "often blank": omitted + unreached > OFTEN_BLANK,
    }
    flags = np.select(list(marks.values()), list(marks), "").tolist()
    return items.with_columns(
        flag=pl.Series([flag or None for flag in flags], dtype=pl.String),
        proposed_key=pl.Series([proposed.get(column) for column in range(items.height)], dtype=pl.String),
    )


def _key_notices(own: CheckedForm, named: bool) -> list[str]:
    form, wrong = own.check.form, own.check.wrong
    where = f" on {form.name}" if named else ""
    if len(wrong) > MOST_NOTICES:
        swaps = [f"{form.names[key.column]} ({key.proposed}, not {form.keys[key.column]})" for key in wrong]
        whole = " The key may be shifted by a row, or be another form's." if len(wrong) > len(form.items) / 4 else ""
        effect = _effect(own.changes(wrong), own.cuts)
        return [f"{len(wrong)} keys{where} look wrong: {listing(swaps, 12)}.{whole} Correcting them {effect}."]
    notices = []
    for key, change in zip(wrong, own.each_change, strict=True):
        effect = _effect(change, own.cuts) if form.scored[key.column] else "changes no score, since it is a trial item"
        notices.append(
            f"The key of {form.names[key.column]}{where} looks wrong: it is {form.keys[key.column]} (chosen by "
            f"{key.shares[0]:.0%}), but the stronger candidates chose {key.proposed} ({key.shares[1]:.0%} of all). "
            f"The key {key.proposed} {effect}. Check the item, correct the key and run again."
        )
    if sum(change.scores > 0 for change in own.each_change) > 1:
        notices.append(f"Correcting these keys{where} together {_effect(own.changes(wrong), own.cuts)}.")
    return notices


def _shared_notice(forms: Sequence[CheckedForm]) -> str:
    """For many forms with the same wrong keys, as when each region sends a file."""
    form, wrong = forms[0].check.form, forms[0].check.wrong
    swaps = [f"{form.names[key.column]} ({key.proposed}, not {form.keys[key.column]})" for key in wrong]
    scores = sum((own.each_change[0] if len(wrong) == 1 else own.changes(wrong)).scores for own in forms)
    return (
        f"The key of {listing(swaps, 12)} looks wrong on {len(forms)} forms "
        f"({listing(own.check.form.name for own in forms)}). Correcting it would change {counted(scores, 'score')}. "
        "Check the key, correct it and run again."
    )


def _effect(change: Changes, cuts: Sequence[float]) -> str:
    scores = f"would change {counted(change.scores, 'score')}"
    if not cuts:
        return scores
    marks = listing(f"{cut:g}" for cut in cuts)
    if len(cuts) > 1:
        ways = f"{change.rises:,} up, {change.falls:,} down"
        return f"{scores} and, at the cuts {marks}, {counted(change.rises + change.falls, 'grade')} ({ways})"
    ways = f"{change.rises:,} to pass, {change.falls:,} to fail"
    return f"{scores} and, at a cut of {marks}, {counted(change.rises + change.falls, 'result')} ({ways})"


def _negative_notices(checks: Sequence[KeyCheck], named: bool) -> list[str]:
    items = [
        check.form.names[column]
        + (f" on {check.form.name}" if named else "")
        + f" (item-rest correlation {correlation:.2f})"
        for check in checks
        for column, correlation in check.negative.items()
    ]
    notice = (
        f"The stronger candidates do worse on {listing(items)}. Look for a wrong key, reversed scoring or a flaw in "
        "the item."
    )
    return [notice] if items else []
