"""What every job returns."""

from __future__ import annotations

import html
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

import polars as pl

from samescale.data.batches import Tabular, whole
from samescale.equating.conversion import Conversion
from samescale.errors import InputError, check_choice
from samescale.files.folder import RECORD, Writers, written
from samescale.files.stored import write_json, write_model
from samescale.files.tables import write_csv, write_parquet
from samescale.models.core.model import Model
from samescale.numerics.blas import one_blas_thread
from samescale.numerics.cluster import on_cluster
from samescale.report.content import Chart, Section, Summary
from samescale.workflows.record import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A job's tables and figures.

    Each table is an attribute named as its file is (`conversion`, `scores`, `items`), and so is each figure
    of `summary` (`cut`, `cut_exact`, `pass_rate`).
    """

    job: Job
    overview: Summary
    figures: Mapping[str, Any]
    held: Mapping[str, Tabular]
    """The tables, of which a very long one is made only when it is read or saved."""
    sections: Callable[[], Sequence[Section]] = tuple
    """The body of the report, built when it is first needed."""
    model: Model | None = None
    equating: Conversion | None = None
    """The conversion as an object, which can be called, inverted and chained."""

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: whole(table) for name, table in self.held.items()}

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        figures = {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in self.figures.items()}
        return figures | {"notices": self.notices}

    @property
    def notices(self) -> list[str]:
        return list(self.overview.notices)

    def plot(self, name: str | None = None) -> Figure:
        """One of the report's plots, by name; by default the conversion, or else the first."""
        from samescale.report.figures import figure

        charts = {p.name: p for section in self.sections() for p in section.parts if isinstance(p, Chart)}
        if not charts:
            raise InputError(f"The result of {self.job.command} has no plot.")
        name = name or ("conversion" if "conversion" in charts else next(iter(charts)))
        check_choice("The plot", name, charts)
        return figure(charts[name])

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        report: bool = True,
        xlsx: bool = False,
        parquet: bool = False,
    ) -> list[Path]:
        """Write what the command writes, and return the files. Another job's results need `overwrite`.

        `xlsx` adds results.xlsx, and `parquet` writes the tables as Parquet in place of CSV.
        """
        with saved(self, Path(folder), overwrite, report=report, xlsx=xlsx, parquet=parquet) as files:
            return files

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self.__dataclass_fields__:
            raise AttributeError(name)
        if name in self.held:
            return whole(self.held[name])
        if name not in (summary := self.summary):
            raise AttributeError(f"This result has no {name!r}. It has: {', '.join([*summary, *self.held])}.")
        return summary[name]

    def __getstate__(self) -> dict[str, Any]:
        """With the tables and the report's content worked out, so that it can pass between processes."""
        sections: object = self.sections if self.sections is tuple else partial(list, self.sections())
        return {**vars(self), "held": self.tables, "sections": sections}

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.figures, *self.held]

    def __repr__(self) -> str:
        return self.overview.text([("Tables", ", ".join(self.held))] if self.held else [])

    def _repr_html_(self) -> str:
        return f"<pre style='white-space: pre-wrap'>{html.escape(repr(self))}</pre>"


def as_job(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The whole job runs with `one_blas_thread`, and `on_cluster` if it is given the option `scheduler`."""

    @wraps(job)
    def placed(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with one_blas_thread(), on_cluster(options.get("scheduler")) as for_this_job:
            result = job(*arguments, **options)
            # The cluster may be gone by the time that the tables are read.
            return replace(result, held=result.tables) if for_this_job else result

    return placed


@contextmanager
def saved(result: Result, folder: Path, overwrite: bool, **formats: bool) -> Iterator[list[Path]]:
    """The files, which are taken back if the block fails."""
    writers = writers_of(result, **formats)
    with written(folder, writers, result.job.run(_decisions(result)), overwrite):
        yield [folder / name for name in (*writers, RECORD)]


def writers_of(result: Result, *, report: bool, xlsx: bool = False, parquet: bool = False) -> Writers:
    suffix, write = ("parquet", write_parquet) if parquet else ("csv", write_csv)
    writers: dict[str, Callable[[Path], object]] = {
        f"{name}.{suffix}": partial(write, table) for name, table in result.held.items()
    }
    if result.model is not None:
        writers["model.json"] = partial(write_model, result.model)
    writers["summary.json"] = partial(write_json, result.summary)
    if report and result.sections is not tuple:
        writers["report.html"] = partial(_write_report, result)
    if xlsx:
        from samescale.files.results_workbook import write_workbook

        writers["results.xlsx"] = partial(write_workbook, result.overview, result.tables)
    return writers


def _write_report(result: Result, path: Path) -> None:
    from samescale.report.page import render

    path.write_bytes(render(result.overview, result.sections()).encode())


def _decisions(result: Result) -> dict[str, Any]:
    """What the job settled by itself: how it read the data, its method and why, its anchors, and its notices."""
    decisions = {"method": result.figures["method"]} if "method" in result.figures else {}
    if "anchors" in result.held and "used" in (anchors := result.anchors):
        for name, used in (("anchors_used", True), ("anchors_dropped", False)):
            decisions[name] = anchors.filter(used=used)["item"].unique(maintain_order=True).to_list()
    stated = [f"{label}: {text}" for label, text in result.overview.facts]
    return decisions | {"stated": stated, "notices": result.notices}
