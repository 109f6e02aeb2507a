"""Run a recorded job again, and compare."""

import logging
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import signature
from pathlib import Path, PureWindowsPath
from pkgutil import resolve_name
from typing import Any

from samescale._version import __version__
from samescale.bank import past
from samescale.errors import InputError, OutputError, ReplayError, SamescaleError, counted, listing
from samescale.files.compare import ARITHMETIC, STOPPING, Tolerance, differences
from samescale.files.folder import RECORD, file_digest, write_files
from samescale.files.stored import Input, Run, read_run, read_summary
from samescale.files.tables import write_csv
from samescale.report.content import Summary
from samescale.workflows.bank.job import Bank
from samescale.workflows.inputs import is_file, read_responses
from samescale.workflows.record import FILE_OPTIONS, PLACE_OPTIONS, environment
from samescale.workflows.result import Result, writers_of

COMMANDS = ("analyze", "assemble", "calibrate", "convert", "equate", "link", "passmark", "score", "simulate")
BANK_COMMANDS = ("bank add", "bank export", "bank history")
MOST_PER_FILE = 4
_RENDERINGS = ("report.html", "results.xlsx")
"""These show the tables in another form, and vary with the libraries that draw them. Only their hashes are checked."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Replay:
    """A replay that gave the recorded results."""

    overview: Summary
    inputs: list[Path]
    """Where the input files were found."""
    compared: list[str]

    def __repr__(self) -> str:
        return self.overview.text()


def replay(folder: str | os.PathLike[str], *, inputs: str | os.PathLike[str] | None = None) -> Replay:
    """Run the job that is recorded in `folder` again, and raise a `ReplayError` if an input or a result has changed.

    `inputs` is a folder that holds the input files, if they have moved apart from the results. Nothing is changed.
    """
    folder = Path(folder).parent if Path(folder).name == RECORD else Path(folder)
    if not is_file(folder / RECORD):
        raise InputError(f"{folder} holds no {RECORD}. Give the folder that a samescale command wrote its results to.")
    run = read_run(folder / RECORD)
    _check_replayable(run, folder)
    heading = f"The replay of {run.command} in {folder} failed."
    try:
        _log.info("Checking the inputs")
        found = {str(source.path): _locate(source, folder, inputs) for source in run.inputs}
        changed = [*_changed_inputs(run, found)]
        edited = [*_changed_outputs(run, folder)]
        if changed:
            remedy = "Restore the inputs, or give the folder that holds them with --inputs."
            raise ReplayError(heading, changed + edited, remedy)
        places = {given: place for given, place in found.items() if place}
        with tempfile.TemporaryDirectory(prefix="samescale-", ignore_cleanup_errors=True) as scratch:
            compared, differing, notices = _run_and_compare(run, folder, places, Path(scratch))
    except OSError as error:
        raise OutputError(
            f"The replay of {folder} stopped: {error}. Check that the files can be read, and that the folder for "
            "temporary files has room."
        ) from error
    versions = _other_versions(run)
    if edited or differing:
        raise ReplayError(heading, edited + differing, " ".join(["The inputs are unchanged.", *versions]))
    answer = f"The results are reproduced: {counted(len(compared), 'file')} came out the same."
    facts = [("Input", f"{place}: unchanged") for place in places.values()] + [("Compared", ", ".join(compared))]
    overview = Summary(f"Replay of {run.command} in {folder}", [answer], facts, [*versions, *notices])
    return Replay(overview, list(places.values()), compared)


def _check_replayable(run: Run, folder: Path) -> None:
    if any(Path(file).name != file for file in run.outputs):
        raise InputError(f"{folder / RECORD} is damaged: it lists a result outside its folder.")
    if run.command in BANK_COMMANDS and str(run.options.get("bank")) not in _banks(run):
        raise InputError(f"{folder / RECORD} is damaged: its bank is not among its inputs.")
    if run.command not in (*COMMANDS, *BANK_COMMANDS):
        raise InputError(f"{folder / RECORD} records {run.command!r}, which is no command. Upgrade samescale.")
    if roles := list(dict.fromkeys(source.role.rstrip("_") for source in run.inputs if source.path is None)):
        raise InputError(
            f"The job in {folder} cannot be replayed: {listing(roles)} came from memory, and only a hash was recorded. "
            "Write the data to files, and run the job on those."
        )
    if names := [source.path for source in run.inputs if source.absolute is None]:
        raise InputError(
            f"The job in {folder} cannot be replayed: {listing(names)} changed before the results were saved. Run the "
            "job again."
        )


def _locate(source: Input, folder: Path, inputs: str | os.PathLike[str] | None) -> Path | None:
    """The first place where such a file is, whatever it holds: a changed copy must not be excused by its original."""
    given = PureWindowsPath(str(source.path))
    places = [] if inputs is None else [Path(inputs, *given.parts[bool(given.anchor) :]), Path(inputs, given.name)]
    places += [Path(os.path.normpath(folder.resolve() / source.relative))] if source.relative else []
    places += [Path(str(source.absolute)), Path(str(source.path)), folder / given.name]
    return next((place for place in places if is_file(place)), None)


def _changed_inputs(run: Run, found: dict[str, Path | None]) -> Iterator[str]:
    for source in {source.path: source for source in run.inputs}.values():
        if (place := found[str(source.path)]) is None:
            yield f"The input {source.path} is missing. It was at {source.absolute}."
        elif source.additions is not None:
            if past.digest(past.additions(place)[: source.additions]) != source.sha256:
                yield f"The bank {place} has changed: it no longer starts with the additions that the job saw."
        elif (digest := file_digest(place)) != source.sha256:
            yield f"The input {place} has changed: its SHA-256 was {source.sha256[:12]}..., and is {digest[:12]}..."


def _changed_outputs(run: Run, folder: Path) -> Iterator[str]:
    for file, digest in run.outputs.items():
        if not is_file(path := folder / file):
            yield f"{file} is missing."
        elif file_digest(path) != digest:
            yield f"{file} has changed since it was written."


def _run_and_compare(
    run: Run, folder: Path, places: dict[str, Path], scratch: Path
) -> tuple[list[str], list[str], list[str]]:
    """The files compared, what differs in them, and remarks."""
    paths, banks = {given: str(place) for given, place in places.items()}, _banks(run)
    for k, (given, count) in enumerate(banks.items()):
        past.copy_as_of(places[given], count, copy := scratch / f"bank {k}" / places[given].name)
        paths[given] = str(copy)

    def reword(text: str) -> str:
        for given, path in paths.items():
            text = text.replace(path, str(Path(given)))
        return text

    try:
        result = _call(run, paths, folder)
    except SamescaleError as error:
        return [], [f"The job is now refused: {reword(str(error))}"], []
    files = [file for file in run.outputs if file not in _RENDERINGS]
    writers = writers_of(result, report=False, parquet=any(file.endswith(".parquet") for file in files))
    digests = write_files(scratch, {file: writers[file] for file in files if file in writers})
    differing = [f"{file} is no longer written." for file in files if file not in digests]
    close = ARITHMETIC if run.samescale == __version__ else STOPPING
    for file, digest in digests.items():
        if is_file(folder / file) and file_digest(folder / file) != digest:
            differing += _located(file, differences(folder / file, scratch / file, reword, close))
        elif not is_file(folder / file) and run.outputs[file] != digest:
            differing.append(f"{file} does not come out with the recorded hash.")
    if run.command == "bank add":
        given = run.options["bank"]
        differing += _in_bank(places[given], banks[given] + 1, Path(paths[given]), scratch, close)
    said = read_summary(folder / "summary.json").notices
    return files, differing, [f"Not in the record: {text}" for text in map(reword, result.notices) if text not in said]


def _banks(run: Run) -> dict[str, int]:
    return {str(source.path): source.additions for source in run.inputs if source.additions is not None}


def _call(run: Run, paths: dict[str, str], folder: Path) -> Result:
    def options_of(recorded: dict[str, Any]) -> dict[str, Any]:
        return {
            name: paths.get(value, value) if name in FILE_OPTIONS and isinstance(value, str) else value
            for name, value in recorded.items()
            if name not in PLACE_OPTIONS
        }

    def source_of(recorded: Any) -> Any:
        if isinstance(recorded, dict):
            return read_responses(source_of(recorded["read_responses"]), **options_of(recorded["options"]))
        return [source_of(part) for part in recorded] if isinstance(recorded, list) else paths[recorded]

    try:
        keywords = options_of(run.options) | {role: source_of(source) for role, source in run.arguments.items()}
        if run.command in BANK_COMMANDS:
            function = getattr(Bank(keywords.pop("bank")), run.command.removeprefix("bank "))
        else:
            function = resolve_name(f"samescale:{run.command}")
        signature(function).bind(**keywords)
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / RECORD} is damaged: its arguments do not fit {run.command}.") from error
    if run.command == "assemble":
        from samescale.workflows.replay.assembly import reassemble

        return reassemble(folder / ("forms.csv" if "forms.csv" in run.outputs else "forms.parquet"), **keywords)
    result: Result = function(**keywords)
    return result


def _in_bank(bank: Path, count: int, replayed: Path, scratch: Path, close: Tolerance) -> list[str]:
    """What the bank itself holds of an addition is one of its results."""
    if past.additions(bank)[:count] != (expected := past.additions(replayed)):
        return [f"The bank {bank} no longer holds the addition {expected[-1][0]}."]
    past.copy_as_of(bank, count, kept := scratch / "kept" / bank.name)
    tables = [path.with_name(f"{path.name}.csv") for path in (kept, replayed)]
    for path, table in zip((kept, replayed), tables, strict=True):
        write_csv(Bank(path).items, table)
    return _located(f"The bank {bank}", differences(tables[0], tables[1], str, close))


def _located(place: str, found: list[str]) -> list[str]:
    more = [f"{len(found) - MOST_PER_FILE:,} more differences"] if len(found) > MOST_PER_FILE else []
    return [f"{place}: {difference}." for difference in found[:MOST_PER_FILE] + more]


def _other_versions(run: Run) -> list[str]:
    then, now = {"samescale": run.samescale, **run.environment}, {"samescale": __version__, **environment()}
    others = [f"{name} {then[name]} (now {now[name]})" for name in then if now.get(name, then[name]) != then[name]]
    looser = " Between versions of samescale, fractional figures are compared to three decimals."
    return (
        [f"The record was made with {listing(others, 8)}.{looser * (run.samescale != __version__)}"] if others else []
    )
