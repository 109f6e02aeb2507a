"""Stored parameters in which one name stands for different items on different forms."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from samescale.bank.values import REFERENCE_SUFFIX
from samescale.data.matching import respelt
from samescale.data.pair import with_new_names
from samescale.data.responses import Responses
from samescale.errors import InputError, check_choice, listing
from samescale.models.core.model import Model
from samescale.options.reading import Reading
from samescale.workflows.inputs import is_path, load_table, new_names


def recording_new_names(model: Model, on_new: Mapping[str, str]) -> Model:
    """So that items.csv and model.json say which anchors have another name on the later forms."""
    if not on_new and "new_item" not in model.estimates.details.columns:
        return model
    details = with_new_names(model.estimates.details.drop("new_item", strict=False), on_new)
    return replace(model, estimates=replace(model.estimates, details=details))


def recorded_new_names(model: Model, source: Any, reading: Reading) -> dict[str, str]:
    """`source` is what the model was loaded from."""
    if hasattr(source, "columns") or (is_path(source) and Path(source).suffix.lower() != ".json"):
        return new_names(load_table(source, reading, "the item table"))
    return new_names_in(model)


def new_names_in(model: Model) -> dict[str, str]:
    details = model.estimates.details
    return dict(details.select("item", "new_item").drop_nulls().iter_rows()) if "new_item" in details.columns else {}


def on_side(responses: Responses, model: Model, side: str | None, on_new: Mapping[str, str]) -> Responses:
    """With the names that the model has for the items of the form `side`."""
    responses = respelt(responses, (*model.estimates.names, *on_new.values()))
    copies, anchors = _copies(responses, model), {own: item for item, own in on_new.items()}
    doubled = {name for own in copies.values() for name in own}
    unclear = [name for name in responses.items if name in doubled or name in anchors]
    sides = copies if len(copies) > 1 else {"new": next(iter(copies.values()), {}), **copies}
    if unclear and side is None:
        raise InputError(
            f"The parameters hold {listing(unclear)} twice, for different forms. Say which form {responses.name} is, "
            f"with --side base or {' or '.join(f'--side {name}' for name in sides)}, and give one form at a time."
        )
    check_choice("--side", side or "base", ("base", *sides))
    return responses if side in (None, "base") else responses.rename(anchors | sides[str(side)])


def _copies(responses: Responses, model: Model) -> dict[str, dict[str, str]]:
    """By form, the model's `Q1 (form)` for each `Q1` in the responses."""
    items, copies = set(responses.items), dict[str, dict[str, str]]()
    for name in model.estimates.names:
        # A delta bank's retired copy of a refreshed item belongs to no form.
        if name in items or (model.name == "delta" and name.endswith(REFERENCE_SUFFIX)):
            continue
        for bracket in re.finditer(r" \((?=(.+)\)$)", name):
            if (item := name[: bracket.start()]) in items:
                copies.setdefault(bracket[1], {})[item] = name
    return copies
