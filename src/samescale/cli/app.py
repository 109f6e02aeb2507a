"""The application object, and the options and ending that all commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ParamSpec

from cyclopts import App, Group, Parameter

from samescale._version import __version__
from samescale.cli.terminal import show
from samescale.options.reading import Reading

if TYPE_CHECKING:
    from samescale.workflows.result import Result

Arguments = ParamSpec("Arguments")

app = App(
    name="samescale",
    help="Put different forms of a test on one scale, and carry the pass mark over.",
    version=__version__,
    help_format="markdown",
    default_parameter=Parameter(negative=False),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)


@dataclass(frozen=True, kw_only=True)
class Output:
    out: Path | None = None
    """The folder for the results. By default results/COMMAND."""
    overwrite: bool = False
    """Replace another job's results in that folder."""
    no_report: bool = False
    """Do not write report.html."""
    xlsx: bool = False
    """Also write the summary and the tables as one Excel workbook, results.xlsx."""
    parquet: bool = False
    """Write the tables as Parquet in place of CSV."""


def panel(title: str) -> Parameter:
    """Spread a group of options out as flags, under one heading in --help."""
    return Parameter(name="*", group=Group.create_ordered(title))


Inputs = Annotated[Reading, panel("Input")]
Outputs = Annotated[Output, panel("Output")]
NoOutputs = Annotated[Output, Parameter(name="*", show=False)]
"""For a command that writes nothing, so that a script can pass the same flags to every command."""
NoAnchors = Annotated[str | None, Parameter(show=False)]
"""Likewise, for a command that links nothing."""
READING, OUTPUT = Reading(), Output()


def saving(result: "Result", output: Output) -> AbstractContextManager[list[Path]]:
    from samescale.workflows.result import saved

    folder = output.out or Path("results", result.job.command.replace(" ", "-"))
    return saved(
        result, folder, output.overwrite, report=not output.no_report, xlsx=output.xlsx, parquet=output.parquet
    )


def run(
    output: Output, job: Callable[Arguments, "Result"], /, *given: Arguments.args, **options: Arguments.kwargs
) -> None:
    """With the cluster at hand until the results are written, so that scores stream from it to the file."""
    from samescale.numerics.cluster import on_cluster

    with on_cluster(options.get("scheduler")):
        finish(job(*given, **options), output)


def finish(result: "Result", output: Output) -> None:
    with saving(result, output) as files:
        pass
    show(result.overview, files)
