"""The item bank as users hold it: `ss.Bank`."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from samescale.bank import changes, queries
from samescale.bank.database import reading, writing
from samescale.errors import InputError, counted, listing
from samescale.models.core.model import Model
from samescale.numerics.blas import one_blas_thread
from samescale.numerics.cluster import on_cluster
from samescale.report.content import Summary
from samescale.workflows.families import model_class
from samescale.workflows.record import Job
from samescale.workflows.result import Result


class Bank:
    """Items on one scale, in one SQLite file. The first `add` makes the file. No candidate's data go into it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Bank({str(self.path)!r})"

    def add(self, file: Any, *, name: str, then: Callable[[Result], object] | None = None, **options: Any) -> Result:
        """Add an administration's responses and score its candidates; or add item parameters, or assembled forms.

        The options are those of the command line; the first addition of responses needs `model`. `then` is
        called with the result just before the bank changes, and if it raises, the bank stays as it is.
        """
        from samescale.workflows.bank.addition import prepare

        while True:
            with one_blas_thread(), on_cluster(options.get("scheduler")):
                last, addition, result = prepare(self.path, file, name, options)
            if then is not None:
                then(result)
            with writing(self.path) as connection:
                # If another writer got in first, the link was made to a bank that is no more.
                if queries.state(connection).last == last:
                    changes.record(connection, addition)
                    return result

    def undo(self, name: str | None = None) -> Result:
        """Take the last addition out. If `name` is given, the last addition must have that name."""
        self._state()
        with writing(self.path) as connection:
            state = queries.state(connection)
            if name not in (None, state.name):
                raise InputError(f"The last addition to {self.path} is {state.name}, and only the last can be undone.")
            changes.remove(connection, state.last)
            left = queries.state(connection)
        now = f"The last addition is now {left.name}." if left.last else "The bank is now empty."
        return self._result("undo", [f"{state.name} has been taken out. {now}"], {})

    def export(self) -> Result:
        """The tables `items` and `forms`."""
        items, forms = self.items, self.forms
        sizes = counted(items["item"].n_unique(), "item"), counted(forms["form"].n_unique(), "form")
        statuses = items.unique("item")["status"].value_counts().sort("status")
        facts = [(status.capitalize(), f"{count:,}") for status, count in statuses.iter_rows()]
        return self._result("export", [f"{sizes[0]} and {sizes[1]}."], {"items": items, "forms": forms}, facts)

    def history(self) -> Result:
        """The table `history`: a row for each addition, with its link, its dropped anchors and its inputs."""
        with reading(self.path) as connection:
            table = queries.history(connection)
        if table.is_empty():
            self._state(may_be_empty=True)
        facts = [(row["name"], _describe(row)) for row in table.tail(15).iter_rows(named=True)]
        return self._result("history", [f"{counted(table.height, 'addition')}."], {"history": table}, facts)

    @property
    def items(self) -> pl.DataFrame:
        """The table of item parameters, with each item's status, use and content."""
        kind = model_class(self._state().model)
        with reading(self.path) as connection:
            table, described = kind(queries.estimates(connection)).items, queries.descriptions(connection)
        described = described.drop(set(table.columns) - {"item"}, strict=False)
        return table.join(described, on="item", maintain_order="left")

    @property
    def forms(self) -> pl.DataFrame:
        """`form` and `item`: the scored items of every form that has been given."""
        return self.forms_named(None)

    def forms_named(self, names: Sequence[str] | None) -> pl.DataFrame:
        with reading(self.path) as connection:
            return queries.forms(connection, names)

    def parameters(self, items: Sequence[str] | None = None) -> Model:
        """The banked values as a model: of all items, or of those named that the bank has."""
        kind = model_class(self._state().model)
        with reading(self.path) as connection:
            estimates = queries.estimates(connection, items)
            if not estimates.names:
                raise InputError(f"None of these items is in the bank {self.path}. Name them as the bank does.")
            return kind(estimates)

    def cautions(self, items: Sequence[str]) -> list[str]:
        """Notices on those of these items whose banked values are known to be unsound."""
        remedies = {
            "drifted": "Its values from before the drift are used. To use the later ones, undo the addition that "
            "found it, and make it again with --refresh.",
            "doubtful": "Its values come from a key that looked wrong. Undo that addition, and make it again with "
            "the right key.",
        }
        with reading(self.path) as connection:
            found = {status: queries.with_status(connection, items, status) for status in remedies}
        return [f"The bank marks {item} as {status}. {remedies[status]}" for status in found for item in found[status]]

    def forms_meant(self, name: str) -> list[str]:
        """The banked forms that a name stands for: a form's own, `ADDITION/FORM`, or all those of an addition."""
        with reading(self.path) as connection:
            owners = queries.form_owners(connection)
        full = {form if form.startswith(f"{owner}/") else f"{owner}/{form}": form for form, owner in owners}
        if name in full:
            return [full[name]]
        if name not in full.values():
            return [form for form, owner in owners if owner == name]
        namesakes = {path: form for path, form in full.items() if path.endswith(f"/{name}")}
        if name not in {owner for _, owner in owners} and len(self.distinct_forms(list(namesakes.values()))) > 1:
            raise InputError(
                f"{self.path} has different forms called {name}. Say which is meant: {listing(namesakes)}."
            )
        return [name]

    def form_meant(self, name: str) -> str:
        """The one banked form that a name stands for; the name itself if it stands for none."""
        if len(found := self.distinct_forms(self.forms_meant(name))) > 1:
            raise InputError(f"The addition {name} has several forms. Say which is meant: {listing(found)}.")
        return found[0] if found else name

    def distinct_forms(self, names: Sequence[str]) -> list[str]:
        """Of banked forms that have the same scored items, the first."""
        forms = self.forms_named(names).group_by("form", maintain_order=True).agg(pl.col("item").sort())
        return forms.unique("item", keep="first", maintain_order=True)["form"].to_list()

    def for_forms(
        self, wanted: Sequence[str], listed: Mapping[str, Sequence[str]]
    ) -> tuple[Model, dict[str, list[str]]]:
        """The parameters that these forms or items need, and the `listed` forms with the wanted banked ones."""
        banked = self.forms_named(None if "all" in wanted else wanted).group_by("form", maintain_order=True).agg("item")
        forms = dict(banked.rows()) | {name: list(items) for name, items in listed.items()}
        try:
            return self.parameters([*wanted, *(item for items in forms.values() for item in items)]), forms
        except InputError:
            return self.parameters(), dict(self.forms.group_by("form", maintain_order=True).agg("item").rows())

    @property
    def model_name(self) -> str:
        return self._state().model

    def _state(self, *, may_be_empty: bool = False) -> queries.State:
        with reading(self.path) as connection:
            state = queries.state(connection)
        if not self.path.exists() or not (state.last or may_be_empty):
            cause = "is empty" if self.path.exists() else "does not exist"
            raise InputError(f"The bank {self.path} {cause}. Start it with samescale bank add, or check the name.")
        return state

    def _result(
        self, command: str, answer: list[str], tables: dict[str, pl.DataFrame], facts: Sequence[tuple[str, str]] = ()
    ) -> Result:
        job = Job(f"bank {command}", {}, {"bank": self.path})
        return Result(job, Summary(f"Bank {self.path}", answer, facts, []), {}, tables)


def _describe(row: dict[str, Any]) -> str:
    parts = [row["added"][:10], counted(row["new_items"], "new item")]
    parts += [counted(row["persons"], "person")] if row["persons"] else []
    parts += [f"mean {row['mean']:z.3f}"] if row["mean"] is not None else []
    parts += [counted(row["anchors"], "anchor")] if row["anchors"] else []
    return ", ".join(parts + ([f"dropped {row['dropped']}"] if row["dropped"] else []))
