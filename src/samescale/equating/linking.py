"""Linking two calibrations of any family on the theta scale, with the anchors screened."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from samescale.data.matching import positions
from samescale.equating.drift import robust_z
from samescale.equating.parameter_drift import Drift, among, curve_drift, purify
from samescale.errors import DesignError, SamescaleError, listing
from samescale.models.core.curve_link import GRID, Constants, CurveLoss
from samescale.models.core.linking import Link
from samescale.models.core.model import Model
from samescale.models.core.moment_link import Moments, place, slopes, standing
from samescale.numerics.arrays import Bools, Floats
from samescale.options.linking import Linking

METHODS = ("stocking-lord", "haebara", "mean-mean", "mean-sigma")
SHIFT_ONLY = ("rasch", "1pl")
REFITTED = 3
"""Up to this many anchors, the link without each one is solved afresh; beyond, only if it moves far."""


@dataclass(frozen=True, eq=False)
class Linker:
    """One method for linking two calibrations, on whichever anchors."""

    base: Model
    new: Model
    method: str
    options: Linking = field(default_factory=Linking)
    base_span: Constants = (1.0, 0.0)
    """The link that brought `base` to its present scale, if any. Curves are compared where its persons now stand."""

    @cached_property
    def shift_only(self) -> bool:
        """Then the slope just matches the two common slopes, and is 1 between tables in logits."""
        return self.base.name in SHIFT_ONLY and self.new.name in SHIFT_ONLY

    def link(self, anchors: Sequence[str]) -> Link:
        return self._criterion(anchors).link()

    def constants(self, anchors: Sequence[str]) -> Floats:
        """The slope and intercept of `link`, without the work on their errors."""
        return self._criterion(anchors).constants()

    def alternatives(self, anchors: Sequence[str], used: Sequence[str], link: Link) -> Floats:
        """(anchors, 2): the constants if each anchor alone were taken out of the link, or put into it."""
        constants = link.slope, link.intercept
        found = np.full((len(anchors), 2), np.nan)
        if len(used) > REFITTED:
            found[positions(used, anchors)] = self._criterion(used, constants).without_each(np.array(constants))
        for row in np.flatnonzero(np.isnan(found).any(axis=1) & self.linkable(anchors)).tolist():
            name = anchors[row]
            if others := [other for other in used if other != name] if name in used else [*used, name]:
                with suppress(SamescaleError):
                    found[row] = self._criterion(others, constants).constants()
        return found

    def linkable(self, anchors: Sequence[str]) -> Bools:
        """Whether each anchor has a difficulty in both calibrations."""
        return np.isfinite(_difficulties(self.base, anchors) + _difficulties(self.new, anchors))

    def _start(self, anchors: Sequence[str]) -> Constants:
        (base_unit, base_centre), (unit, centre) = (
            place(m, m.estimates.locate(anchors)) for m in (self.base, self.new)
        )
        return base_unit / unit, base_centre - centre * base_unit / unit

    def _criterion(self, anchors: Sequence[str], start: Constants | None = None) -> Moments | CurveLoss:
        by_spread = self.method == "mean-sigma" and not self.shift_only
        moments = Moments(self.base, self.new, anchors, "mean-sigma" if by_spread else "mean-mean")
        if self.method.startswith("mean"):
            return moments
        theta, weights = GRID
        return CurveLoss(
            self.base,
            self.new,
            anchors,
            "haebara" if self.method == "haebara" else "stocking-lord",
            symmetric=self.options.symmetric,
            grid=(theta, weights if self.options.weights == "normal" else np.full(len(theta), 1 / len(theta))),
            spans=self.spans,
            wrong_answers=self.options.haebara_categories == "all",
            held=moments.link() if self.shift_only else None,
            start=start or self._start(anchors),
        )

    @cached_property
    def spans(self) -> tuple[Constants, Constants]:
        """Where persons stand on each scale: around 0, unless the items show that it is a scale like 500 +/- 100."""
        return standing(self.base, self.base_span), standing(self.new, (1.0, 0.0))


@dataclass(frozen=True, eq=False)
class Linked:
    linker: Linker
    link: Link
    anchors: list[str]
    used: list[str]
    notices: list[str]
    drift: Drift

    @property
    def errors(self) -> Floats:
        """Of slope and intercept; NaN if neither calibration came with errors."""
        base, new = self.linker.base.estimates, self.linker.new.estimates
        if base.covariance is None and new.covariance is None:
            return np.full(2, np.nan)
        return np.sqrt(np.abs(self.link.covariance(base, new).diagonal()))

    @cached_property
    def difficulties(self) -> tuple[Floats, Floats, Bools]:
        """Each anchor's on the base scale, by the base table and by the new; and whether it is used."""
        before, after = (_difficulties(model, self.anchors) for model in (self.linker.base, self.linker.new))
        return before, self.link.slope * after + self.link.intercept, among(self.anchors, self.used)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The table anchors.csv."""
        linker, link, anchors = self.linker, self.link, self.anchors
        before, after, used = self.difficulties
        columns = {"item": anchors, "base": before, "new": after, "drift": after - before, "z": self.drift.z}
        columns |= {"used": used, "displacement": self.drift.displacement, "robust_z": robust_z(after - before)}
        if not linker.shift_only:
            ratio = _slopes(linker.new, anchors) / _slopes(linker.base, anchors)
            columns["slope_robust_z"] = robust_z(np.log(np.where(ratio > 0, ratio, np.nan)))
        other, own = linker.alternatives(anchors, self.used, link), np.array([link.slope, link.intercept])
        for name, actual in (("with", used), ("without", ~used)):
            columns[f"slope_{name}"], columns[f"intercept_{name}"] = np.where(actual[:, None], own, other).T
        return pl.DataFrame(columns, nan_to_null=True)


def default_method(base: Model, new: Model) -> str:
    return "mean-mean" if base.name in SHIFT_ONLY and new.name in SHIFT_ONLY else "stocking-lord"


def screened_link(
    linker: Linker, anchors: Sequence[str], *, keep: Collection[str] = (), drop: Collection[str] = ()
) -> Linked:
    """Link on the anchors that have not drifted. Those in `keep` are used regardless, and those in `drop` never."""
    usable, reasons = usable_anchors(linker, anchors, keep, drop)

    def measure(used: Sequence[str]) -> tuple[Link, Drift]:
        link = linker.link(used)
        return link, curve_drift(linker.base, linker.new, link, anchors, linker.spans[0][0])

    used, link, drift = purify(anchors, usable, keep, measure)
    return Linked(linker, link, list(anchors), used, drift.notices(anchors, used, reasons), drift)


def usable_anchors(
    linker: Linker, anchors: Sequence[str], keep: Collection[str], drop: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """Those that can link at all, and for each of the others why not."""
    reasons = _unusable(linker, anchors, keep) | dict.fromkeys(drop, "was dropped as asked")
    if not (usable := [name for name in anchors if name not in reasons]):
        raise DesignError(
            f"No anchor is left to link the tables: {listing(f'{name} {why}' for name, why in reasons.items())}. "
            "Add anchors of middling difficulty."
        )
    return usable, reasons


def _unusable(linker: Linker, anchors: Sequence[str], keep: Collection[str]) -> dict[str, str]:
    reversed_slope = _slopes(linker.base, anchors) * _slopes(linker.new, anchors) < 0
    reasons = dict.fromkeys(
        compress(anchors, reversed_slope.tolist()), "has a negative slope in one table (check its key)"
    )
    for details in (linker.base.estimates.details, linker.new.estimates.details):
        if "status" in details.columns:
            statuses = zip(details["item"].to_list(), details["status"].to_list(), strict=True)
            vague = [name for name, status in statuses if status in ("constant", "at bound") and name in anchors]
            reasons |= dict.fromkeys(vague, "has parameters that its data did not determine")
    blank = compress(anchors, (~linker.linkable(anchors)).tolist())
    reasons = {name: why for name, why in reasons.items() if name not in keep}
    return reasons | dict.fromkeys(blank, "has no difficulty in one table")


def _difficulties(model: Model, names: Sequence[str]) -> Floats:
    items = model.estimates.locate(names)
    return model.difficulty(items, model.estimates.values[items])


def _slopes(model: Model, names: Sequence[str]) -> Floats:
    return slopes(model, model.estimates.locate(names))[0]
