"""The commands. Each hands its arguments to the Python function of the same name."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import samescale as ss
from samescale.cli.app import OUTPUT, READING, Inputs, NoAnchors, Outputs, app, finish, panel, run
from samescale.options.crm import CrmOptions
from samescale.options.delta import DeltaOptions
from samescale.options.irt import IrtOptions
from samescale.options.keywords import changed
from samescale.options.linking import Linking
from samescale.options.models import Abilities, Curves, Screening
from samescale.options.passmark import Rules
from samescale.options.rasch import RaschOptions
from samescale.options.reporting import Grading, Measuring, Scaling
from samescale.options.simulation import Plan
from samescale.options.traditional import Traditional

_REPORTING = panel("Scale scores and results")
BaseKey = Annotated[str | None, Parameter(help="The base form's key, if it is not in --key.")]
Side = Annotated[
    str | None,
    Parameter(help="base, new or a form's name, if the stored parameters use one name for different forms' items."),
]
Scales = Annotated[Scaling, _REPORTING]
Grades = Annotated[Grading, _REPORTING]
Screens = Annotated[Screening, panel("Anchors")]
Kinds = Annotated[Curves, panel("Conversion by a model")]
Persons = Annotated[Abilities, panel("Abilities")]
Totals = Annotated[Traditional, panel("Traditional methods")]
Deltas = Annotated[DeltaOptions, panel("Delta scoring")]
Raschs = Annotated[RaschOptions, panel("Rasch model")]
Irts = Annotated[IrtOptions, panel("IRT models")]
Crms = Annotated[CrmOptions, panel("Continuous response model")]


@app.command(sort_key=1)
def equate(
    base: Path,
    new: Path | None = None,
    /,
    *,
    method: str = "auto",
    cut: list[float] | None = None,
    anchors: str | None = None,
    base_key: BaseKey = None,
    scaling: Scales = Scaling(),
    grading: Grades = Grading(),
    measuring: Annotated[Measuring, _REPORTING] = Measuring(),
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    screening: Screens = Screening(),
    curves: Kinds = Curves(),
    abilities: Persons = Abilities(),
    traditional: Totals = Traditional(),
    delta: Deltas = DeltaOptions(),
    rasch: Raschs = RaschOptions(),
    irt: Irts = IrtOptions(),
    crm: Crms = CrmOptions(),
) -> None:
    """Put a new form's scores on the base form's scale, and carry the pass mark over.

    Args:
        base: Responses to the old, reference form, or its score table.
        new: The same for the form to equate. Leave it out if BASE holds one group's scores on both forms.
        method: auto; a model (rasch, 1pl, 2pl, 3pl, graded, crm, delta); delta-regression; or mean, linear,
            equipercentile, circle-arc, kernel, tucker, levine, levine-true, nominal-weights, braun-holland,
            chained-linear, frequency-estimation, chained-equipercentile, chained-circle-arc, chained-kernel.
        cut: The base form's pass mark. Repeat it for grades.
        anchors: all, none, names separated by commas, or a file. By default, the names on both forms.
    """
    options = changed(
        scaling, grading, measuring, reading, screening, curves, abilities, traditional, delta, rasch, irt, crm
    )
    run(output, ss.equate, base, new, method=method, cut=cut, anchors=anchors, base_key=base_key, **options)


@app.command(sort_key=2)
def passmark(
    base: Path,
    /,
    *new: Path,
    cut: list[float],
    model: str | None = None,
    anchors: str | None = None,
    base_key: BaseKey = None,
    base_items: str | None = None,
    new_items: str | None = None,
    rules: Annotated[Rules, panel("Cut rules")] = Rules(),
    scaling: Scales = Scaling(),
    grading: Grades = Grading(),
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    screening: Screens = Screening(),
    rasch: Raschs = RaschOptions(),
    irt: Irts = IrtOptions(),
    crm: Crms = CrmOptions(),
) -> None:
    """Find the new form's pass mark, and the chance of passing the base form at each new score.

    Args:
        base: Responses to the base form, or to both forms if one group took both.
        new: Responses to each new form.
        cut: The base form's pass mark. Repeat it for grades.
        model: rasch, 1pl, 2pl, 3pl, graded, crm or delta. By default the one that equate would choose.
        anchors: all, names separated by commas, or a file. By default, the names on both forms.
        base_items: If one group took both forms, the base form's items, separated by commas.
        new_items: If one group took both forms, the new form's items.
    """
    options = changed(rules, scaling, grading, reading, screening, rasch, irt, crm)
    forms = {"base_key": base_key, "base_items": base_items, "new_items": new_items}
    finish(ss.passmark(base, list(new) or None, cut=cut, model=model, anchors=anchors, **forms, **options), output)


@app.command(sort_key=3)
def calibrate(
    files: list[Path],
    /,
    *,
    model: str,
    fixed: Path | None = None,
    side: Side = None,
    anchors: str | None = None,
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    abilities: Persons = Abilities(),
    delta: Deltas = DeltaOptions(),
    rasch: Raschs = RaschOptions(),
    irt: Irts = IrtOptions(),
    crm: Crms = CrmOptions(),
) -> None:
    """Estimate item parameters on one scale, and score everyone.

    Args:
        files: Responses. The first group fixes the scale.
        model: rasch, 1pl, 2pl, 3pl, graded, crm or delta.
        fixed: A model.json or a table of items whose parameters are held as they are, and fix the scale.
        anchors: The items that are the same on several forms: names separated by commas, or a file. By default, all
            that share a name.
    """
    options = changed(reading, abilities, delta, rasch, irt, crm)
    run(output, ss.calibrate, files, model=model, fixed=fixed, side=side, anchors=anchors, **options)


@app.command(sort_key=4)
def score(
    files: list[Path],
    /,
    *,
    with_: Annotated[Path, Parameter(name="--with")],
    side: Side = None,
    anchors: NoAnchors = None,
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    abilities: Persons = Abilities(),
) -> None:
    """Score new people with stored parameters, without refitting.

    Args:
        files: Responses, in one file or in one for each form.
        with_: A bank, a model.json, or a table of item parameters.
    """
    run(output, ss.score, files[0] if len(files) == 1 else files, with_, side=side, **changed(reading, abilities))


@app.command(sort_key=5)
def convert(
    parameters: Annotated[Path, Parameter(name="ITEMS")],
    /,
    *,
    from_: Annotated[str, Parameter(name="--from")],
    to: str,
    forms: Path | None = None,
    anchors: NoAnchors = None,
    cut: list[float] | None = None,
    scaling: Scales = Scaling(),
    grading: Grades = Grading(),
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
    curves: Kinds = Curves(),
) -> None:
    """Make a conversion table from item parameters alone.

    Args:
        parameters: A bank, a model.json, or a table of item parameters.
        from_: The new form: one item, items separated by commas, a banked form, or a form in --forms. For several
            forms: their names separated by commas, the name of an addition to the bank, or all.
        to: The base form, named in the same way.
        forms: A table with the columns form and item.
        cut: The base form's pass mark. Repeat it for grades.
    """
    finish(
        ss.convert(parameters, from_, to, forms=forms, cut=cut, **changed(scaling, grading, reading, curves)), output
    )


@app.command(sort_key=6)
def link(
    base: Path,
    /,
    *new: Path,
    method: str | None = None,
    anchors: str | None = None,
    linking: Annotated[Linking, panel("Linking")] = Linking(),
    screening: Screens = Screening(),
    reading: Inputs = READING,
    output: Outputs = OUTPUT,
) -> None:
    """Put one table of item parameters on the scale of another.

    Args:
        base: The item parameters that fix the scale.
        new: The item parameters to move. Several tables are linked as a chain, in order.
        method: stocking-lord, haebara, mean-mean, mean-sigma or delta-regression. The default suits the model.
        anchors: Names separated by commas, or a file. By default, the names in both tables.
    """
    tables = new[0] if len(new) == 1 else list(new)
    finish(ss.link(base, tables, method=method, anchors=anchors, **changed(linking, screening, reading)), output)


@app.command(sort_key=10)
def simulate(
    *, model: str = "rasch", plan: Annotated[Plan, panel("Design")] = Plan(), output: Outputs = OUTPUT
) -> None:
    """Write response files with a known truth.

    Args:
        model: rasch, 2pl, 3pl, graded, crm, or delta (which draws from the 2PL).
    """
    finish(ss.simulate(model=model, **changed(plan)), output)
