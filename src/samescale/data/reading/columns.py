"""Which columns of a table say who answered, and which are items."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from samescale.data.cells import fold, plain_answer, shown, words
from samescale.data.key import Key
from samescale.data.reading.marking import declared_codes
from samescale.data.reading.strangers import Strangers, find_strangers, is_about_persons, name_pattern
from samescale.data.table import ROW_NAMES, Table, as_text, parse_numbers
from samescale.errors import InputError, listing
from samescale.numerics.arrays import Floats
from samescale.options.keywords import names
from samescale.options.reading import Reading

SAMPLE = 1000
"""Rows that are enough to tell what a column is."""

_WHO = "person|student|candidate|pupil|examinee|respondent|participant|learner|test ?taker"
_OCCASIONS = ("season", "occasion", "term", "wave")
_ID_HEADERS = [
    re.compile(pattern)
    for pattern in (
        "person",
        f"({_WHO}|subject|user|case) ?(id|no|nr|number|code)",
        "id|id ?(no|nr|number)|identifier",
        _WHO,
    )
]


@dataclass(frozen=True)
class Roles:
    person: str | None
    form: str | None
    group: str | None
    kept: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(c for c in (self.person, self.form, self.group, *self.kept) if c))

    def others(self, table: Table) -> list[str]:
        own = self.columns
        return [c for c in table.frame.columns if c not in own]


@dataclass(frozen=True)
class Choice:
    items: list[str]
    person: str | None
    doubtful: tuple[str, ...] = ()
    """Items that may be none, and so are not anchors unless the user names them."""
    notices: tuple[str, ...] = ()


def id_header(headers: Sequence[str]) -> str | None:
    plain = [words(header) for header in headers]
    return next((h for usual in _ID_HEADERS for h, w in zip(headers, plain, strict=True) if usual.fullmatch(w)), None)


def find_roles(table: Table, reading: Reading) -> Roles:
    def chosen(name: str | None, option: str) -> str | None:
        return table.require(name, option) if name else None

    form, group = chosen(reading.form_column, "--form-column"), chosen(reading.group_column, "--group-column")
    taken = {fold(name) for name in (*names(reading.ignore), *names(reading.items), form, group) if name}
    free = {fold(header): header for header in table.frame.columns if fold(header) not in taken}
    person = chosen(reading.id_column, "--id-column") or id_header(list(free.values())) or free.get(ROW_NAMES)
    occasions = (free[name] for name in _OCCASIONS if name in free)
    group = group or free.get("group") or next((c for c in occasions if _names_occasions(table, c, person)), None)
    kept = dict.fromkeys(table.require(name, "--keep-column") for name in names(reading.keep_column))
    return Roles(person, form or free.get("form"), group, tuple(kept))


def chosen_items(present: Sequence[str], source: str, reading: Reading) -> list[str]:
    """What --items and --ignore leave of these names."""
    wanted, ignored = ({fold(name) for name in names(option)} for option in (reading.items, reading.ignore))
    chosen = [name for name in present if fold(name) not in ignored and (not wanted or fold(name) in wanted)]
    if not chosen:
        raise InputError(
            f"{source} has no item to read among {listing(present) or 'its columns'}. Check its header, and "
            "--items and --ignore."
        )
    return chosen


def choose_columns(table: Table, roles: Roles, key: Key | None, reading: Reading) -> Choice:
    """The columns of a wide table that are items, with notices about those set aside."""
    columns = chosen_items([c for c in roles.others(table) if c != ROW_NAMES], table.name, reading)
    if table.maxima:
        return Choice(chosen_items(list(table.maxima), table.name, reading), roles.person)
    step = table.frame.height // SAMPLE
    sample = Table(
        table.frame[np.arange(0, table.frame.height, step)] if step > 1 else table.frame,
        table.name,
        decimal=table.decimal,
    )
    found = Strangers({})
    if key is not None:
        aside = dict.fromkeys(_not_in_key(sample, columns, key, reading), "not in the key")
    elif reading.items:
        aside = {}
    else:
        numbers, text = _numeric_columns(sample, columns, reading, table)
        found = find_strangers(numbers)
        aside = {c: found.aside.get(c, "text") for c in columns if c in found.aside or c in text}
        if len(aside) == len(columns):
            raise InputError(
                f"{table.name} has no column of scores: it has {listing(columns)}. If the cells are answers, give "
                "their key with --key; for a fixed-width file, add --answer-start; or name the items with --items."
            )
    notices = [
        f"{table.name}: scored as items, though {remark}: "
        f"{listing(c for c in columns if found.remarks.get(c) == remark)}. Leave out any that is no item with --ignore."
        for remark in dict.fromkeys(found.remarks.values())
    ]
    person = roles.person or next((column for column in aside if _holds_ids(table, column, aside[column])), None)
    if person in aside:
        del aside[person]
        notices.append(f"{table.name}: the ids are taken from the column {person}. --id-column names another.")
    if aside:
        reasons = "; ".join(
            f"{listing((column for column in aside if aside[column] == reason), most=20)} ({reason})"
            for reason in dict.fromkeys(aside.values())
        )
        notices.insert(0, f"{table.name}: set aside as not being items: {reasons}.")
    items = [column for column in columns if column not in aside and column != person]
    return Choice(items, person, tuple(found.doubtful), tuple(notices))


def likely_items(table: Table, columns: Sequence[str], count: int) -> list[str]:
    """The columns for a key that has no names: all, or else the `count` that look most like items."""
    patterns = Counter(map(name_pattern, columns))
    plain = [column for column in columns if not is_about_persons(column) and not _holds_ids(table, column, "")]
    numbered = [column for column in columns if patterns[name_pattern(column)] > 1]
    choices = [plain, numbered] if 2 * len(plain) > len(columns) else [list(columns), plain, numbered]
    return next((choice for choice in choices if len(choice) == count), plain)


def holds_answers(table: Table, key: Key) -> bool:
    """False if the cells are marks, among which no more than half of the key's different answers occur."""
    sample = Table(table.frame.head(SAMPLE), table.name)
    keyed = [c for c in table.frame.columns if any(key.entries[k].answers for k in key.rows.get(fold(c), {}).values())]
    seen = set().union(*(_answers(sample, column) for column in keyed))
    right = set().union(*(entry.answers for entry in key.entries))
    return not seen & {"0"} or 2 * len(right & seen) > len(right)


def _names_occasions(table: Table, column: str, person: str | None) -> bool:
    """A column `season` could be an item too. It is none if it holds words, or if persons have several rows."""
    filled = table.where(table.filled_rows())
    cells = filled.text(column)
    repeated = person is not None and filled.frame[person].is_duplicated().any()
    return repeated or (not cells.has_nulls() and bool(cells.str.contains(r"^[A-Za-z]{3}").all()))


def _holds_ids(table: Table, column: str, reason: str) -> bool:
    """The first column is the id if it is different in every row, and is neither a name nor a total."""
    if column != table.frame.columns[0] or is_about_persons(column) or "sum" in reason:
        return False
    cells = table.where(table.filled_rows()).text(column)
    return not cells.has_nulls() and cells.n_unique() == len(cells) and (len(cells) > 5 or reason == "text")


def _not_in_key(sample: Table, columns: list[str], key: Key, reading: Reading) -> list[str]:
    items, others = [c for c in columns if c in key], [c for c in columns if c not in key]
    if not items:
        raise InputError(
            f"None of the columns of {sample.name} ({listing(columns)}) is in {key.name} "
            f"({listing(key.items)}). Name the items alike in both."
        )
    patterns = {name_pattern(item) for item in items}
    options = set().union(*(_answers(sample, item) for item in items)) if others else set()
    for column in others:
        answers = set() if is_about_persons(column) else _answers(sample, column)
        if reading.items or name_pattern(column) in patterns or len(answers & options) > len(answers) / 2:
            raise InputError(
                f"{sample.name}, column {column} looks like an item, but {key.name} has no entry for it. Add it to "
                f"the key (with a blank key if it holds scores), or leave it out with --ignore {column}."
            )
    return others


def _answers(sample: Table, column: str) -> set[str]:
    return {plain_answer(cell) for cell in as_text(sample.frame[column].unique()).drop_nulls()}


def _numeric_columns(
    sample: Table, columns: list[str], reading: Reading, table: Table
) -> tuple[dict[str, Floats], list[str]]:
    """The columns that are mostly numbers, and those that are text. Answers without a key are refused."""
    numbers, text = {}, []
    for column in columns:
        cells = sample.frame[column]
        values, unread = parse_numbers(cells, sample.decimal)
        if codes := {**table.reasons.get(column, {}), **declared_codes(reading)}:
            spellings = [cell for cell in as_text(cells.unique()).drop_nulls() if plain_answer(cell) in codes]
            coded = as_text(cells).is_in(spellings).fill_null(False).to_numpy()
            values, unread = np.where(coded, np.nan, values), unread & ~coded
        if unread.sum() <= np.isfinite(values).sum():
            numbers[column] = values
        else:
            text.append(column)
    patterns = Counter(map(name_pattern, columns))
    answers = [
        column
        for column in text
        if not is_about_persons(column)
        and not (numbers and _holds_ids(table, column, "text"))
        and (patterns[name_pattern(column)] > 1 or np.mean([len(a) == 1 for a in _answers(sample, column)]) > 0.5)
    ]
    if answers:
        row = int(np.argmax(parse_numbers(table.frame[answers[0]], table.decimal)[1]))
        raise InputError(
            f"{table.name}: {listing(answers)} hold answers or text, not scores (in row "
            f"{table.row_number(row)}, {shown(table.text(answers[0])[row])}). Give the answer key with --key, or leave "
            "such columns out with --ignore."
        )
    return numbers, text
