"""A job's inputs, from files or from memory."""

import functools
import inspect
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from samescale.data.cells import shown, words
from samescale.data.key import Key, key_of_answers, parse_key, stem
from samescale.data.reading.intake import checked_responses, is_list_of_sources, one_source, with_omits_in_range
from samescale.data.reading.layouts import layout_of
from samescale.data.responses import Origin, Responses
from samescale.data.table import Table, as_table
from samescale.errors import InputError, listing
from samescale.files.parameters import in_our_layout
from samescale.files.stored import read_stored_model
from samescale.files.tables import open_table
from samescale.models.core.model import Model
from samescale.numerics.blas import one_blas_thread
from samescale.numerics.cluster import on_cluster, streamed
from samescale.numerics.threads import threaded
from samescale.options.keywords import changed, check_names, names, take
from samescale.options.reading import Reading
from samescale.workflows.families import model_class, model_of_table

Outcome = TypeVar("Outcome")

FEW_FILES, SMALL_FILE = 8, 1 << 25
ANCHOR_HEADERS = ("item", "items", "anchor", "anchors", "name")
_SIDES = ({"base", "old", "previous", "last", "reference"}, {"new", "current", "this"})
_ANY_SOURCE = (
    "`responses` is anything that `read_responses` takes, and `input_options` are its options. A model to hold fixed\n"
    "is anything that `read_model` takes."
)

_log = logging.getLogger(__name__)


def read_responses(source: Any, **options: Any) -> Responses:
    """Responses from a file, a Polars or pandas frame, a 2-D array, or a list of these.

    The options are those of the command line, with _ for -: key, max_score, blank, missing, items, ignore, id_column,
    sheet and so on. docs/input.md has them all.
    """
    check_names(options, Reading)
    return load_responses(source, take(Reading, options))


def read_model(source: Any, **options: Any) -> Model:
    """A model from model.json, or from a file or frame of item parameters."""
    check_names(options, Reading)
    return load_model(source, take(Reading, options))


def on_any_source(function: Callable[..., Outcome], **defaults: Any) -> Callable[..., Outcome]:
    """Let a function that fits a model take whatever `read_responses` takes, with the same options.

    Its `fixed` may then be whatever `read_model` takes, as in `calibrate`.
    """
    own = inspect.signature(function).parameters

    @functools.wraps(function)
    def reading_first(responses: Any, **options: Any) -> Outcome:
        reading = defaults | {name: value for name, value in options.items() if name not in own}
        passed = {name: value for name, value in options.items() if name in own}
        with one_blas_thread(), on_cluster(options.get("scheduler")):
            responses = read_responses(responses, **reading).for_calibration()
            if (fixed := passed.get("fixed")) is not None:
                passed["fixed"] = load_model(fixed, _with_maxima(take(Reading, reading)))
            return function(responses, **passed)

    rest = inspect.Parameter("input_options", inspect.Parameter.VAR_KEYWORD)
    reading_first.__signature__ = inspect.Signature([*own.values(), rest])  # type: ignore[attr-defined]
    reading_first.__doc__ = f"{inspect.getdoc(function)}\n\n{_ANY_SOURCE}"
    return reading_first


def load_responses(source: Any, reading: Reading, name: str = "data") -> Responses:
    scheduler, reading = reading.scheduler, replace(reading, scheduler=None)
    reading = _with_maxima(reading)
    if isinstance(source, Responses):
        if options := changed(reading).keys() - {"blank", "min_score", "max_score", "logistic_constant"}:
            raise InputError(f"These responses have been read already. Give {listing(options)} to read_responses.")
        bounded = source.with_bounds(reading.min_score, reading.max_score)
        return bounded if reading.min_score is None else with_omits_in_range(bounded)
    sources = source if is_list_of_sources(source) else [source]
    stamps = {str(path): stamp(path) for path in (*sources, reading.key) if is_file(path)}
    key = load_key(reading)
    with on_cluster(scheduler):
        paths = [(Path(part), Path(part).absolute() if scheduler else Path(part)) for part in sources if is_path(part)]
        # A large file is read in threads anyway, and takes much memory while it is.
        small = all(size < SMALL_FILE for size, _ in stamps.values())
        read_file = functools.partial(_read_file, reading, key, scheduler is None and len(paths) <= FEW_FILES)
        read = iter(list(streamed(read_file, paths, threaded if small else map)))
    opened = [next(read) if is_path(part) else part for part in sources]
    responses = checked_responses(opened if len(opened) > 1 else opened[0], reading, key, name)
    _log.info("Working on %s", responses.name)
    if not all(map(is_path, sources)):
        return responses
    return replace(responses, origin=Origin(tuple(map(str, sources)), changed(reading), stamps))


def load_both(base: Any, new: Any, reading: Reading, base_key: Any) -> tuple[Responses, Responses]:
    of_base = reading if base_key is None else replace(reading, key=base_key)
    return load_responses(base, of_base, "base"), load_responses(new, reading, "new")


def _with_maxima(reading: Reading) -> Reading:
    """A maximum for each item, as a mapping or a pandas Series, is a key without answers."""
    maxima: Any = reading.max_score
    if not hasattr(maxima, "items"):
        return reading
    if reading.key is not None:
        raise InputError("With a key, max_score is one number. Give each item's own in the key's column max_score.")
    pairs = [(str(item), str(high)) for item, high in maxima.items()]
    key: Any = {"item": [item for item, _ in pairs], "max_score": [high for _, high in pairs]}
    return replace(reading, key=key, max_score=None)


def _read_file(reading: Reading, key: Key | None, keep_text: bool, paths: tuple[Path, Path]) -> Responses:
    """`paths` are the file as the user named it, and as it is found from where this runs.

    Unless `keep_text`, even the file's first rows are read again if the options that were chosen are wanted.
    """
    given, place = map(str, paths)
    _log.info("Reading %s", given)
    responses = one_source(open_table(paths[1], reading, responses=True), reading, key, given)
    if responses.read_answers and not keep_text:
        again = functools.partial(_answers_again, paths[1].absolute(), stamp(paths[1]), reading, key)
        responses = replace(responses, read_answers=again)
    return replace(
        responses,
        sources=tuple(source.replace(place, given) for source in responses.sources),
        notices=tuple(notice.replace(place, given) for notice in responses.notices),
    )


def _answers_again(
    path: Path, then: tuple[int, int], reading: Reading, key: Key | None, persons: Any, items: Any
) -> pl.DataFrame:
    if not is_file(path) or stamp(path) != then:
        raise InputError(f"{path} has changed since it was read. Run the job again.")
    return layout_of(open_table(path, reading, responses=True), key, reading).answers(persons, items)


def load_key(reading: Reading) -> Key | None:
    """From a file, a frame, a mapping of items to answers, or the answers in order."""
    source: Any = reading.key
    if source is None:
        return None
    if isinstance(source, list | tuple) or (
        isinstance(source, str) and not is_file(source) and re.fullmatch(r"[\w ]+|[\w |.]*(,[\w |.]*)+", source)
    ):
        return key_of_answers(source, f"the key {shown(source)}")
    if isinstance(source, Mapping) and "item" not in source:
        answers = ["|".join(map(str, a)) if isinstance(a, list | tuple | set) else str(a) for a in source.values()]
        source = {"item": list(map(str, source)), "key": answers}
    table = open_table(Path(source), reading, key=True).whole() if is_path(source) else as_table(source, "the key")
    return parse_key(table)


def load_table(source: Any, reading: Reading, name: str) -> Table:
    return open_table(Path(source), reading).whole() if is_path(source) else as_table(source, name)


def peek_table(source: Any, reading: Reading, name: str) -> Table:
    """The first rows of a large file, and all of a small one: enough to tell what kind of table it is."""
    return open_table(Path(source), reading, responses=True).first if is_path(source) else as_table(source, name)


def load_model(source: Any, reading: Reading, name: str = "the item table") -> Model:
    if isinstance(model := getattr(source, "model", source), Model):
        return model
    if is_path(source) and is_file(held := Path(source, "model.json")):
        raise InputError(f"{source} is a folder of results. Give its model: {held}.")
    if is_path(source) and Path(source).suffix.lower() == ".json":
        stored, estimates = read_stored_model(Path(source))
        return model_class(stored.model)(estimates, convergence=stored.convergence)
    return model_of_table(in_our_layout(load_table(source, reading, name)), reading)


def load_anchors(anchors: Any, reading: Reading, forms: Sequence[str] = ()) -> Mapping[str, str] | str | None:
    """--anchors as 'all', 'none', None, or each anchor's base name by its new name.

    `forms` names the base and the new source, after which a table's columns may be called.
    """
    if anchors is None or (isinstance(anchors, str) and anchors in ("all", "none")):
        return anchors
    if isinstance(anchors, Mapping):
        return {str(new): str(base) for base, new in anchors.items()}
    if not (is_file(anchors) or hasattr(anchors, "columns")):
        return {name: name for name in names(anchors)}
    table = load_table(anchors, reading, "the anchor table")
    if table.frame.width == 1 and words(header := table.frame.columns[0]) not in ANCHOR_HEADERS:
        return {name: name for name in (header, *table.labels(header))}
    own = [_terms(stem(form)) for form in forms] or [set(), set()]
    sides = [_column_of(table, usual, own[k] - own[1 - k]) for k, usual in enumerate(_SIDES)]
    # Beside `item`, as in anchors.csv, `base` and `new` hold difficulties.
    if None in sides or sides[0] == sides[1] or (table.find(["item"]) and table.find(["base"])):
        sides = [table.find(ANCHOR_HEADERS)] * 2
    if None in sides:
        raise InputError(
            f"{table.name} does not say which column is which form's: it has {listing(table.frame.columns)}. Call "
            "them base and new, or after the two files. Anchors with one name on both forms need only a column item."
        )
    base, new = (table.labels(str(column)) for column in sides)
    renumbered = new_names(table)
    return {renumbered.get(old, own): old for own, old in zip(new, base, strict=True)}


def new_names(table: Table) -> dict[str, str]:
    """From a table that `equate` wrote: the new form's own name for each anchor that has another there."""
    if not (table.find(["item"]) and table.find(["new_item"])):
        return {}
    return {item: own for item, own in zip(table.text("item"), table.text("new_item"), strict=True) if own}


def _column_of(table: Table, *names: set[str]) -> str | None:
    """The first column with one of the first of these sets of words that heads any."""
    return next((c for terms in names for c in table.frame.columns if terms & _terms(c)), None)


def _terms(name: str) -> set[str]:
    return set(re.findall(r"\d+|[^\W\d]+", words(name)))


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_file(source: Any) -> bool:
    return is_path(source) and os.path.isfile(source)  # noqa: PTH113 - Path.is_file raises on a very long name


def stamp(path: Any) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns
