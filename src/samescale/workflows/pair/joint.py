"""Screen the anchors, then fit one model to both forms: the start of `equate` and `passmark` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from samescale.data.pair import Pair
from samescale.data.responses import Responses
from samescale.equating.drift import displacements
from samescale.equating.time_limit import cut_short
from samescale.errors import DesignError, listing
from samescale.models.core.model import Model
from samescale.numerics.arrays import Ints
from samescale.options.keywords import take
from samescale.options.models import Screening
from samescale.workflows.families import screen_anchors
from samescale.workflows.link.anchors import anchor_choices, few_anchors
from samescale.workflows.pair.choice import Choice, asked_for, best_fitting
from samescale.workflows.wording import distinct, few_persons

FEW_PERSONS = 100
UNRELATED = 1 / 3
"""If more than this share of two new forms' common items differ, they may have only their names in common."""


@dataclass(frozen=True, eq=False)
class Screened:
    pair: Pair
    """With the anchors that were set aside split into an item for each form."""
    table: pl.DataFrame
    """`item`, `z`, `used`, `drifted` and the test's own measure of drift, for every anchor."""
    notices: list[str]


@dataclass(frozen=True, eq=False)
class Joint:
    """The model's first group took the base form; each new form's group follows."""

    screened: Screened
    together: Responses
    choice: Choice

    @property
    def model(self) -> Model:
        return self.choice.model

    @property
    def pair(self) -> Pair:
        return self.screened.pair

    @property
    def base_items(self) -> Ints:
        return self.model.estimates.locate(self.pair.base.form_items())

    def new_items(self, form: int = 0) -> Ints:
        return self.model.estimates.locate(self.pair.new.form_items(form))

    @property
    def notices(self) -> list[str]:
        return distinct(self.screened.notices, self.model.notices)

    def anchors(self) -> pl.DataFrame:
        """The table anchors.csv."""
        table, pair = self.screened.table, self.pair
        copies = [(item, copy) for item in table["item"] for copy in pair.copies(item)]
        items, on_new = zip(*copies, strict=True)
        base, new = displacements(self.model, self.together, items, on_new)
        moves = pl.DataFrame({"item": items, "base": base, "new": new, "drift": new - base})
        furthest = moves.sort(pl.col("drift").abs(), descending=True).unique("item", keep="first")
        table = pair.with_new_names(table).join(furthest, on="item", maintain_order="left")
        first = ["item", "base", "new", "drift", "z", "used"]
        return table.select(*first, pl.exclude(first)).fill_nan(None)


def fit_jointly(pair: Pair, model: str, options: dict[str, Any]) -> Joint:
    """`model` is a family's name, or "auto"."""
    screened = screen_pair(pair, model, options)
    together = screened.pair.together()
    choice = best_fitting(together, options) if model == "auto" else asked_for(model, together, options)
    estimates, anchors = choice.model.estimates, screened.pair.anchors
    rows = estimates.locate(anchors)
    if not np.isfinite(choice.model.difficulty(rows, estimates.values[rows])).any():
        raise DesignError(
            f"No anchor links the forms: the answers do not determine the difficulty of {listing(anchors)}. Add "
            "anchors of middling difficulty."
        )
    return Joint(screened, together, choice)


def screen_pair(pair: Pair, model: str, options: dict[str, Any]) -> Screened:
    pair.require_anchors()
    keep, drop = anchor_choices(pair.anchors, take(Screening, options))
    reasons = cut_short(pair) | dict.fromkeys(pair.miskeyed, "seems to have a wrong key")
    reasons = {name: reason for name, reason in reasons.items() if name not in keep}
    reasons |= dict.fromkeys(drop, "was dropped as asked")
    reached = replace(pair, base=pair.base.for_calibration(), new=pair.new.for_calibration())
    table = screen_anchors(model, reached, keep, list(reasons))
    aside = table.filter(~pl.col("used"))
    kept = pair.without(aside["item"].to_list())
    if not kept.anchors:
        raise DesignError(
            f"No anchor is left to link the forms: {listing(aside['item'])} were dropped, or were answered alike by "
            "everyone in a group. Add anchors of middling difficulty."
        )
    notices = [*_set_aside(pair, aside, reasons), *_still_used(table, keep), *small_design(kept)]
    if differing := _differing_among_new(kept, model):
        kept = kept.without(differing)
        notices.append(
            f"These items do not work alike on the new forms that share them, and so do not link those forms: "
            f"{listing(differing)}. They still count in the scores."
        )
    return Screened(kept, table, notices)


def _differing_among_new(pair: Pair, model: str) -> list[str]:
    """Items that only new forms share link those too. Each is compared with the first form that has it."""
    new, differing = pair.new, list[str]()
    items, first = np.array(new.items), new.on_form.argmax(axis=0)
    own, of_form = ~np.isin(items, pair.anchors), cache(lambda form: new.of_form(form).for_calibration())
    for later, on_later in enumerate(new.on_form):
        for earlier in np.unique(first[own & on_later & (first < later)]).tolist():
            shared = items[on_later & new.on_form[earlier]].tolist()
            two = Pair(of_form(earlier), of_form(later), tuple(shared))
            table = screen_anchors(model, two, pair.anchors, ())
            rows = zip(table["item"].to_list(), table["drifted"].to_list(), strict=True)
            tested = {item: found for item, found in rows if item not in pair.anchors}
            drifted = [item for item, found in tested.items() if found]
            differing += tested if len(drifted) > UNRELATED * len(tested) else drifted
    return distinct(differing)


def _set_aside(pair: Pair, aside: pl.DataFrame, reasons: Mapping[str, str]) -> list[str]:
    """`reasons` are those of the anchors that were ruled out before the screening."""
    notices = []
    for item, z, drifted in aside.select("item", "z", "drifted").iter_rows():
        if item in reasons:
            reason = reasons[item]
        elif drifted:
            reason = f"has become {'harder' if z > 0 else 'easier, as a leaked item would'} (z = {z:.1f})"
        else:
            reason = "has the same score for everyone in a group"
        notices.append(
            f"Anchor {pair.called(item)} {reason}, so it is left out of the link. It still counts in the scores."
        )
    return notices


def _still_used(table: pl.DataFrame, keep: Sequence[str]) -> list[str]:
    items = [item for item in table.filter("used", "drifted")["item"] if item not in keep]
    notice = (
        f"The anchors disagree ({listing(items)}), and too few are left to tell which of them have changed, so the "
        "link is in doubt. Check the anchors' keys, wording and pairing, and name the changed ones with --drop."
    )
    return [notice] if items else []


def small_design(pair: Pair) -> list[str]:
    notices = few_anchors(pair.anchors)
    if (fewest := min(pair.base.present.sum(), pair.new.present.sum())) < FEW_PERSONS:
        notices.append(few_persons(fewest))
    return notices
