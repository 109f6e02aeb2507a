"""The traditional methods on item responses, from which the totals and the anchor follow."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from samescale.data.analysis.forms import forms_of
from samescale.data.analysis.items import FormStatistics
from samescale.data.batches import by_runs
from samescale.data.categories import Categories, as_categories
from samescale.data.matching import positions
from samescale.data.packed import row_totals
from samescale.data.pair import Pair
from samescale.data.responses import Responses
from samescale.data.score_table import Anchor, ScoreTable, Totals, tally
from samescale.equating.classification_totals import Reliability
from samescale.equating.screening import LARGE, SIGNIFICANT
from samescale.errors import DesignError, counted, listing
from samescale.numerics.arrays import Floats, Ints
from samescale.options.keywords import take
from samescale.options.models import Screening
from samescale.report.equating import anchor_section
from samescale.workflows.equate.totals import equate_by_totals, with_persons
from samescale.workflows.link.anchors import few_anchors, only_dropped
from samescale.workflows.outcome import Equated
from samescale.workflows.pair.joint import screen_pair, small_design
from samescale.workflows.wording import distinct

_ANCHOR_COLUMNS = {"item": pl.String} | dict.fromkeys(("base", "new", "drift", "z"), pl.Float64) | {"used": pl.Boolean}


def totals_of(pair: Pair) -> Totals:
    """The score tables of two forms. Anchors that are trial items make an external anchor."""
    together = as_categories(pair.together())
    return Totals(_score_table(together, 0, pair.base, pair.anchors), _score_table(together, 1, pair.new, pair.anchors))


def equate_by_item_totals(pair: Pair, base_cuts: list[float], options: dict[str, Any], method: str) -> Equated:
    only_dropped(pair.anchors, take(Screening, options), method)
    drift, notices = None, []
    if pair.anchors:
        screened = screen_pair(pair, method, options | {"keep": "all"})
        pair, drift = screened.pair, screened.table
        notices = [notice for notice in screened.notices if notice not in small_design(pair)]
        notices += [*few_anchors(pair.anchors), *_drift_notices(pair, drift, method)]
    found = equate_by_totals(totals_of(pair), base_cuts, options, method)
    base, new = (FormStatistics(next(forms_of(form))) for form in (pair.base, pair.new))
    base_items, new_items = _item_table(base, "base", pair.anchors), _item_table(new, "new", pair.anchors)
    reliability = new.reliability
    items = pl.concat([base_items, new_items])
    anchors = pl.DataFrame(schema=_ANCHOR_COLUMNS) if drift is None else _anchor_table(drift, base_items)
    error = float(np.nanstd(pair.new.raw) * np.sqrt(np.clip(1 - reliability, 0, 1)))
    found = with_persons(found, by_runs(_roster, pair.new), pair.new.raw, error)
    return replace(
        found,
        precision=Reliability(reliability, "Guttman's lambda-2"),
        reliabilities=(base.reliability, reliability),
        facts=[
            *found.facts,
            *([("Anchors", f"{len(pair.anchors)} of {anchors.height} used")] if anchors.height else []),
        ],
        notices=distinct(notices, _constant_items(items), found.notices),
        tables={**found.tables, "items": items, "anchors": anchors},
        sections=lambda: [
            *found.sections(),
            *([anchor_section(anchors, "difficulty")] if anchors["new"].count() else []),
        ],
    )


def _score_table(together: Categories, group: int, form: Responses, anchors: tuple[str, ...]) -> ScoreTable:
    scored, common = (positions(chosen, together.responses.items) for chosen in (form.form_items(), anchors))
    shape = int(together.tops[scored].sum()) + 1, int(together.tops[common].sum()) + 1
    if ((form.booklets.lengths > 0) & (form.counts_in_score.sum(axis=1) < len(scored))).any():
        raise DesignError(
            f"{form.name}: some persons were not given all the scored items, so their totals cannot be compared. "
            "Score the blanks 0 with --blank omitted, or equate through a model, such as --method rasch."
        )
    counts = together.responses.added(partial(_counts, group, scored, common, shape))
    if not counts.any():
        raise DesignError(f"{form.name}: nobody was given all the anchors. Name those that all took with --anchors.")
    left_out = form.present.sum() - counts.sum()
    notice = f"{form.name}: {counted(left_out, 'person')} with a blank on a trial anchor did not enter the equating."
    inside = np.isin(common, scored)
    kind: Anchor = "external" if not inside.any() else "internal" if inside.all() else "partly internal"
    low = round(together.low[scored].sum())
    return ScoreTable(form.name, counts, low, kind if anchors else "none", notices=(notice,) if left_out else ())


def _roster(run: Responses, number: int) -> pl.DataFrame:
    return run.roster()


def _counts(group: int, scored: Ints, common: Ints, shape: tuple[int, int], responses: Responses) -> Floats:
    """The group's persons by their total on the `scored` and on the `common` items, if they were given all those."""
    counts = np.zeros(shape)
    for block in responses.blocks():
        in_total, in_anchor = np.isin(block.items, scored), np.isin(block.items, common)
        if responses.booklets.group[block.booklet] == group and in_anchor.sum() == len(common):
            counts += tally(row_totals(block.scores, in_total), row_totals(block.scores, in_anchor), shape)
    return counts


def _item_table(statistics: FormStatistics, role: str, anchors: tuple[str, ...]) -> pl.DataFrame:
    """One form's rows of items.csv."""
    return statistics.items.with_columns(form=pl.lit(role), anchor=np.isin(statistics.form.columns, anchors))


def _anchor_table(drift: pl.DataFrame, base_items: pl.DataFrame) -> pl.DataFrame:
    """Difficulty is the log odds of losing a point in the base group; the drift is at equal anchor scores."""
    rows = base_items[positions(drift["item"].to_list(), base_items["item"].to_list())]
    persons = rows["n"].to_numpy()
    base = -logit((rows["proportion"].to_numpy() * persons + 0.5) / (persons + 1))
    table = drift.with_columns(base=base, drift="log_odds").with_columns(new=pl.col("base") + pl.col("drift"))
    return table.select(list(_ANCHOR_COLUMNS)).fill_nan(None)


def _drift_notices(pair: Pair, drift: pl.DataFrame, method: str) -> list[str]:
    drifted = drift.filter("used", pl.col("z").abs() > SIGNIFICANT, pl.col("log_odds").abs() > LARGE)
    return [
        f"Anchor {pair.called(item)} has become {'harder' if z > 0 else 'easier, as a leaked item would'} "
        f"(z = {z:.1f}). {method} uses it all the same, which biases the result: leave it out with --drop {item}."
        for item, z in drifted.select("item", "z").iter_rows()
    ]


def _constant_items(items: pl.DataFrame) -> list[str]:
    constant = items.filter(pl.col("proportion").is_in([0.0, 1.0]))["item"].unique(maintain_order=True)
    notice = f"Everyone in a group has the same score on {listing(constant)}. Such items still count in the totals."
    return [notice] if len(constant) else []
