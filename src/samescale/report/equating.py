"""The parts of a report that any equating has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from samescale.equating.conversion import Conversion, Cut
from samescale.numerics.arrays import Floats, Numbers
from samescale.report.content import Band, Bars, Chart, Ink, Layer, Line, Listing, Points, Rule, Section

READING_ORDER = ("Data and design", "Anchors", "Conversion", "Scale scores", "Decisions", "Methods compared")
_EQUIVALENCE = {
    "observed-score": "Two scores are equivalent if the model gives them the same percentile rank in one population.",
    "true-score": "Two scores are equivalent if the model expects them at the same ability.",
}


def equating_method(kind: str) -> Section:
    """For a conversion by a model, of the `kind` observed-score or true-score."""
    cut = "A cut is carried to the new score that is expected at the same ability (Kolen and Brennan, 2014)."
    return Section("Method", [f"{_EQUIVALENCE[kind]} {cut}"])


def in_reading_order(sections: Sequence[Section]) -> list[Section]:
    """Sections of one title become one. The evidence for the answer comes first, and precision last."""
    titles = dict.fromkeys([*READING_ORDER, *(section.title for section in sections)])
    order = sorted(titles, key=lambda title: title == "Precision")
    merged = (Section(title, [part for s in sections if s.title == title for part in s.parts]) for title in order)
    return [section for section in merged if section.parts]


def conversion_section(conversion: Conversion, cuts: Sequence[Cut], unit: str, table: pl.DataFrame) -> Section:
    """`unit` names the scores on the axes: 'score' or 'D'. `table` is conversion.csv."""
    thin = slice(None, None, max(1, len(conversion.scores) // 200))
    x, y, reach = conversion.scores[thin], conversion.equated[thin], 1.96 * conversion.se[thin]
    marks = [Rule(cut.exact, "" if k else "Equivalent of the base cut") for k, cut in enumerate(cuts)]
    band = [] if conversion.errors is None else [Band(x, y - x - reach, y - x + reach, "95% band", "new")]
    ends = [conversion.columns[name][thin] for name in ("low", "high") if name in conversion.columns]
    predicted = [Band(x, ends[0], ends[1], "95% prediction interval", "new")] if ends else []
    rows = table[:: next(every for every in (1, 2, 5, 10, 20, 50, 100, len(table)) if len(table) <= 151 * every)]
    rows = rows.select(column.name for column in rows if column.count())
    measurement = ", and csem that of one person's score" if "csem" in table else ""
    return Section(
        "Conversion",
        [
            Chart(
                "conversion",
                "What each new score is worth",
                "Where the line lies above the diagonal, the new form is the harder one.",
                f"New form {unit}",
                f"Base form {unit}",
                [
                    *predicted,
                    Line(x, x, "No adjustment", "faint", dashed=True),
                    Line(x, y, "Conversion", "new"),
                    *marks,
                ],
            ),
            Chart(
                "adjustment",
                "The adjustment, and how sure it is",
                "The equated score less the new score. The band shows sampling error only.",
                f"New form {unit}",
                "Adjustment",
                [Rule(0, ink="faint", vertical=False), *band, Line(x, y - x, "Adjustment", "new"), *marks],
            ),
            Listing(
                "Conversion table",
                rows,
                f"se is the error of equating{measurement}. The whole table is conversion.csv.",
            ),
        ],
    )


def anchor_section(anchors: pl.DataFrame, unit: str) -> Section:
    base, new, used = (anchors[column].to_numpy() for column in ("base", "new", "used"))
    ends = np.array([np.nanmin([base, new]), np.nanmax([base, new])])
    furthest = anchors["drift"].abs().fill_null(0).rank("ordinal", descending=True).to_numpy() <= 3
    doubtful = anchors["z"].abs().fill_null(np.inf).to_numpy() > 2
    names = np.where(furthest & doubtful | ~used, anchors["item"].to_numpy(), "")
    layers: list[Layer] = [Line(ends, ends, "No drift", "faint", dashed=True)]
    kinds: list[tuple[str, Ink]] = [("Used in the link", "base"), ("Not used", "new")]
    for (label, ink), chosen in zip(kinds, (used, ~used), strict=True):
        if chosen.any():
            layers.append(Points(base[chosen], new[chosen], label, ink, names[chosen].tolist()))
    caption = "An anchor below the line has become easier, as happens when an item leaks."
    explained = "Drift is new less base; z is the drift in standard errors."
    if "effect" in anchors:
        explained += " Effect is what having the anchor in the link adds to the equated score."
    return Section(
        "Anchors",
        [
            "Anchors are the items on both forms. The whole equating rests on their being as hard now as before.",
            Chart(
                "anchors",
                f"Anchor {unit} on both forms",
                caption,
                f"Base {unit}",
                f"New {unit}, on the base scale",
                layers,
            ),
            Listing("Anchor drift", anchors, explained),
        ],
    )


def distribution_chart(scores: Mapping[str, Floats], edges: Floats, unit: str) -> Chart:
    """Each group's share of persons between the edges."""
    counts = {group: _between(own[np.isfinite(own)], edges) for group, own in list(scores.items())[:5]}
    chart = share_chart(counts, edges, unit)
    shown = f" The first {len(counts)} of {len(scores)} groups are shown."
    return replace(chart, caption=chart.caption + shown) if len(scores) > len(counts) else chart


def _between(scores: Floats, edges: Floats) -> Floats:
    """A score that many share is spread halfway to its neighbours; as points, they would make a comb of the bars."""
    values, persons = np.unique(scores, return_counts=True)
    if not 1 < len(values) < len(scores) / 5:
        return np.histogram(scores, edges)[0] * 1.0
    bounds = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
    return rebinned(persons, bounds, edges)


def rebinned(persons: Numbers, bounds: Floats, edges: Floats) -> Floats:
    """The persons between the `edges`, of those who are spread evenly between the `bounds`."""
    return np.diff(np.interp(edges, bounds, np.append(0, np.cumsum(persons))))


def share_chart(counts: Mapping[str, Floats], edges: Floats, unit: str, cuts: Sequence[float] = ()) -> Chart:
    """`counts` are each group's persons between the edges."""
    centres = (edges[1:] + edges[:-1]) / 2
    layers: list[Layer] = [
        Bars(centres, 100 * own / max(own.sum(), 1), group, ink) for ink, (group, own) in enumerate(counts.items())
    ]
    layers += [Rule(cut, "" if k else "Cut") for k, cut in enumerate(cuts)]
    caption = "The groups are on the same scale, so a shift is a difference in ability." if len(counts) > 1 else ""
    return Chart("distribution", "Score distribution", caption, unit, "Persons (%)", layers)
