"""Item analysis, the key check and, on request, differential item functioning."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from samescale.data.analysis.dif import FEWEST, dif_table
from samescale.data.cells import WORDS_FOR_MISSING, fold, shown
from samescale.data.matching import positions
from samescale.data.reading.table_parts import encode_names
from samescale.data.responses import Responses
from samescale.data.table import as_text
from samescale.errors import DesignError, InputError, counted, listing
from samescale.numerics.arrays import Ints
from samescale.numerics.reliability import weighted_mean
from samescale.options.analysis import Dif
from samescale.options.keywords import changed, check_names, refuse, take
from samescale.options.reading import Reading
from samescale.report.analysis import dif_section
from samescale.report.content import Section, Summary
from samescale.workflows.checks import Checks, check_items
from samescale.workflows.inputs import load_responses
from samescale.workflows.record import Job
from samescale.workflows.result import Result, as_job
from samescale.workflows.wording import describe, distinct, parse_cuts

MOST_GROUPS, MOST_SENTENCES = 30, 4
FEW, FEW_FOR_DIF = 100, 100
"""Persons on a form, and in a group, below which the figures come with a caution."""


@as_job
def analyze(file: Any, *, cut: Any = None, **options: Any) -> Result:
    """Item statistics, options by ability group, reliability and the key check, for what `read_responses` takes.

    With `cut`, a wrong key's notice says how many results it changes. `dif` names a column of groups between which
    to compare the items. The other options are those of the command line.
    """
    job = Job("analyze", {"file": file}, {"cut": cut, **options})
    check_names(options, Reading, Dif)
    dif = take(Dif, options)
    responses = _load(file, take(Reading, options), dif)
    checks = check_items(responses, cuts=[parse_cuts(cut)], sample=False)
    tables = {"items": checks.items, "options": checks.options, "reliability_by_form": checks.forms}
    answer, notices = _sentences(checks), distinct(checks.notices, responses.notices, _cautions(checks))
    figures = {name: _over_forms(checks.forms, name) for name in ("reliability", "alpha", "sem")} | checks.figures
    extra: list[Section] = []
    if dif.dif is not None:
        group, names = _groups(responses, dif)
        table = dif_table([own.check.form for own in checks.checked], group, names, purify=not dif.no_purify)
        if not table["class"].count():
            raise DesignError(
                f"--dif {dif.dif}: no item was taken by {FEWEST} persons of each of two groups with the same form and "
                "like totals, so nothing can be compared. Merge small groups, or leave --dif out."
            )
        tables |= {"items": _with_classes(checks.items, table), "dif": table}
        answer.append(_dif_sentence(table, dif.dif))
        notices += _dif_notices(table, group[responses.present], names, dif.dif)
        figures["dif"] = {name: _in_class(table, name) for name in "BC"}
        extra = [dif_section(table, dif.dif)]
    overview = Summary(f"Item analysis of {responses.name}", answer, [("Read", describe(responses))], notices)
    return Result(job, overview, figures, tables, lambda: [*checks.sections(), *extra])


def _load(file: Any, reading: Reading, dif: Dif) -> Responses:
    if dif.dif is None:
        refuse(changed(dif), "belongs to the comparison of groups. Name their column with --dif.")
    elif not isinstance(dif.dif, str):
        raise InputError("dif takes the name of a column. Add the groups to the table of responses as a column.")
    elif not isinstance(file, Responses) and fold(dif.dif) not in ("form", "group"):
        reading = replace(reading, keep_column=dif.dif)
    responses = load_responses(file, reading)
    if not responses.present.any():
        raise InputError(f"{responses.name} holds no answers. Check that it is the right file.")
    return responses


def _over_forms(forms: pl.DataFrame, figure: str) -> float:
    return weighted_mean(forms[figure].cast(pl.Float64).fill_null(np.nan).to_list(), forms["n"].to_list())


def _sentences(checks: Checks) -> list[str]:
    forms, sentences = checks.forms, []
    for row in forms.head(MOST_SENTENCES).iter_rows(named=True):
        text = (f"{row['form']}: " if forms.height > 1 else "") + f"The mean score is {row['mean']:.1f}"
        text += "" if row["sd"] is None else f" (SD {row['sd']:.1f})"
        if row["reliability"] is not None:
            text += f". The reliability is {row['reliability']:.2f}, and the standard error of measurement "
            text += f"{row['sem']:.1f} points"
        sentences.append(f"{text}.")
    sentences += [f"reliability_by_form.csv has all {forms.height} forms."] if forms.height > MOST_SENTENCES else []
    flagged = checks.items.drop_nulls("flag").group_by("flag", maintain_order=True).agg(pl.col("item").unique().sort())
    kinds = [f"{listing(items, 5)} ({kind})" for kind, items in flagged.sort("flag", descending=True).iter_rows()]
    return [*sentences, f"To review: {'; '.join(kinds)}." if kinds else "No item stands out."]


def _cautions(checks: Checks) -> list[str]:
    small = checks.forms.filter(pl.col("n") < FEW)
    persons = f"{listing(small['form'])}: with under {FEW} persons, item statistics are rough"
    constant = checks.items.filter(flag="constant")["item"].unique(maintain_order=True)
    return [
        *([f"{persons}, and a faulty item can go unnoticed."] if small.height else []),
        *([f"Everyone has the same score on {listing(constant)}."] if len(constant) else []),
    ]


def _labels(responses: Responses, column: str) -> pl.Series:
    for kept in () if responses.kept is None else responses.kept:
        if fold(kept.name) == fold(column):
            return kept
    if fold(column) == "group":
        return pl.Series(responses.groups).gather(responses.booklets.group[responses.booklet])
    if fold(column) == "form":
        raise DesignError(
            "--dif compares persons who took the same form. To compare an item between forms, use equate, whose "
            "anchors.csv has the drift."
        )
    raise InputError(f"These responses were read without {shown(column)}. Give keep_column={column!r} when reading.")


def _groups(responses: Responses, dif: Dif) -> tuple[Ints, list[str]]:
    """Each person's group, or -1; and the groups' names, the reference first."""
    spelt, label = encode_names(as_text(_labels(responses, str(dif.dif))).fill_null(""))
    sizes = np.bincount(label[responses.present], minlength=len(spelt))
    real = [k for k, name in enumerate(spelt) if sizes[k] and name.upper() not in WORDS_FOR_MISSING - {"NONE"}]
    names = [spelt[k] for k in sorted(real, key=lambda k: (-sizes[k], spelt[k]))]
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(
            f"--dif {dif.dif}: {responses.name} has {counted(len(names), 'value')} in that column"
            f"{f' ({listing(names)})' if names else ''}. Name a column with 2 to {MOST_GROUPS} groups."
        )
    if dif.reference_group is not None:
        if (at := int(positions([str(dif.reference_group)], names)[0])) < 0:
            raise InputError(
                f"--reference-group is {shown(dif.reference_group)}, but {dif.dif} has only {listing(names)}."
            )
        names.insert(0, names.pop(at))
    return positions(spelt, names)[label], names


def _with_classes(items: pl.DataFrame, dif: pl.DataFrame) -> pl.DataFrame:
    """With each item's gravest comparison."""
    worst = dif.sort("class", pl.col("delta").abs(), descending=True, nulls_last=True).unique("item", keep="first")
    columns = worst.select("item", dif_class="class", dif_delta="delta")
    return items.join(columns, on="item", how="left", maintain_order="left")


def _in_class(dif: pl.DataFrame, name: str) -> list[str]:
    worst = dif.group_by("item", maintain_order=True).agg(pl.col("class").max())
    return worst.filter(pl.col("class") == name)["item"].to_list()


def _dif_sentence(dif: pl.DataFrame, column: str) -> str:
    sizes = {"large (class C)": _in_class(dif, "C"), "moderate (class B)": _in_class(dif, "B")}
    if not (found := [f"{size} on {listing(items)}" for size, items in sizes.items() if items]):
        return f"By {column}, no item clearly favours a group, among persons with the same total."
    return f"By {column}, among persons with the same total, the difference is {', and '.join(found)}."


def _dif_notices(dif: pl.DataFrame, group: Ints, names: list[str], column: str) -> list[str]:
    large = [
        f"{item} favours {favours} over {focal if favours == reference else reference}"
        for item, reference, focal, favours in dif.filter(pl.col("class") == "C")
        .select("item", "reference", "focal", "favours")
        .iter_rows()
    ]
    unknown, *sizes = np.bincount(group + 1, minlength=len(names) + 1)
    small = [f"{name} ({size})" for name, size in zip(names, sizes, strict=True) if size < FEW_FOR_DIF]
    return [
        *([f"Large DIF (class C): {listing(large)}. Have the content reviewed."] if large else []),
        *([f"Few persons in {listing(small)}: a real difference can easily come out as class A."] if small else []),
        *(
            [f"{counted(unknown, 'person')} without a value of {column} did not enter the comparison."]
            if unknown
            else []
        ),
    ]
