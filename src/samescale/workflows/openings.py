"""The plain words with which `calibrate` and `score` open."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from samescale.data.responses import Responses
from samescale.errors import counted
from samescale.models.core.model import Model
from samescale.models.delta.model import DeltaModel

MOST_GROUPS = 6
SLIGHT = 0.05
"""SDs, under which two groups are called alike."""


def calibration_answer(model: Model, responses: Responses, groups: pl.DataFrame) -> list[str]:
    names = model.estimates.names
    noun = "passage" if "reference_score" in groups else "item"
    opening = f"The scores on {counted(len(responses.items), noun)} are now on one scale."
    if "reference_score" in groups:
        return [opening, *_growth(groups)]
    difficulty = model.difficulty(np.arange(len(names)), model.estimates.values)
    if len(names) > 1 and np.isfinite(difficulty).any():
        opening += (
            f" The easiest is {names[np.nanargmin(difficulty)]}, and the hardest {names[np.nanargmax(difficulty)]}."
        )
    first, *others = groups.iter_rows(named=True)
    others = [group for group in others if first["sd"] and group["mean"] is not None]
    if len(others) >= MOST_GROUPS:
        others = [pick(others, key=lambda group: group["mean"]) for pick in (max, min)]
        opening += f" Beside the first of the {groups.height} groups, the strongest and the weakest stand as follows."
    return [opening, *(_compared(group, first) for group in others)]


def scoring_answer(model: Model, scores: pl.DataFrame, everyone: int) -> list[str]:
    """`scores` may be a sample of `everyone`."""
    scored = scores.select(pl.col("^(group|measure|reference_score)$")).drop_nulls("measure")
    answer = [
        f"Everyone's score ({everyone:,} in all) is on the stored scale, so it can be compared with earlier ones."
    ]
    if isinstance(model, DeltaModel) and not model.reference.size:
        answer = [
            f"Everyone's D ({everyone:,} in all) is on the form that they took. These deltas name no reference "
            "form, so a harder form gives lower scores: to compare forms, score with a bank or a model.json."
        ]
    if "reference_score" in scored:
        passage = model.items.filter("reference")["item"][0]
        medians = scored.group_by("group", maintain_order=True).agg(pl.col("reference_score").median())
        rows = medians.head(MOST_GROUPS).iter_rows()
        answer += [f"{group}: the middle pupil would score {score:.1f} on {passage}." for group, score in rows]
    return answer


def _compared(group: dict[str, Any], first: dict[str, Any]) -> str:
    gap = (group["mean"] - first["mean"]) / first["sd"]
    if abs(gap) < SLIGHT:
        return f"Group {group['group']} is about as strong as {first['group']}."
    side = "stronger" if gap > 0 else "weaker"
    return f"Group {group['group']} is {side} than {first['group']}, by {abs(gap):.2f} standard deviations."


def _growth(groups: pl.DataFrame) -> list[str]:
    from samescale.models.crm.growth import in_time

    rows = groups[in_time(groups["group"].to_list())].head(MOST_GROUPS).rows(named=True)
    sentences = [
        f"{rows[0]['group']}: the middle pupil would score {rows[0]['reference_score']:.1f} on "
        f"{rows[0]['reference_item']}, the reference passage."
    ]
    for before, row in pairwise(rows):
        change, error = row["reference_growth"], row["reference_growth_se"]
        sentences.append(
            f"{row['group']}: {row['reference_score']:.1f}, which is {abs(change):.1f} "
            f"{'more' if change >= 0 else 'less'} than {before['group']}"
            + ("." if error is None else f" (standard error {error:.1f}).")
        )
    return sentences
