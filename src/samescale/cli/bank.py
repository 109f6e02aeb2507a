"""The commands under `samescale bank`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import App

import samescale as ss
from samescale.cli.app import OUTPUT, READING, Inputs, NoOutputs, Outputs, app, finish, panel, saving
from samescale.cli.commands import Crms, Deltas, Irts, Persons, Raschs, Screens
from samescale.cli.terminal import show
from samescale.options.bank import Banking
from samescale.options.crm import CrmOptions
from samescale.options.delta import DeltaOptions
from samescale.options.irt import IrtOptions
from samescale.options.keywords import changed
from samescale.options.models import Abilities, Screening
from samescale.options.rasch import RaschOptions

commands = App(name="bank", help="Keep items on one scale from year to year.", sort_key=8)
app.command(commands)


@commands.command(sort_key=1)
def add(
    bank: Path,
    files: list[Path],
    /,
    *,
    name: str,
    banking: Annotated[Banking, panel("Bank")] = Banking(),
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    screening: Screens = Screening(),
    abilities: Persons = Abilities(),
    delta: Deltas = DeltaOptions(),
    rasch: Raschs = RaschOptions(),
    irt: Irts = IrtOptions(),
    crm: Crms = CrmOptions(),
) -> None:
    """Add an administration to the bank, and score its candidates on the bank's scale.

    Args:
        bank: The bank's file. The first addition makes it, and sets the scale.
        files: Responses, in one file or in one for each form; or a table of item parameters; or a table of forms.
        name: A name for this addition, such as 2026.
    """
    from samescale.numerics.cluster import on_cluster

    options = changed(banking, reading, screening, abilities, delta, rasch, irt, crm)
    written: list[Path] = []
    # The results are written first, and taken back if the bank then fails: both change, or neither.
    with ExitStack() as stack:
        stack.enter_context(on_cluster(reading.scheduler))
        result = ss.Bank(bank).add(
            files, name=name, then=lambda ready: written.extend(stack.enter_context(saving(ready, output))), **options
        )
    show(result.overview, list(dict.fromkeys(written)))


@commands.command(sort_key=2)
def export(bank: Path, /, *, output: Outputs = OUTPUT) -> None:
    """Write the bank's items and forms as tables.

    Args:
        bank: The bank's file.
    """
    finish(ss.Bank(bank).export(), output)


@commands.command(sort_key=3)
def history(bank: Path, /, *, output: Outputs = OUTPUT) -> None:
    """List what has been added, with each link and its dropped anchors.

    Args:
        bank: The bank's file.
    """
    finish(ss.Bank(bank).history(), output)


@commands.command(sort_key=4)
def undo(bank: Path, /, *, name: str | None = None, output: NoOutputs = OUTPUT) -> None:
    """Take the last addition out of the bank.

    Args:
        bank: The bank's file.
        name: Undo only if the last addition has this name.
    """
    show(ss.Bank(bank).undo(name).overview, [])
