"""One link between two tables of the same family, and its summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from samescale.data.matching import positions
from samescale.equating.linking import METHODS, Linked, Linker, default_method, screened_link
from samescale.errors import check_choice, counted
from samescale.models.core.curve_link import Constants
from samescale.models.core.linking import Link, relocate
from samescale.models.core.model import Model
from samescale.models.delta.model import DeltaModel
from samescale.options.keywords import changed, names, refuse
from samescale.options.linking import Linking
from samescale.options.models import Screening
from samescale.report import linking as linking_report
from samescale.workflows.link.anchors import few_anchors
from samescale.workflows.link.delta import link_deltas, screened_deltas, with_base_form
from samescale.workflows.on_demand import OnDemand
from samescale.workflows.outcome import Outcome
from samescale.workflows.wording import distinct, link_sentence


@dataclass(frozen=True)
class Request:
    method: str | None
    linking: Linking
    screening: Screening

    def choices(self, anchors: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """Which of these anchors to keep and which to drop. A named method keeps all that are not dropped."""
        keep, drop = (
            [anchors[at] for at in positions(names(given), anchors) if at >= 0]
            for given in (self.screening.keep, self.screening.drop)
        )
        everything = self.method is not None or self.screening.keep == "all"
        return [name for name in anchors if name not in drop] if everything else keep, drop

    def linker(self, base: Model, new: Model, base_span: Constants = (1.0, 0.0)) -> Linker:
        check_choice("--method", method := self.method or default_method(base, new), METHODS)
        if method.startswith("mean"):
            self.refuse_curve_options(method)
        return Linker(base, new, method, self.linking, base_span)

    def refuse_curve_options(self, method: str) -> None:
        refuse(changed(self.linking), f"does not apply to {method}. Leave it out, or choose another --method.")


@dataclass(frozen=True, eq=False)
class Step:
    moved: Model
    """The new items on the base scale."""
    constants: Constants
    outcome: Outcome
    link: Link | None
    """None for a line through deltas."""
    for_scoring: Callable[[], Model] | None = None
    """If the moved items alone would not give scores on the base scale."""


def link_step(base: Model, new: Model, anchors: list[str], request: Request, base_span: Constants) -> Step:
    keep, drop = request.choices(anchors)
    if isinstance(base, DeltaModel) and isinstance(new, DeltaModel):
        request.refuse_curve_options("delta scoring")
        used, notices = screened_deltas(base, new, anchors, keep, drop)
        moved, outcome, link = link_deltas(base, new, anchors, used, request.method)
        for_scoring = None if link is None else partial(with_base_form, base, new, link, set(anchors) - set(used))
        return Step(moved, base_span, replace(outcome, notices=distinct(notices, outcome.notices)), link, for_scoring)
    linked = screened_link(request.linker(base, new, base_span), anchors, keep=keep, drop=drop)
    relocated = relocate(base, new, linked.link)
    return Step(relocated, (linked.link.slope, linked.link.intercept), _outcome(linked, relocated), linked.link)


def _outcome(linked: Linked, moved: Model) -> Outcome:
    linker, link, (slope_se, intercept_se) = linked.linker, linked.link, linked.errors.tolist()
    method = f"{linker.method}, a shift alone" if linker.shift_only else linker.method
    equation = f"base ability = {link.intercept:z.3f} + {link.slope:.3f} x new ability"
    errors = f"{slope_se:.3f} for the slope, {intercept_se:.3f} for the intercept"
    return Outcome(
        answer=[link_sentence(len(moved.estimates.names), counted(len(linked.used), "common item"))],
        facts=[
            ("Link", equation),
            ("Method", method),
            ("Anchors", f"{len(linked.used)} of {len(linked.anchors)} used"),
            ("Errors", errors if np.isfinite(slope_se) else "not known: the parameters came without any"),
        ],
        notices=distinct(linked.notices, _cautions(linked)),
        figures={"method": linker.method, "slope": link.slope, "intercept": link.intercept}
        | {"slope_se": slope_se, "intercept_se": intercept_se},
        tables=OnDemand(items=lambda: moved.items, anchors=lambda: linked.table),
        sections=lambda: linking_report.sections(linked, moved),
    )


def _cautions(linked: Linked) -> list[str]:
    base, new = linked.linker.base.estimates, linked.linker.new.estimates
    notices = few_anchors(linked.used)
    before, after, used = linked.difficulties
    before, after = before[used], after[used]
    if len(before) > 3 and min(np.ptp(before), np.ptp(after)) > 0 and (r := np.corrcoef(before, after)[0, 1]) < 0.7:
        notices.append(
            f"The anchors' difficulties correlate only {r:.2f} between the tables. If items merely share names, name "
            "the true anchors with --anchors."
        )
    if (base.covariance is None) != (new.covariance is None):
        lacking = "base" if base.covariance is None else "new"
        notices.append(f"The {lacking} items came without standard errors, so the errors here take them as exact.")
    if base.only_variances or new.only_variances:
        notices.append(
            "A table gives standard errors but no covariances, so the errors here are approximate. Link the "
            "calibrations' model.json files for exact ones."
        )
    return notices
