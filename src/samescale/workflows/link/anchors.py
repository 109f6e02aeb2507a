"""Which items link two tables, and which of them the user has ruled in or out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from samescale.data.matching import positions
from samescale.data.pair import NEW_SUFFIX
from samescale.errors import DesignError, InputError, counted, listing
from samescale.models.core.model import Model
from samescale.models.irt.model import IrtModel
from samescale.numerics.arrays import first_true
from samescale.options.keywords import names
from samescale.options.models import Screening
from samescale.workflows.sides import recording_new_names

Pairing = Mapping[str, str] | str | None
FEW_ANCHORS = 5


def match_anchors(
    base: Model, new: Model, pairing: Pairing, labels: tuple[str, str], *, partly: bool
) -> tuple[Model, list[str]]:
    """The new items with the anchors under their base names, and those names. In a chain each link has `partly`."""
    old, fresh = base.estimates, new.estimates
    if not isinstance(pairing, Mapping):
        found = zip(fresh.names, positions(fresh.names, old.names).tolist(), strict=True)
        pairing = {name: old.names[at] for name, at in found if at >= 0 and pairing != "none"}
    elif partly:
        pairing = {own: name for own, name in pairing.items() if own in fresh.names and name in old.names}
    if not pairing:
        raise DesignError(
            f"{labels[0]} and {labels[1]} have no common items: one has {listing(old.names, 4)}, the other "
            f"{listing(fresh.names, 4)}. Name the anchors alike, or pair them with --anchors FILE."
        )
    anchors = list(pairing.values())
    if len(set(anchors)) < len(anchors):
        raise InputError(f"--anchors pairs {max(anchors, key=anchors.count)} with two new items. Remove one.")
    in_base, in_new = old.locate(anchors, "--anchors"), fresh.locate(list(pairing), "--anchors")
    anchors = [old.names[at] for at in in_base.tolist()]
    pairing = {fresh.names[at]: name for at, name in zip(in_new.tolist(), anchors, strict=True)}
    alike = (old.low[in_base] == fresh.low[in_new]) & (old.high[in_base] == fresh.high[in_new])
    if not alike.all():
        raise InputError(
            f"{listing(np.array(anchors)[~alike])}: the range of scores differs between {labels[0]} and {labels[1]}. "
            "Leave them out of --anchors."
        )
    if isinstance(base, IrtModel) and isinstance(new, IrtModel):
        odd = first_true(base.graded[in_base] != new.graded[in_new])
        if odd is not None:
            raise InputError(
                f"{anchors[odd]} is graded in one table and partial credit in the other, so its difficulties do not "
                "correspond. Calibrate both with one model, or leave it out of --anchors."
            )
    displaced = {name: name + NEW_SUFFIX for name in anchors if name not in pairing}
    estimates = fresh.rename(displaced | dict(pairing))
    renamed = new if estimates is fresh else replace(new, estimates=estimates)
    return recording_new_names(renamed, {name: own for own, name in pairing.items() if own != name}), anchors


def anchor_choices(anchors: Sequence[str], settings: Screening) -> tuple[Sequence[str], tuple[str, ...]]:
    """The anchors to keep and those to drop."""

    def spelt(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name if at < 0 else anchors[at] for name, at in zip(given, positions(given, anchors), strict=True))

    drop = spelt(names(settings.drop))
    keep = [name for name in anchors if name not in drop] if settings.keep == "all" else spelt(names(settings.keep))
    if unknown := [name for name in (*keep, *drop) if name not in anchors]:
        raise InputError(f"--keep and --drop take anchors, and {listing(unknown)} is not one of {listing(anchors)}.")
    if both := set(keep) & set(drop):
        raise InputError(f"{listing(sorted(both))} stands in both --keep and --drop. Take it out of one.")
    return keep, drop


def only_dropped(anchors: Sequence[str], settings: Screening, method: str) -> tuple[str, ...]:
    """The anchors to drop, for a method that does not screen them."""
    if settings.keep not in (None, "all"):
        raise InputError(
            f"--keep does not apply to {method}, which uses every anchor that is not dropped. Leave it out."
        )
    if settings.drop and not anchors:
        raise InputError("--drop takes anchors, and these forms have none. Leave it out.")
    return anchor_choices(anchors, settings)[1]


def few_anchors(anchors: Sequence[str]) -> list[str]:
    notice = (
        f"The link rests on only {counted(len(anchors), 'anchor')} ({listing(anchors)}). The standard errors show "
        "the sampling error, but not the harm that one changed item would do."
    )
    return [notice] if len(anchors) < FEW_ANCHORS else []
