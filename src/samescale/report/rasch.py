"""The report's sections on a Rasch calibration."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from samescale.data.responses import Responses
from samescale.models.rasch.item_fit import summary
from samescale.models.rasch.model import RaschModel
from samescale.numerics.arrays import Floats, Ints
from samescale.report.content import Chart, Line, Listing, Points, Rule, Section
from samescale.report.latent import ability_range, error_curve, form_curves, item_person_map

METHOD = (
    "Under the Rasch model, and the partial credit model for items with several scores (Masters, 1982), the total "
    "holds all that the answers say about ability. The items are estimated from the answers given the totals "
    "(conditional maximum likelihood; Andersen, 1970), so they do not depend on how ability is distributed. A step's "
    "difficulty, beta, is the ability at which its score and the one before are equally likely. Each group's ability "
    "distribution is then estimated from its totals."
)


def sections(model: RaschModel, responses: Responses, scores: pl.DataFrame, forms: Mapping[str, Ints]) -> list[Section]:
    theta, (fit, cells) = ability_range(scores), summary(model, model.weights, responses)
    difficulty = model.difficulty(model.form(), model.estimates.values)
    fit = fit.with_columns(difficulty=difficulty).drop_nulls("infit")
    edges = np.arange(min(theta[0], np.nanmin(difficulty)), max(theta[-1], np.nanmax(difficulty)) + 0.5, 0.5)
    table = model.items.select("item", "score", "beta", "se")
    table = table.join(fit.drop("difficulty"), on="item", how="left", maintain_order="left")
    persons = item_person_map(scores["measure"].to_numpy(), difficulty, edges, "Ability and difficulty")
    precision = [form_curves(model, forms, theta), _information(model, forms, theta), error_curve(scores, "Ability")]
    return [
        Section("Items", [persons, *(_fit_charts(fit, cells) if fit.height else []), Listing("Steps", table)]),
        Section("Precision", precision),
        Section("Method", [METHOD]),
    ]


def _fit_charts(fit: pl.DataFrame, cells: pl.DataFrame) -> list[Chart]:
    rank = (fit["infit"] - 1).abs().rank("ordinal", descending=True).to_numpy()
    names = np.where(rank <= 3, fit["item"].to_numpy(), "").tolist()
    points = Points(fit["difficulty"].to_numpy(), fit["infit"].to_numpy(), names=names)
    caption = "The model expects 1. An item above it separates persons less well than the others; one below it, better."
    overview = Chart("item-fit", "Item fit", caption, "Difficulty", "Infit", [Rule(1, vertical=False), points])
    layers = []
    for ink, item in enumerate(fit["item"].gather(np.argsort(rank)[:2])):
        own = cells.filter(item=item)
        n, band = pl.col("n"), (10 * (pl.col("n").cum_sum() - 1) // pl.col("n").sum()).alias("band")
        means = own.group_by(band).agg((pl.col("observed", "expected") * n).sum() / n.sum()).sort("band")
        layers.append(Points(means["expected"].to_numpy(), means["observed"].to_numpy(), item, ink))
    ends = np.array([0.0, max(float(layer.x.max()) for layer in layers)])
    caption = "Persons in ten bands by their total. An item that fits stays on the diagonal."
    diagonal = Line(ends, ends, ink="faint", dashed=True)
    worst = Chart(
        "worst-items", "The items that fit least", caption, "Expected score", "Observed score", [diagonal, *layers]
    )
    return [overview, worst]


def _information(model: RaschModel, forms: Mapping[str, Ints], theta: Floats) -> Chart:
    layers = [
        Line(theta, model.information(items, theta), name, ink, dashed=ink % 2 == 1)
        for ink, (name, items) in enumerate(list(forms.items())[:6])
    ]
    caption = "A form measures most precisely where its curve is highest."
    return Chart("information", "Test information", caption, "Ability", "Information", layers)
