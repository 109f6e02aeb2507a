"""run.json, and what replay makes of it."""

import hashlib
import json
import platform
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import samescale as ss
from samescale.cli import main
from samescale.workflows import record
from samescale.workflows.replay import assembly as replay_assembly
from support import ROOT

EQUATE = "equate base.csv new.csv --key key.csv --cut 12 --method rasch"
CALIBRATE = "calibrate base.csv new.csv --key key.csv --model rasch --out fit --no-report"
ADD = "bank add bank.db {0}.csv --key key.csv --model rasch --name {0}"
JOBS = {
    "equate": [EQUATE],
    "kernel": ["equate base.csv new.csv --key key.csv --cut 12 --method chained-kernel --seed 5"],
    "parquet": [f"{EQUATE} --parquet --xlsx"],
    "passmark": ["passmark base.csv new.csv --key key.csv --cut 12 --cut 15 --model rasch"],
    "calibrate": ["calibrate base.csv new.csv --key key.csv --model 2pl"],
    "fixed": [CALIBRATE, "calibrate new.csv --key key.csv --model rasch --fixed fit/model.json"],
    "score": [CALIBRATE, "score new.csv --key key.csv --with fit/model.json"],
    "convert": [CALIBRATE, "convert fit/items.csv --from Q01,Q02,Q03 --to Q04,Q05,Q06"],
    "link": [CALIBRATE, "link fit/items.csv fit/model.json --method mean-mean"],
    "analyze": ["analyze new.csv --key key.csv --cut 12"],
    "assemble": [CALIBRATE, "assemble fit/items.csv --blueprint plan.toml"],
    "simulate": ["simulate --persons 50 --seed 3"],
    "bank add": [f"{ADD.format('base')} --out first --no-report", ADD.format("new")],
    "bank export": [f"{ADD.format('base')} --out first --no-report", "bank export bank.db"],
    "bank history": [f"{ADD.format('base')} --out first --no-report", "bank history bank.db"],
}


@pytest.fixture
def project(cli, monkeypatch):
    """The working directory: a folder with two forms, one of whose anchors has leaked."""
    folder = cli.folder / "project"
    folder.mkdir()
    drawn = ss.simulate(persons=1000, length=20, step=10, letters=True, leaked=1, leak=1.5, seed=4)
    for name in ("base", "new", "key", "true_faults"):
        drawn.tables[name].write_csv(folder / f"{name}.csv")
    (folder / "plan.toml").write_text("forms = 2\nlength = 8\nseed = 9\n", encoding="utf-8")
    monkeypatch.chdir(folder)
    return folder


def run(cli, *commands):
    for command in commands:
        cli.run(*command.split(), *["--out", "out", "--no-report"] * ("--out" not in command))


def recorded(folder="out"):
    return json.loads(Path(folder, "run.json").read_bytes())


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rewrite(file, change):
    """Change a result and its recorded hash: what another machine or another version might have written."""
    path, content = Path("out", file), recorded()
    if path.suffix == ".csv":
        change(pl.read_csv(path)).write_csv(path)
    else:
        path.write_text(json.dumps(change(json.loads(path.read_bytes()))), encoding="utf-8")
    content["outputs"][file] = sha256(path)
    Path("out/run.json").write_text(json.dumps(content), encoding="utf-8")


def test_the_record_has_versions_options_hashes_and_decisions(cli, project):
    run(cli, EQUATE)
    found = recorded()
    assert (found["format"], found["samescale"], found["command"], found["seed"]) == (1, ss.__version__, "equate", 1)
    assert found["environment"].items() >= {"python": platform.python_version(), "numpy": np.__version__}.items()
    assert found["options"] == {"method": "rasch", "cut": [12], "key": "key.csv"}
    assert {i["relative"]: i["sha256"] for i in found["inputs"]} == {
        f"../{name}": sha256(name) for name in ("base.csv", "new.csv", "key.csv")
    }
    assert found["outputs"] == {path.name: sha256(path) for path in Path("out").iterdir() if path.name != "run.json"}
    assert found["decisions"]["anchors_dropped"] == pl.read_csv("true_faults.csv")["item"].to_list()


@pytest.mark.parametrize("job", JOBS)
def test_every_job_replays_from_elsewhere_after_the_project_has_moved(cli, project, monkeypatch, job):
    run(cli, *JOBS[job])
    monkeypatch.chdir(cli.folder)
    project.rename("archive [2026]")
    before = everything(cli.folder)
    assert main(["replay", "archive [2026]/out"]) == 0, cli.capture.readouterr().err
    printed = cli.capture.readouterr().out
    assert "reproduced" in printed
    assert "Note" not in printed
    assert everything(cli.folder) == before


def test_the_seed_of_a_blueprint_is_recorded(cli, project):
    run(cli, *JOBS["assemble"])
    assert recorded()["seed"] == 9


@pytest.mark.parametrize("flags", ["", "--parquet"])
def test_forms_that_the_search_does_not_find_again_are_checked_instead(cli, project, monkeypatch, flags):
    run(cli, CALIBRATE, f"assemble fit/items.csv --blueprint plan.toml {flags}")
    search = replay_assembly.assemble_forms
    monkeypatch.setattr(replay_assembly, "assemble_forms", lambda pool, plan: search(pool, replace(plan, seed=2)))
    assert "found other forms" in repr(ss.replay("out"))
    if not flags:
        rewrite("forms.csv", lambda table: table.head(-1))
        assert "fail the final check on length" in cli.refuse("replay", "out")


@pytest.mark.parametrize("file", ["new.csv", "key.csv"])
def test_a_changed_input_is_named_even_if_its_original_still_exists(cli, project, file):
    run(cli, EQUATE)
    copy = shutil.copytree(project, cli.folder / "copy")
    (copy / file).write_bytes((copy / file).read_bytes().replace(b",A", b",B", 1))
    assert f"{file} has changed" in cli.refuse("replay", copy / "out")


def test_inputs_that_moved_apart_are_found_with_an_option(cli, project):
    run(cli, EQUATE)
    Path("vault").mkdir()
    Path("base.csv").rename("vault/base.csv")
    assert "base.csv is missing" in cli.refuse("replay", "out")
    assert Path("vault/base.csv") in ss.replay("out", inputs="vault").inputs


def test_results_that_moved_alone_still_find_their_inputs(cli, project, monkeypatch):
    run(cli, EQUATE)
    monkeypatch.chdir(cli.folder)
    (project / "out").rename("elsewhere")
    assert len(ss.replay("elsewhere").inputs) == 3


def test_an_edited_or_deleted_result_is_named_with_its_cell(cli, project):
    run(cli, f"{EQUATE} --out out")
    table = pl.read_csv("out/conversion.csv")
    table.with_columns(equated=pl.when(score=7).then(9.5).otherwise("equated")).write_csv("out/conversion.csv")
    Path("out/report.html").write_bytes(b"All passed.")
    Path("out/scores.csv").unlink()
    with pytest.raises(ss.ReplayError) as raised:
        ss.replay("out")
    assert set(raised.value.differences) == {
        "conversion.csv has changed since it was written.",
        "report.html has changed since it was written.",
        "scores.csv is missing.",
        f"conversion.csv: equated in row 9 (score 7) is 9.5 in the record and {table['equated'][7]} in the replay.",
    }


def test_last_digit_noise_is_no_difference(cli, project):
    run(cli, EQUATE)
    for file in ("conversion.csv", "scores.csv", "items.csv"):
        rewrite(file, lambda table: table.with_columns(pl.col(pl.Float64) * (1 + 1e-9) + 1e-12))
    rewrite("summary.json", lambda summary: summary | {"cut_exact": summary["cut_exact"] + 1e-9})
    assert "conversion.csv" in ss.replay("out").compared


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("conversion.csv", lambda table: table.with_columns(pl.col("se") + 1e-4), "se in row 2 (score 0)"),
        ("conversion.csv", lambda table: table.with_columns(se=None), "is blank in the record"),
        ("scores.csv", lambda table: table.head(-1), "number of rows is 499 in the record and 500"),
        ("anchors.csv", lambda table: table.with_columns(used=True), "is true in the record and false"),
        ("items.csv", lambda table: table.with_columns(gone=1), "no column gone"),
        ("summary.json", lambda summary: summary | {"cut": 3}, "cut is 3 in the record"),
        ("summary.json", lambda summary: summary | {"cut_exact": summary["cut_exact"] + 1e-4}, "cut_exact is"),
    ],
)
def test_a_result_that_comes_out_differently_is_a_difference(cli, project, file, change, message):
    run(cli, EQUATE)
    rewrite(file, change)
    assert message in cli.refuse("replay", "out")


def test_another_version_is_mentioned_and_a_new_column_is_no_difference(cli, project):
    run(cli, EQUATE)
    rewrite("conversion.csv", lambda table: table.drop("se"))
    Path("out/run.json").write_text(json.dumps(recorded() | {"samescale": "0.0.1"}), encoding="utf-8")
    assert "samescale 0.0.1" in repr(ss.replay("out"))


@pytest.mark.parametrize(
    ("change", "refused"), [({"cut_exact": 1e-4}, False), ({"cut_exact": 5e-3}, True), ({"cut": 1}, True)]
)
def test_between_versions_figures_must_agree_as_far_as_they_are_reported(cli, project, change, refused):
    run(cli, EQUATE)
    rewrite("conversion.csv", lambda table: table.with_columns(pl.col("se") + 1e-4))
    rewrite("summary.json", lambda summary: summary | {name: summary[name] + by for name, by in change.items()})
    Path("out/run.json").write_text(json.dumps(recorded() | {"samescale": "0.0.1"}), encoding="utf-8")
    said = cli.refuse("replay", "out") if refused else repr(ss.replay("out"))
    assert "three decimals" in said
    assert ("summary.json: cut" in said) == refused
    assert "conversion.csv: se" not in said


def test_jobs_on_a_bank_replay_after_later_additions(cli, project):
    run(cli, f"{ADD.format('base')} --out first --no-report", "score base.csv --key key.csv --with bank.db")
    run(cli, f"{ADD.format('new')} --refresh --out second --no-report")
    before = sha256("bank.db")
    assert all(ss.replay(folder).compared for folder in ("first", "out", "second"))
    assert sha256("bank.db") == before
    ss.Bank("bank.db").undo()
    assert "no longer holds the addition new" in cli.refuse("replay", "second")
    ss.Bank("bank.db").undo()
    assert "bank.db has changed" in cli.refuse("replay", "out")


def test_a_banked_value_that_was_changed_is_found(cli, project):
    run(cli, ADD.format("base"))
    with closing(sqlite3.connect("bank.db")) as bank:
        bank.executescript("DROP TRIGGER values_stay; UPDATE parameter SET estimates = '[0.123]' WHERE item = 3;")
    assert "is 0.123 in the record" in cli.refuse("replay", "out")


def test_responses_read_in_python_are_recorded_as_their_files(project, monkeypatch):
    monkeypatch.setattr(record, "HASHED_MEANWHILE", 0)
    base, new = (ss.read_responses(Path(f"{name}.csv"), key=Path("key.csv")) for name in ("base", "new"))
    anchors = pl.Series([item for item in base.items if item in new.items][:8])
    result = ss.equate(base, new, cut=np.int64(12), method="rasch", anchors=anchors)
    monkeypatch.chdir(project.parent)
    result.save("saved", report=False)
    assert sorted(path.name for path in ss.replay("saved").inputs) == ["base.csv", "key.csv", "new.csv"]


def test_data_from_memory_get_a_clear_refusal(cli, project):
    ss.analyze("new.csv", key=pl.read_csv("key.csv")).save("one", report=False)
    assert "key came from memory" in cli.refuse("replay", "one")
    ss.calibrate(np.random.default_rng(1).integers(0, 2, (60, 6)), model="delta").save("two", report=False)
    assert "files came from memory" in cli.refuse("replay", "two")


def test_a_file_changed_between_the_job_and_its_saving_is_not_passed_off_as_the_input(cli, project):
    result = ss.analyze("new.csv", key="key.csv")
    shutil.copy("base.csv", "new.csv")
    result.save("out", report=False)
    assert "new.csv changed before the results were saved" in cli.refuse("replay", "out")


def test_an_option_that_happens_to_name_a_file_is_no_input(cli, project):
    Path("rasch").write_bytes(b"")
    run(cli, EQUATE)
    assert len(ss.replay("out").inputs) == 3


def test_the_data_file_of_a_control_file_is_an_input(cli):
    rows = ["".join(map(str, row)) for row in np.random.default_rng(1).integers(0, 2, (40, 6))]
    cli.file("a.dat", "\n".join(f"{k:03}{row}" for k, row in enumerate(rows)))
    cli.file("a.con", "NI=6\nITEM1=4\nDATA=a.dat\n&END\n")
    run(cli, "analyze a.con")
    cli.file("a.dat", "001111111")
    assert "a.dat has changed" in cli.refuse("replay", "out")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade samescale"),
        ({"command": "bank undo"}, "no command"),
        ({"arguments": {"base": "other.csv"}}, "damaged"),
        ({"inputs": 3}, "not a run.json"),
        ({"options": {"key": "key.csv", "method": "rasch", "cut": 14}}, "base_cut is 12 in the record and 14"),
    ],
)
def test_a_record_that_is_newer_or_damaged_is_refused(cli, project, change, message):
    run(cli, EQUATE)
    Path("out/run.json").write_text(json.dumps(recorded() | change), encoding="utf-8")
    assert message in cli.refuse("replay", "out")
    assert "holds no run.json" in cli.refuse("replay", ".")


def test_a_format_1_record_replays():
    assert ss.replay(ROOT / "tests/stored/run-1/out").compared[:2] == ["items.csv", "options.csv"]
