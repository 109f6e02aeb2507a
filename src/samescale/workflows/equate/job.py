"""The main job: put a new form's scores on the base form's scale."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from samescale.data.batches import Tabular
from samescale.data.pair import Pair
from samescale.data.reading.columns import find_roles
from samescale.data.reading.score_layouts import is_score_table, is_single_group
from samescale.data.responses import Responses
from samescale.data.table import Stream, Table, as_table
from samescale.equating.observed import catalogue
from samescale.errors import DesignError, InputError, check_choice, listing
from samescale.files.tables import open_table
from samescale.options.keywords import changed, check_names, refuse, take
from samescale.options.models import Abilities, Curves, Screening
from samescale.options.reading import Reading
from samescale.options.reporting import Grading, Measuring, Scaling
from samescale.options.traditional import Traditional
from samescale.report.content import Summary
from samescale.workflows.equate.by_delta import equate_by_delta, equate_by_regression
from samescale.workflows.equate.by_model import equate_by_model
from samescale.workflows.equate.totals_items import equate_by_item_totals
from samescale.workflows.equate.totals_tables import equate_tables
from samescale.workflows.families import FAMILIES, OPTION_GROUPS, reading_for
from samescale.workflows.inputs import is_path, load_anchors, load_both
from samescale.workflows.marks.conclusion import conclude
from samescale.workflows.outcome import Equated
from samescale.workflows.pair.keys import (
    at_cuts,
    check_pair,
    key_caution,
    link_notices,
    with_key_notices,
)
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.score import with_kept
from samescale.workflows.wording import describe, parse_cuts

BY_MODEL: dict[str, Callable[[Pair, list[float], dict[str, Any]], Equated]] = {
    **{name: partial(equate_by_model, model=name) for name in ("auto", *FAMILIES)},
    "delta": equate_by_delta,
    "delta-regression": equate_by_regression,
}
_FOR_MODELS = (Curves, *(group for group in OPTION_GROUPS if group is not Reading))
_NOT_FOR: dict[str, tuple[type[Any], ...]] = {"delta": (Abilities,), "delta-regression": (Abilities, Curves)}


@as_job
def equate(
    base: Any,
    new: Any = None,
    *,
    method: str = "auto",
    cut: Any = None,
    anchors: Any = None,
    base_key: Any = None,
    **options: Any,
) -> Result:
    """Equate the `new` form to the `base` form, and carry over the base form's `cut`, or several.

    `base` and `new` are score tables, or anything that `read_responses` takes. A table with the columns new and
    base, from one group that took both forms, is given alone. `anchors` is "all", "none", a list of names, a
    mapping from base names to new names, or a table; by default, the items whose names are on both forms.
    `base_key` is the base form's key, if `key` is only the new form's. The other options are those of the command line.
    """
    given = {"base": base} if new is None else {"base": base, "new": new}
    job = Job("equate", given, {"method": method, "cut": cut, "anchors": anchors, "base_key": base_key, **options})
    check_names(options, Screening, Curves, Traditional, Scaling, Grading, Measuring, *OPTION_GROUPS)
    check_choice("--method", method, [*BY_MODEL, *catalogue.METHODS])
    reading, cuts = reading_for(method, options), parse_cuts(cut)
    sources = [_opened(source, reading, "data" if new is None else role) for role, source in given.items()]
    if tables := _score_tables(sources, reading):
        if method != "auto" and method in BY_MODEL:
            raise DesignError(
                f"{method} needs item responses, and {tables[0].name} is a score table. Give the responses, or use "
                "--method auto or a traditional method."
            )
        _refuse_options(options, "score tables", Screening, *_FOR_MODELS)
        found = equate_tables(tables[0], tables[-1], anchors, cuts, options, method)
        title = " to ".join(Path(table.name).stem for table in tables[::-1]) if new is not None else "new to base"
        kept = _kept_columns(tables[-1], reading) if found.persons else None
    else:
        on_base, on_new = _forms(sources, reading, base_key)
        pairing = load_anchors(anchors, reading, [on_base.name, on_new.name])
        found = _equate_responses(on_base, on_new, pairing, method, cuts, options)
        title, kept = f"{on_new.forms[0]} to {on_base.forms[0]}", on_new.kept
    outcome, scores = conclude(found, options)
    held: dict[str, Tabular] = {name: table for name, table in outcome.tables.items() if name == "conversion"}
    held |= ({} if scores is None else {"scores": with_kept(scores, kept)}) | dict(outcome.tables)
    answer = [*outcome.answer, *key_caution(outcome.figures)]
    overview = Summary(f"Equating {title}", answer, outcome.facts, outcome.notices)
    return Result(job, overview, outcome.figures, held, outcome.sections, equating=outcome.equating)


def _opened(source: Any, reading: Reading, role: str) -> Any:
    """A file or a frame with its header in view, so that nothing is read twice; anything else as it is."""
    if is_path(source):
        return open_table(Path(source), reading, responses=True)
    is_frame = isinstance(source, dict) or hasattr(source, "iloc") or hasattr(source, "lazy")
    return Stream(as_table(source, role)) if is_frame else source


def _score_tables(sources: list[Any], reading: Reading) -> list[Table]:
    """All the sources as score tables; empty if they are item responses."""
    tables = [s.whole() for s in sources if isinstance(s, Stream) and is_score_table(s.first, reading)]
    if len(sources) == 1 and not (tables and is_single_group(tables[0], reading)):
        raise InputError(
            "equate needs the base form and then the new form. One table is enough only if it has the columns new "
            "and base: one group's totals on both."
        )
    if 0 < len(tables) < len(sources):
        raise InputError(
            f"{tables[0].name} is a score table, and the other input is not. Give two score tables (score, and "
            "anchor and count if there are any), or two sets of item responses."
        )
    return tables


def _kept_columns(table: Table, reading: Reading) -> pl.DataFrame | None:
    columns = find_roles(table, reading).kept
    return pl.DataFrame([table.text(column) for column in columns]) if columns else None


def _forms(sources: list[Any], reading: Reading, base_key: Any) -> tuple[Responses, Responses]:
    base, new = load_both(sources[0], sources[1], reading, base_key)
    for responses in (base, new):
        if len(responses.forms) > 1:
            raise DesignError(
                f"{responses.name} holds several forms ({listing(responses.forms)}), and equate takes one from "
                "each side. Files of one form, such as regions', can be joined into one with a group column. If the "
                "forms differ, split them, or put them all on one scale with calibrate."
            )
    return base, new


def _equate_responses(
    base: Responses, new: Responses, anchors: Any, method: str, cuts: list[float], options: dict[str, Any]
) -> Equated:
    pair, checks = check_pair(base, new, anchors, options.get("keep"))
    if method in catalogue.METHODS or (method == "auto" and anchors == "none"):
        _refuse_options(options, f"{method} equating of totals", *_FOR_MODELS)
        refuse(
            changed(take(Traditional, options)).keys() & set(catalogue.TABLE_OPTIONS),
            "is for score tables. With item responses the items give the ranges, and anchors "
            "whose role in the key is trial are external.",
        )
        found = equate_by_item_totals(pair, cuts, options, method)
    else:
        _refuse_options(options, f"--method {method} on item responses", Traditional)
        _refuse_options(options, f"--method {method}", *_NOT_FOR.get(method, ()))
        found = BY_MODEL[method](pair, cuts, options)
    name = found.figures["method"]
    checks = at_cuts(checks, name, [cuts, [cut.new for cut in found.cuts]])
    return replace(
        found,
        facts=[("Base", describe(pair.base)), ("New", describe(pair.new)), *found.facts],
        notices=with_key_notices(
            checks,
            link_notices(pair, found.tables["anchors"]),
            found.notices,
            pair.new.notices,
            pair.base.notices,
        ),
        tables={**found.tables, "items": pair.with_new_names(found.tables["items"])},
        figures={**found.figures, **checks.figures},
        sections=lambda: [*checks.sections(), *found.sections()],
    )


def _refuse_options(options: dict[str, Any], subject: str, *groups: type[Any]) -> None:
    given = changed(*(take(group, options) for group in groups))
    refuse(given.keys() - {"seed"}, f"does not apply to {subject}. Leave it out, or choose another --method.")
