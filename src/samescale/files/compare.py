"""Do two result files say the same? Numbers may differ by what another machine's arithmetic does to them."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from samescale.errors import listing

Tolerance = Mapping[str, float]

ARITHMETIC = {"rel_tol": 1e-6, "abs_tol": 1e-7}
STOPPING = {"rel_tol": 1e-4, "abs_tol": 5e-4}
"""Another version's iterations stop at another point near the same optimum. This is below the last reported digit."""
Z_COLUMNS, MAGNIFIED = ("z", "robust_z"), 50
"""These are differences divided by a small spread."""
NOT_RESULTS = ("notices", "convergence")
"""Wording, and the path that an iteration took."""
MOST_COLUMNS = 3


def differences(recorded: Path, fresh: Path, reword: Callable[[str], str], close: Tolerance) -> list[str]:
    """What `recorded` holds that `fresh` does not. `reword` is applied to the text of `fresh`."""
    try:
        if recorded.suffix == ".json":
            then, now = (msgspec.json.decode(path.read_bytes()) for path in (recorded, fresh))
            return list(_of_values(then, now, "", reword, close))
        return _of_tables(_scan(recorded), _scan(fresh), reword, close)
    except (msgspec.DecodeError, UnicodeDecodeError, pl.exceptions.PolarsError):
        return ["it can no longer be read"]


def _of_values(then: Any, now: Any, place: str, reword: Callable[[str], str], close: Tolerance) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for name in then:
            if name not in NOT_RESULTS:
                yield from _of_values(then[name], now.get(name), f"{place}.{name}".lstrip("."), reword, close)
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for k, pair in enumerate(zip(then, now, strict=True)):
            yield from _of_values(*pair, f"{place}[{k}]", reword, close)
    elif isinstance(then, float) and isinstance(now, int | float):
        if not math.isclose(then, now, **close):
            yield _contrast(place, then, now)
    elif then != now and not (isinstance(now, str) and then == reword(now)):
        yield _contrast(place or "the content", then, now)


def _scan(path: Path) -> pl.LazyFrame:
    if path.suffix == ".parquet":
        return pl.scan_parquet(path.absolute(), glob=False).cast(pl.String)
    return pl.scan_csv(path.absolute(), glob=False, infer_schema=False)


def _of_tables(then: pl.LazyFrame, now: pl.LazyFrame, reword: Callable[[str], str], close: Tolerance) -> list[str]:
    columns = then.collect_schema().names()
    if lost := [name for name in columns if name not in now.collect_schema()]:
        return [f"the replay has no column {listing(lost)}"]
    heights = [table.select(pl.len()).collect().item() for table in (then, now)]
    if heights[0] != heights[1]:
        return [_contrast("the number of rows", *heights)]
    found = []
    for k, name in enumerate(columns):
        allowed = {kind: limit * (MAGNIFIED if name in Z_COLUMNS else 1) for kind, limit in close.items()}
        sides = then.select(label=pl.first(), then=pl.nth(k)), now.select(now=pl.selectors.by_name(name))
        cells = pl.concat(sides, how="horizontal").with_row_index("row", offset=2).filter(_unlike(allowed)).collect()
        if (texts := cells["now"].drop_nulls().unique()).cast(pl.Float64, strict=False).is_null().any():
            cells = cells.filter(pl.col("then").ne_missing(pl.col("now").replace(texts, list(map(reword, texts)))))
        if cells.height:
            row, label, *values = cells.row(0)
            more = f" ({cells.height:,} rows differ)" if cells.height > 1 else ""
            found.append(_contrast(f"{name} in row {row} ({columns[0]} {label})", *values) + more)
    return found[:MOST_COLUMNS] + (
        [f"{len(found) - MOST_COLUMNS} more columns differ"] if len(found) > MOST_COLUMNS else []
    )


def _unlike(close: Tolerance) -> pl.Expr:
    """Whole numbers, which may be ids or counts, must be written alike."""
    then, now = pl.col("then"), pl.col("now")
    near = then.cast(pl.Float64, strict=False).is_close(
        now.cast(pl.Float64, strict=False), rel_tol=close["rel_tol"], abs_tol=close["abs_tol"]
    )
    return then.ne_missing(now) & ~(near & then.str.contains("[.e]")).fill_null(False)


def _contrast(place: str, then: Any, now: Any) -> str:
    shown = ["blank" if value is None else str(value)[:80] for value in (then, now)]
    return f"{place} is {shown[0]} in the record and {shown[1]} in the replay"
