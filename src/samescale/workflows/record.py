"""What a job was asked to do, and on what, as it goes into run.json."""

import hashlib
import os
import pickle
import platform
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any

from samescale._version import __version__
from samescale.bank import past
from samescale.bank.database import is_bank
from samescale.data.reading.intake import is_list_of_sources
from samescale.data.responses import Responses
from samescale.files.fixed import data_file_of
from samescale.files.folder import file_digest
from samescale.files.stored import RUN_FORMAT, Input, Run
from samescale.models.core.model import Model
from samescale.options.models import Abilities
from samescale.workflows.inputs import is_file, is_path, stamp

FILE_OPTIONS = ("anchors", "bank", "base_key", "blueprint", "content", "fixed", "forms", "key", "scale")
"""Text in any other option is no file, even if a file happens to have that name."""
PLACE_OPTIONS = ("client", "scheduler")
"""These say where the work is done. They change no result, and a replay must not go there."""
LIBRARIES = ("numpy", "scipy", "polars", "fastexcel", "pyreadstat", "pandas")
"""Those that a result can depend on."""
HASHED_MEANWHILE = 1 << 27
"""Bytes, from which a file is hashed while the job runs."""


@dataclass(frozen=True)
class _File:
    """An input as it stood when the job began. Unless it is large, it is hashed only if the result is saved."""

    role: str
    given: str
    place: Path
    stamp: tuple[int, int] | None
    additions: list[tuple[str, ...]] | None
    digest: Callable[[], str] = field(compare=False)

    def inputs(self) -> list[Input]:
        place = self.place.parent.resolve() / self.place.name
        if self.additions is not None:
            return [Input(self.role, self.given, past.digest(self.additions), str(place), None, len(self.additions))]
        if not is_file(place) or stamp(place) != self.stamp:
            return [Input(self.role, self.given, hashlib.sha256(repr(self.stamp).encode()).hexdigest())]
        found = [Input(self.role, self.given, self.digest(), str(place))]
        if (data := data_file_of(place)) is not None and is_file(data):
            found.append(Input(self.role, str(Path(self.given).with_name(data.name)), file_digest(data), str(data)))
        return found


@dataclass(frozen=True, eq=False)
class Job:
    command: str
    data: Mapping[str, Any]
    """The main inputs by role, as they were given."""
    options: Mapping[str, Any]
    seed: int | None = None
    """If it is set other than by the option of that name."""
    _sources: list[_File | tuple[str, Any]] = field(init=False, default_factory=list)
    _arguments: dict[str, Any] = field(init=False, default_factory=dict)
    _options: dict[str, Any] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for role, source in self.data.items():
            several = is_list_of_sources(source)
            parts = [self._note(role, part) for part in (source if several else [source])]
            self._arguments[role] = parts if several else parts[0]
        self._options.update(self._note_options(self.options))

    @cached_property
    def inputs(self) -> list[Input]:
        return [
            found
            for source in self._sources
            for found in (source.inputs() if isinstance(source, _File) else [_in_memory(*source)])
        ]

    def __getstate__(self) -> dict[str, Any]:
        """The record as it stands, without the inputs themselves."""
        options = {"seed": self.options.get("seed")}
        return {**vars(self), "inputs": self.inputs, "data": {}, "options": options, "_sources": []}

    def run(self, decisions: Mapping[str, Any]) -> Run:
        seed = next(seed for seed in (self.seed, self.options.get("seed"), Abilities.seed) if seed is not None)
        return Run(
            format=RUN_FORMAT,
            samescale=__version__,
            environment=environment(),
            command=self.command,
            arguments=self._arguments,
            options=self._options,
            seed=int(seed),
            inputs=self.inputs,
            decisions=dict(decisions),
            outputs={},
        )

    def also_read(self, role: str, path: Path) -> None:
        """Record a file that the job found beside one of its inputs."""
        self._note(role, path)

    def _note(self, role: str, source: Any) -> Any:
        """Keep the source for `inputs`, and return what stands for it in the record."""
        if is_path(source):
            place = Path(source).absolute()
            held = past.additions(place) if role == "bank" or (is_file(place) and is_bank(place)) else None
            stamped = stamp(place) if is_file(place) else None
            large = held is None and stamped is not None and stamped[0] > HASHED_MEANWHILE
            digest = _hash_meanwhile(place) if large else partial(file_digest, place)
            file = _File(role, os.fspath(source), place, stamped, held, digest)
            if file not in self._sources:
                self._sources.append(file)
            return file.given
        origin = source.origin if isinstance(source, Responses) else None
        if origin and all(is_file(path) and stamp(path) == then for path, then in origin.stamps.items()):
            files = [self._note(role, path) for path in origin.paths]
            return {"read_responses": files, "options": self._note_options(origin.options)}
        self._sources.append((role, source))
        return None

    def _note_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        def is_source(name: str, value: Any) -> bool:
            if is_path(value):
                return name == "bank" or (name in FILE_OPTIONS and is_file(value))
            return hasattr(value, "columns") or isinstance(getattr(value, "model", value), Model)

        return {
            name: self._note(name, value) if is_source(name, value) else value
            for name, value in options.items()
            if value is not None and name not in PLACE_OPTIONS
        }


def environment() -> dict[str, str]:
    """The versions of Python and of the libraries in use, and the kind of machine."""
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in LIBRARIES}
    machine = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    return machine | {name: str(version) for name, version in versions.items() if version}


def _hash_meanwhile(path: Path) -> Callable[[], str]:
    found: list[str] = []

    def work() -> None:
        with suppress(OSError):
            found.append(file_digest(path))

    def wait() -> str:
        thread.join()
        return found[0] if found else file_digest(path)

    # A daemon, so that a refusal or Ctrl-C does not wait for it.
    (thread := Thread(target=work, daemon=True)).start()
    return wait


def _in_memory(role: str, source: Any) -> Input:
    if isinstance(source, Responses):
        source = source.items, source.persons, source.booklets.items, source.booklet, source.scores
    elif isinstance(model := getattr(source, "model", source), Model):
        source = model.estimates.names, model.estimates.values
    digest = hashlib.sha256()
    pickle.dump(source, SimpleNamespace(write=digest.update), protocol=5)
    return Input(role, None, digest.hexdigest())
