"""What the cuts decide: results, pass rates, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from samescale.data.batches import Tabular, through
from samescale.equating.classification import Agreement, Measurement
from samescale.equating.conversion import Conversion, Cut
from samescale.equating.passmark_chances import places_on
from samescale.equating.passmark_rules import plain
from samescale.equating.scale_scores import Scale, grades_of
from samescale.errors import InputError, counted
from samescale.numerics.arrays import Floats
from samescale.options.keywords import names

NEIGHBOURS = 3
"""On each side of a cut."""


def result_names(grades: Any, cuts: int) -> pl.Series:
    """The name of each result, under the name of its column: fail and pass, or grades from 0."""
    given = names(grades)
    if grades is not None and (not cuts or len(given) != cuts + 1 or len(set(given)) < len(given)):
        raise InputError(
            f"--grades has {counted(len(set(given)), 'name')}, with {counted(cuts, 'cut')}. Name the result below "
            "the lowest cut and then the one that each --cut gives, each differently."
        )
    if cuts == 1:
        return pl.Series("result", given or ("fail", "pass"))
    return pl.Series("grade", given or range(cuts + 1))


@dataclass(frozen=True, eq=False)
class Marks:
    """What each score on the new form is reported as."""

    conversion: Conversion
    cuts: Sequence[Cut]
    scale: Scale | None
    results: pl.Series
    measurement: Measurement | None

    @cached_property
    def scaled(self) -> Floats | None:
        return None if self.scale is None else self.scale.reported(self.conversion, self.cuts)

    @cached_property
    def columns(self) -> pl.DataFrame:
        """What conversion.csv gains."""
        scores, columns = self.conversion.scores, []
        if self.scale is not None and self.scaled is not None:
            reported = plain(self.scaled) if self.scale.step % 1 == 0 else self.scaled
            columns += [pl.Series("scale", reported), pl.Series("scale_exact", self.scale.unrounded(self.conversion))]
        if self.measurement is not None:
            columns.append(pl.Series("csem", self.measurement.error(scores)))
            columns += [] if self.scaled is None else [pl.Series("scale_csem", self.measurement.error(self.scaled))]
        if self.cuts:
            columns.append(self.results.gather(grades_of(scores, [cut.new for cut in self.cuts])))
        return pl.DataFrame(columns)

    def of_persons(self, table: Tabular, scores: Floats) -> Tabular:
        """The table scores.csv, with what each of its persons' `scores` is reported as."""
        wanted = [column for column in self.columns if column.name in ("scale", "scale_csem", self.results.name)]
        return through(partial(_looked_up, self.conversion.scores, wanted), table, scores) if wanted else table

    @property
    def notices(self) -> list[str]:
        scores, notices = self.conversion.scores, []
        if len({cut.new for cut in self.cuts}) < len(self.cuts):
            notices.append("Two cuts fall on the same score, so the grade between them cannot be given.")
        for cut in self.cuts:
            if abs(cut.exact - np.clip(cut.exact, scores[0], scores[-1])) > (scores[1] - scores[0]) / 2:
                notices.append(
                    f"The cut of {cut.base:g} is worth {cut.exact:.2f}, beyond the new form's range. It is set at "
                    f"{cut.new:g}, which is a {'lower' if cut.new < cut.exact else 'higher'} standard."
                )
        return notices


@dataclass(frozen=True, eq=False)
class Decisions:
    """The results of a group with these `counts` at each score. There is at least one cut."""

    marks: Marks
    counts: Floats

    @cached_property
    def overall(self) -> Agreement | None:
        """Of the grades, with all the cuts at once."""
        return self._agreement([cut.new for cut in self.marks.cuts], self.marks.cuts)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The table decisions.csv: each cut on its own, and the scores beside it, against the same standard."""
        marks, scores = self.marks, self.marks.conversion.scores
        stride = max(len(scores) // 100, 1) if scores[1] - scores[0] < 1 else 1
        rows = []
        for cut in marks.cuts:
            own = int(places_on(scores, np.array([cut.new]))[0])
            for place in range(own - NEIGHBOURS * stride, own + NEIGHBOURS * stride + 1, stride):
                if 0 <= place < len(scores):
                    passed = self.counts[place:].sum()
                    rows.append(
                        {"base_cut": cut.base, "cut": scores[place], "chosen": place == own, "passed": round(passed)}
                        | {"pass_rate": passed / self.counts.sum()}
                        | agreement_figures(self._agreement([scores[place]], [cut]))
                    )
        table = pl.DataFrame(rows, infer_schema_length=None)
        return table.with_columns(pl.Series(name, plain(table[name].to_numpy())) for name in ("base_cut", "cut"))

    @property
    def chosen(self) -> pl.DataFrame:
        """The row of `table` for each cut."""
        return self.table.filter("chosen")

    @cached_property
    def grades(self) -> pl.DataFrame:
        """The table grades.csv."""
        marks, scores = self.marks, self.marks.conversion.scores
        cuts = [cut.new for cut in marks.cuts]
        persons = np.bincount(grades_of(scores, cuts), self.counts, len(cuts) + 1)
        table = {"grade": marks.results, "from_score": plain(np.array([scores[0], *cuts]))}
        if marks.scale is not None:
            table["from_scale"] = plain(np.append(marks.scale.floor, marks.scale.passing))
        return pl.DataFrame(table | {"n": persons.round().astype(np.int64), "share": persons / persons.sum()})

    def _agreement(self, scores: Sequence[float], standards: Sequence[Cut]) -> Agreement | None:
        measurement = self.marks.measurement
        if measurement is None:
            return None
        return measurement.agreement(scores, [cut.exact for cut in standards], self.counts)


def _looked_up(grid: Floats, columns: list[pl.Series], table: pl.DataFrame, scores: Floats) -> pl.DataFrame:
    """A score between two rows has reached only the lower; NaN gets blanks."""
    rows = pl.Series(places_on(grid, np.nan_to_num(scores))).scatter(np.flatnonzero(np.isnan(scores)), None)
    return table.with_columns(column.gather(rows) for column in columns)


def agreement_figures(agreement: Agreement | None) -> dict[str, float | None]:
    figures = ("accuracy", "consistency", "kappa", "false_pass", "false_fail")
    return {} if agreement is None else {name: getattr(agreement, name) for name in figures}
