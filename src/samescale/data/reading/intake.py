"""Whatever the user holds in memory, as responses."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from samescale.data.combine import combine
from samescale.data.key import Key
from samescale.data.packed import stacked
from samescale.data.reading.arrays import sheet_of_array
from samescale.data.reading.design import check_persons, responses_of_sheet
from samescale.data.reading.layouts import layout_of
from samescale.data.reading.slips import merged, repeated_rows, short_forms
from samescale.data.responses import Responses
from samescale.data.sheet import narrowest
from samescale.data.table import Stream, as_table
from samescale.errors import InputError
from samescale.options.reading import Reading

MOST_POINTS_FOR_AN_ANSWER = 10
"""Data with higher scores may be meant for the continuous model, under which a blank is never in doubt."""


def as_responses(source: Any) -> Responses:
    """Responses from a table, a Polars or pandas frame, a 2-D array, or a list of these."""
    return source if isinstance(source, Responses) else checked_responses(source, Reading(), None, "data")


def checked_responses(source: Any, reading: Reading, key: Key | None, name: str) -> Responses:
    """The same, with the checks on ids and blanks even if `source` has been through `one_source`."""
    if not is_list_of_sources(source):
        responses = one_source(source, reading, key, name)
    else:
        numbered = enumerate(source, start=1)
        responses = combine([one_source(part, reading, key, f"{name} {number}") for number, part in numbered])
    ids = responses.persons
    if not ids.dtype.is_integer() or (ids[1:] <= ids[:-1]).any():
        check_persons(responses)
    if is_list_of_sources(source) and len(responses.sources) > 1:
        notices = *short_forms(responses), *repeated_rows(responses), *merged(responses.notices, responses.sources)
        responses = replace(responses, notices=tuple(dict.fromkeys(notices)))
    if responses.unsettled and responses.scores.max() <= MOST_POINTS_FOR_AN_ANSWER:
        raise InputError(responses.unsettled)
    return with_omits_in_range(responses)


def with_omits_in_range(responses: Responses) -> Responses:
    """An omit scores its item's minimum where that is above 0, since the total must be one that the form can give."""
    if responses.omits is None or not (responses.min_scores > 0).any():
        return responses
    floors = narrowest(np.fmax(responses.min_scores, 0))
    runs = (np.where(np.asarray(run.omitted), run.per_score(floors), run.scores) for run in responses.runs())
    return replace(responses, scores=stacked(runs))


def is_list_of_sources(source: Any) -> bool:
    """False for a matrix written as a list of rows."""
    if not isinstance(source, list | tuple) or not source:
        return False
    return getattr(source[0], "ndim", 2) == 2 and not isinstance(source[0], list | tuple)


def one_source(source: Any, reading: Reading, key: Key | None, name: str) -> Responses:
    """Without the checks of `checked_responses`, which need all the sources."""
    if isinstance(source, Responses):
        return source
    if isinstance(source, np.ndarray | list | tuple):
        array = _as_array(source, name)
        reading = replace(reading, blank=reading.blank or "not-given")
        if array.dtype.kind in "biuf" and key is None:
            return responses_of_sheet(sheet_of_array(array, name, reading), key, reading)
        source = pl.DataFrame({str(k + 1): cells.astype(str) for k, cells in enumerate(array.T)})
    layout = layout_of(source if isinstance(source, Stream) else Stream(as_table(source, name)), key, reading)
    responses = responses_of_sheet(layout.sheet(), layout.key, reading)
    return replace(responses, read_answers=layout.answers) if layout.key else responses


def _as_array(source: Any, name: str) -> Any:
    try:
        array = np.ma.filled(source.astype(float), np.nan) if np.ma.isMaskedArray(source) else np.asarray(source)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length. Give every row a cell per item.") from error
    if array.ndim != 2:
        raise InputError(f"{name} has the shape {array.shape}. Give a row per person and a column per item.")
    return array
