"""The traditional methods on score tables."""

from dataclasses import replace
from typing import Any

from samescale.data.reading.score_layouts import is_single_group, read_single_group, read_totals, roster
from samescale.data.score_table import ScoreTable, Totals
from samescale.data.table import Table
from samescale.equating.observed.catalogue import check_values
from samescale.equating.observed.checks import group_difference
from samescale.errors import DesignError, InputError, counted
from samescale.options.keywords import changed, flag, refuse, take
from samescale.options.reading import Reading
from samescale.options.traditional import Traditional
from samescale.workflows.equate.totals import equate_by_totals, with_persons
from samescale.workflows.outcome import Equated

_FOR_TABLES = {"max_score", "min_score", "missing", "ignore", "sheet", "encoding", "separator", "decimal"}
_FOR_TABLES |= {"id_column", "form_column", "group_column", "keep_column"}


def equate_tables(
    base: Table, new: Table, anchors: Any, base_cuts: list[float], options: dict[str, Any], method: str
) -> Equated:
    """`base` and `new` are the same table if one group took both forms."""
    reading, settings = take(Reading, options), take(Traditional, options)
    for option in changed(reading):
        if option not in _FOR_TABLES:
            raise InputError(f"{flag(option)} is for item responses, and {new.name} is a score table. Leave it out.")
    check_values(settings)
    totals = _read(base, new, reading, settings)
    totals, notices = _choose_anchor(totals, anchors, settings)
    found = equate_by_totals(totals, base_cuts, options, method)
    if (persons := roster(new, reading)) is not None:
        found = with_persons(found, persons, persons["raw"].cast(float).to_numpy())
    if (
        method == "nominal-weights"
        and not settings.anchor_max_score
        and (persons is not None or not totals.new.range_known)
    ):
        notices.append(
            f"{method} depends on the anchor's length, for which the highest anchor score that anyone got, "
            f"{totals.new.counts.shape[1] - 1}, is taken. Give it with --anchor-max-score."
        )
    facts = [("Base", _describe(totals.base)), ("New", _describe(totals.new)), *found.facts]
    return replace(found, facts=facts, notices=[*notices, *found.notices])


def _read(base: Table, new: Table, reading: Reading, settings: Traditional) -> Totals:
    paired = [table for table in (base, new) if is_single_group(table, reading)]
    if not paired:
        return read_totals(base, new, reading, settings)
    if not base.frame.equals(new.frame):
        raise DesignError(
            f"{paired[0].name} has the columns new and base, so it holds one group's scores on both forms. "
            "Give it alone."
        )
    return read_single_group(new, reading, settings)


def _choose_anchor(totals: Totals, anchors: Any, settings: Traditional) -> tuple[Totals, list[str]]:
    if anchors is not None and not (isinstance(anchors, str) and anchors == "none"):
        raise InputError("A score table has no items to name: its anchor is the column anchor. Leave --anchors out.")
    if totals.design != "anchor":
        of_anchor = changed(settings).keys() & {"external_anchor", "anchor_max_score"}
        refuse(of_anchor, f"needs a column anchor, which {totals.new.name} lacks. Leave it out.")
    if anchors is None or totals.design != "anchor":
        return totals, []
    notice = "The column anchor is not used, as asked."
    if difference := group_difference(totals):
        notice += f" It shows that {difference}, so taking the groups as equivalent biases this result."
    return totals.without_anchor(), [notice]


def _describe(table: ScoreTable) -> str:
    return f"{table.name}: {counted(table.persons, 'person')}, scores from {table.low} to {table.high}"
