"""What wide and long tables are read with alike: the persons' labels, the markers and the answers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from samescale.data.cells import fold, plain_answer
from samescale.data.key import Entry, Key
from samescale.data.reading.columns import Roles
from samescale.data.reading.marking import Markers, Status, declared_codes
from samescale.data.sheet import Labels
from samescale.data.table import Table, as_text, encode
from samescale.errors import counted
from samescale.numerics.arrays import Numbers
from samescale.options.reading import Reading

BLANKS = (Status.BLANK, Status.OMITTED, Status.NOT_REACHED, Status.NOT_GIVEN)


def markers_for(key: Key | None, reading: Reading, table: Table) -> Markers:
    return Markers(key.entries if key else (Entry(),), declared_codes(reading), table.decimal)


def person_labels(table: Table, person: str | None, roles: Roles) -> pl.DataFrame:
    """The columns person, form, group and kept, as far as the table has them."""
    labels = {}
    for role, column in (("person", person), ("form", roles.form), ("group", roles.group)):
        if column:
            cells = table.cells(column)
            whole = role == "person" and cells.dtype.is_integer() and not cells.has_nulls()
            labels[role] = cells if whole else table.labels(column)
    if roles.kept:
        labels["kept"] = pl.DataFrame([table.text(column) for column in roles.kept]).to_struct()
    return pl.DataFrame(labels)


def design_labels(people: pl.DataFrame, roles: Roles) -> tuple[Labels | None, Labels | None, pl.DataFrame | None]:
    def encoded(role: str) -> Labels | None:
        if role not in people.columns:
            return None
        names, numbers = encode_names(people[role])
        return names, numbers.astype(np.int32)

    return encoded("form"), encoded("group"), people["kept"].struct.unnest() if roles.kept else None


def encode_names(labels: pl.Series) -> Labels:
    """Names that differ only in letter case or a full stop at the end are one, spelt as it most often is."""
    spellings, spelling = encode(labels)
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(fold(name).rstrip("."), len(places)) for name in spellings], dtype=np.int64)
    if len(places) == len(spellings):
        return spellings, spelling
    by_use = np.argsort(-np.bincount(spelling), kind="stable")
    commonest = by_use[np.unique(numbers[by_use], return_index=True)[1]]
    return tuple(spellings[k] for k in commonest), numbers[spelling]


def keyed_items(items: Sequence[str], key: Key | None, wanted: Sequence[str] | None) -> list[str]:
    chosen = [item for item in items if wanted is None or item in wanted]
    return [i for i in chosen if key and any(key.entries[row].answers for row in key.rows.get(fold(i), {}).values())]


def plain_answers(cells: pl.Series) -> pl.Series:
    spellings, spelling = encode(as_text(cells).fill_null(""))
    return pl.Series(cells.name, [plain_answer(cell) or None for cell in spellings], pl.String).cast(pl.Categorical)[
        spelling
    ]


def count_double_marks(status: Numbers) -> int:
    return int(np.count_nonzero(status == Status.DOUBLE_MARK.value))


def double_mark_notices(table: Table, count: int) -> list[str]:
    return [f"{table.name}: {counted(count, 'double mark')} scored as wrong."] if count else []
