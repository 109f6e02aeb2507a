"""From a sheet to responses: who took which form, in which group, and what each blank means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from samescale.data.bits import Bits, complement, count_bits, from_bits, no_bits, to_bits
from samescale.data.booklets import Booklets, by_label
from samescale.data.key import Key, stem
from samescale.data.reading.blanks import SAMPLE, sign_of_design
from samescale.data.reading.marking import Status
from samescale.data.responses import Responses
from samescale.data.sheet import Labels, Listed, Sheet, leading, number_rows, pack
from samescale.data.table import encode
from samescale.errors import InputError, counted, listing
from samescale.numerics.arrays import Bools, Floats, Ints, chunks
from samescale.numerics.threads import in_threads
from samescale.options.reading import Reading

SMALLEST_GROUP = 30
"""A form with fewer persons cannot support an ability distribution of its own."""


@dataclass(frozen=True)
class _Forms:
    names: tuple[str, ...]
    of_person: Ints
    on_form: Bools
    scored: Bools
    min_scores: Floats
    max_scores: Floats
    key: pl.DataFrame | None

    def spread(self, per_form: Bools) -> Bits:
        """Each person's form's items."""
        return to_bits(per_form).take(self.of_person, axis=0)

    def keep_within(self, bits: Bits, per_form: Bools) -> Bits:
        """In place, and in chunks: for ten million persons each copy is large."""
        if not per_form.all():
            allowed = to_bits(per_form)
            for span in chunks(bits):
                bits[span] &= allowed.take(self.of_person[span], axis=0)
        return bits


@dataclass(frozen=True)
class _Settled:
    given: Bits | None = None
    """None if everyone was given everything."""
    omits: Bits | None = None
    unreached: Bits | None = None
    unsettled: str = ""
    notices: Sequence[str] = ()


def responses_of_sheet(sheet: Sheet, key: Key | None, reading: Reading) -> Responses:
    """The sheet's blanks are used up."""
    count = len(sheet.items)
    forms = _forms(sheet, key, reading)
    groups, group = sheet.groups or _groups_by_form(sheet, forms)
    on_some_form = np.asarray(forms.on_form.any(axis=0))
    if not (kept := np.flatnonzero(on_some_form)).size:
        raise InputError(f"{sheet.name} holds no answers. Check that it is the right file, and the key.")
    settled = _settle(sheet, forms, reading)
    sheet.blanks.clear()
    given = settled.given
    booklet, first = _booklets([group, forms.of_person] if len(forms.names) > 1 else [group], given)
    layout = np.broadcast_to(kept, (len(first), len(kept))) if given is None else _layout(given[first], on_some_form)
    # Where the only gaps are whole absent persons, the scores are in place already.
    in_place = given is None or (
        not isinstance(sheet.cells, Listed) and np.isin((layout >= 0).sum(1), (0, count)).all()
    )
    scores, rows = sheet.cells.packed(None if in_place else given)
    if forms.key is not None and forms.key["key"].null_count() == 0 and scores.max() == 0 and scores.size > 50:
        raise InputError(
            f"{sheet.name}: not one answer agrees with the key. If the cells are scores already, leave out --key; "
            "else write the answers alike in both."
        )

    def placed(bits: Bits | None) -> Bits | None:
        if bits is None or in_place or given is None:
            return bits
        return _packed_bits(bits, given, count, scores.shape[1])

    return Responses(
        items=tuple(sheet.items[item] for item in kept),
        min_scores=forms.min_scores[kept],
        max_scores=forms.max_scores[kept],
        forms=forms.names,
        on_form=forms.on_form[:, kept],
        scored=forms.scored[:, kept],
        groups=groups,
        sources=(sheet.name,),
        booklets=Booklets(layout, forms.of_person[first].astype(np.int64), group[first].astype(np.int64), 0 * first),
        persons=sheet.persons,
        booklet=booklet,
        scores=scores,
        rows=rows,
        omits=placed(settled.omits),
        unreached=placed(settled.unreached),
        skip_not_reached=reading.skip_not_reached,
        unsettled=settled.unsettled,
        doubtful=sheet.doubtful,
        kept=sheet.kept,
        key=forms.key,
        notices=(*(key.notices if key else ()), *sheet.notices, *settled.notices),
    )


def check_persons(responses: Responses) -> None:
    """Refuse an id that stands twice in one group."""
    hashes = responses.persons.hash().to_numpy(writable=True)
    if len(responses.groups) > 1:
        hashes += responses.booklets.group.astype(np.uint64)[responses.booklet]
    hashes.sort()
    if (hashes[1:] != hashes[:-1]).all():
        return
    people = pl.DataFrame({"id": responses.persons, "group": responses.booklets.group[responses.booklet]})
    twice = people.with_row_index().filter(pl.struct("id", "group").is_duplicated())
    if twice.height:
        person, group = twice["id"][0], twice["group"][0]
        places = [
            f"{responses.sources[responses.booklets.source[responses.booklet[at]]]}, row {responses.rows[at].max()}"
            for at in twice.filter(id=person, group=group)["index"][:2]
        ]
        raise InputError(
            f"The id {person} stands twice in group {responses.groups[group]}: {places[0]} and {places[1]}. "
            "Remove one row, or add a group column if they are different occasions."
        )


def _groups_by_form(sheet: Sheet, forms: _Forms) -> Labels:
    if len(forms.names) == 1 and not sheet.forms:
        return forms.names, forms.of_person
    large = np.bincount(forms.of_person, minlength=len(forms.names)) >= SMALLEST_GROUP
    names = [name if ok else stem(sheet.name) for name, ok in zip(forms.names, large, strict=True)]
    groups, group_of_form = encode(pl.Series(names))
    return groups, group_of_form.astype(np.int32)[forms.of_person]


def _answered(sheet: Sheet) -> Bits:
    return complement(reduce(np.bitwise_or, sheet.blanks.values()), len(sheet.items))


def _forms(sheet: Sheet, key: Key | None, reading: Reading) -> _Forms:
    """A form's items are those that someone on it answered or is said to have omitted, less any that are dropped."""
    names, form = sheet.forms or ((stem(sheet.name),), np.zeros(len(sheet.persons), np.int64))
    on_form = np.ones((len(names), len(sheet.items)), dtype=bool)
    if sheet.blanks:
        seen, on_any = reduce(np.bitwise_or, _declared_omits(sheet), _answered(sheet)), no_bits(*on_form.shape)
        for span in chunks(seen):
            order = by_label(form[span], len(names))
            present, starts = np.unique(form[span][order], return_index=True)
            on_any[present] |= np.bitwise_or.reduceat(seen[span].take(order, axis=0), starts)
        on_form = from_bits(on_any, len(sheet.items))
    low, high = (np.array([own.get(item) for item in sheet.items], dtype=float) for own in (sheet.minima, sheet.maxima))
    low[np.isnan(low)], high[np.isnan(high)] = reading.min_score, reading.max_score
    if key is None:
        return _Forms(names, form, on_form, on_form, low, high, None)
    entry = np.where(on_form, key.lookup(names, sheet.items, sheet.name), -1)
    role = np.array([*(one.role for one in key.entries), "scored"])
    on_form, scored = on_form & (role != "dropped")[entry], on_form & (role == "scored")[entry]
    for item, row in enumerate(entry.max(axis=0).tolist()):
        if row >= 0:
            own = key.entries[row]
            low[item], high[item] = (0, 1) if own.answers else (low[item], high[item])
            low[item] = low[item] if own.min_score is None else own.min_score
            high[item] = high[item] if own.max_score is None else own.max_score
    f, i = np.nonzero(on_form & (entry >= 0))
    used = key.table[entry[f, i]].select(pl.Series("form", names)[f], pl.Series("item", sheet.items)[i], pl.all())
    return _Forms(names, form, on_form, scored, low, high, used)


def _declared_omits(sheet: Sheet) -> list[Bits]:
    return [sheet.blanks[status] for status in (Status.OMITTED, Status.NOT_REACHED) if status in sheet.blanks]


def _settle(sheet: Sheet, forms: _Forms, reading: Reading) -> _Settled:
    if not sheet.blanks:
        return _Settled(None if forms.on_form.all() else forms.spread(forms.on_form))
    given, omits, unreached, unsettled = _answered(sheet), None, None, ""
    answered = from_bits(np.bitwise_or.reduce(given, keepdims=True), len(sheet.items))[0]
    forms.keep_within(given, forms.on_form)
    if declared := _declared_omits(sheet):
        omits = forms.keep_within(reduce(np.bitwise_or, declared).copy(), forms.on_form)
        given |= omits
    present = count_bits(given) > 0
    if reading.blank != "not-given" and Status.BLANK in sheet.blanks:
        blank = forms.keep_within(sheet.blanks[Status.BLANK], forms.scored)
        blank[~present] = 0
        unsettled = _doubt(sheet, forms, blank, present) if reading.blank is None else ""
        if not unsettled and blank.any():
            omits = blank if omits is None else omits | blank
            given |= blank
    if omits is not None and Status.NOT_REACHED in sheet.blanks:
        unreached = sheet.blanks[Status.NOT_REACHED] & omits
    if count_bits(given).min() == len(sheet.items):
        return _Settled(None, omits, unreached, unsettled)
    notices = _blank_notices(sheet, answered | forms.on_form.any(axis=0), present)
    return _Settled(given, omits, unreached, unsettled, notices)


def _doubt(sheet: Sheet, forms: _Forms, blank: Bits, present: Bools) -> str:
    if not (with_blanks := np.flatnonzero(np.bincount(forms.of_person[count_bits(blank) > 0]))).size:
        return ""
    order = by_label(forms.of_person, len(forms.names))
    bounds = np.append(0, np.cumsum(np.bincount(forms.of_person)))
    for form in with_blanks:
        persons, items = order[bounds[form] : bounds[form + 1]], np.flatnonzero(forms.scored[form])
        persons = persons[present[persons]]
        if isinstance(sheet.cells, Listed) and (blank[persons] & ~sheet.cells.listed[persons]).any():
            sign = "persons have rows for different items"
        else:
            if len(persons) > SAMPLE:
                persons = np.random.default_rng(0).choice(persons, SAMPLE, replace=False)
            sample = from_bits(blank[persons], len(sheet.items))[:, items]
            sign = sign_of_design(sample, [sheet.items[item] for item in items])
        if sign:
            return (
                f"{sheet.name}{f', form {forms.names[form]}' if sheet.forms else ''}: {sign}, so the blanks may be "
                "items that were not given. Add a form column, or say what a blank means: --blank not-given, or "
                "--blank omitted to score it 0."
            )
    return ""


def _blank_notices(sheet: Sheet, anyone: Bools, present: Bools) -> list[str]:
    notices = []
    if not anyone.all():
        notices.append(f"nobody answered {listing(np.array(sheet.items)[~anyone])}; taken as not on the form.")
    if absent := np.count_nonzero(~present):
        notices.append(f"{counted(absent, 'wholly blank row')} taken as absent, listed but not scored.")
    return [f"{sheet.name}: {notice}" for notice in notices]


def _booklets(labels: list[Ints], given: Bits | None) -> tuple[Ints, Ints]:
    """Each person's booklet, numbered by first appearance, and each booklet's first person."""
    if given is None and not any(own.any() for own in labels):
        return np.zeros(len(labels[0]), np.int64), np.zeros(1, np.int64)
    return number_rows([*labels, *(() if given is None else given.T)])


def _layout(given: Bits, kept: Bools) -> Ints:
    """The given items of each booklet, numbered among those that are kept."""
    lengths, numbers = count_bits(given), np.cumsum(kept) - 1
    layout = np.full((len(given), max(int(lengths.max()), 1)), -1)
    for span in chunks(np.broadcast_to(kept, (len(given), len(kept))), 1 << 20):
        items = np.flatnonzero(from_bits(given[span], len(kept))) % len(kept)
        layout[span][leading(lengths[span], layout.shape[1])] = numbers[items]
    return layout


def _packed_bits(bits: Bits, given: Bits, count: int, width: int) -> Bits:
    packed = no_bits(len(bits), width)

    def fill(span: slice) -> None:
        part = to_bits(pack(from_bits(bits[span], count), given[span]))
        packed[span, : part.shape[1]] = part

    in_threads(fill, chunks(np.broadcast_to(False, (len(bits), count)), 1 << 20))
    return packed
