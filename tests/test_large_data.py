"""The paths that only large inputs take, forced on small ones, give what the plain paths give."""

import re
import weakref

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import samescale as ss
from samescale.data import batches, packed, responses, sheet
from samescale.files import characters, text
from samescale.models.delta import cohort
from samescale.numerics import threads
from samescale.workflows import checks, families
from support import drawn


@pytest.fixture
def as_if_large(monkeypatch):
    def shrink():
        for module, name, size in (
            (text, "BLOCK", 16_000),
            (characters, "_PIECE", 3000),
            (packed, "LARGE", 5000),
            (packed, "PIECE", 2000),
            (responses, "RUN", 500),
            (sheet, "NUMBERED_AT_ONCE", 700),
            (cohort, "MANY_PERSONS", 100),
            (threads, "TASK", 1),
        ):
            monkeypatch.setattr(module, name, size)

    return shrink


def sitting(persons=3000, first=0, top=1, seed=1):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(persons, 1, 1)) + rng.logistic(size=(persons, 20, top)) + np.linspace(-1, 1, 20)[:, None]
    scores = np.where(rng.random((persons, 20)) < 0.02, np.nan, (logits > 0).sum(axis=2))
    scores[7::500] = np.nan
    frame = pl.DataFrame(scores, [f"Q{first + k}" for k in range(20)], nan_to_null=True).cast(pl.Int8)
    return frame.insert_column(0, pl.Series("id", [f"p{k}" for k in range(persons)]))


def letters(frame):
    wrong = pl.Series(np.random.default_rng(2).choice(list("BCD"), frame.height))
    return frame.with_columns(
        pl.when(column == 1).then(pl.lit("A")).when(column == 0).then(wrong.shuffle(k)).alias(column.name)
        for k, column in enumerate(frame[:, 1:])
    )


@given(st.integers(1, 130), st.sampled_from([1, 3, 100]), st.integers(0, 99))
def test_a_packed_matrix_acts_as_the_array_does(width, top, seed):
    rng = np.random.default_rng(seed)
    plain = rng.integers(0, top + 1, (60, width), dtype=np.int8)
    rows, columns = rng.integers(0, 60, 40), rng.random(width) < 0.5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "PIECE", 50)
        matrix = packed.packed(plain)
        assert isinstance(matrix, packed.Packed)
        for use in (
            *(lambda m, at=at: m[at] for at in (rows, np.s_[5:50], np.s_[rows, :3], np.s_[:, columns], np.s_[:, 0])),
            *(lambda m, at=at: m[at] for at in (3, (3, 0), (rows, rows % width), plain > 0, np.s_[:9, :, None])),
            lambda m: [m.min(), m.max(), m.sum(), *m.sum(axis=0), *m.sum(axis=1), *m.max(axis=0)],
            lambda m: (m == 1) * m.T.astype(float).T,
            lambda m: packed.row_totals(m[:, : width // 2 + 1]),
            lambda m: [packed.row_totals(m, columns), packed.weighted_sums(m, np.arange(width) / 4)],
        ):
            assert_array_equal(np.asarray(use(matrix)), use(plain))
        assert_array_equal(packed.weighted_sums(matrix, np.arange(width) / 4), plain @ np.arange(width) / 4)
        high = np.clip(plain[:3], top // 3, top - top // 4)
        assert (packed.packed(high).min(), packed.packed(high).max()) == (high.min(), high.max())


SPELLINGS = {
    "plain": lambda csv: csv,
    "R": lambda csv: csv.replace(",,", ",NA,").replace(",,", ",NA,"),
    "quoted cells": lambda csv: (
        re.sub(r"[^,\n]+", r'"\g<0>"', csv).replace(",,", ',"",').replace('"D","D"', '",",""""')
    ),
    "numbers with a point": lambda csv: csv.replace(",B", ",2.0").replace(",C,C", ",12.0,.0").replace(",D,D", ",x.0,2"),
    "Windows, no last line end": lambda csv: csv.replace("\n", "\r\n").rstrip(),
    "an empty last column": lambda csv: csv.replace("\n", ",\n"),
    "empty rows, and a footer": lambda csv: csv.replace("\np2000,", "\n" + "," * 20 + "\np2000,") + "Mean" + ",1" * 20,
    "quoted separators": lambda csv: csv.replace("\np1500,", '\n"p,1",').replace("\np2500,", '\n"p 2",'),
    "a quoted separator in a short row": lambda csv: csv.replace("\np1500,", '\n"p,1",A' + ",B" * 18 + "\np1500,"),
    "a long and a short row": lambda csv: csv.replace("\np1500,", "\nx" + ",A" * 20 + ",\ny" + ",A" * 19 + "\np1500,"),
    "other cells": lambda csv: csv.replace(",C,D,B,", ",é, a,BD,").replace(",B,B,B,", ",*,.,a,"),
    "a second header": lambda csv: csv.replace("\np1500,", "\n" + csv.partition("\n")[0] + "\np1500,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("order", ["id first", "id last"])
def test_picking_out_characters_reads_what_parsing_does(tmp_path, as_if_large, spelling, order):
    frame = letters(sitting())
    key = dict.fromkeys(frame.columns[1:], "A")
    if order == "id last":
        frame = frame.select(pl.exclude("id"), "id", form=pl.int_range(pl.len()) % 2)
    (path := tmp_path / "a.csv").write_bytes(SPELLINGS[spelling](frame.write_csv()).encode())
    parsed = ss.read_responses(path, key=key)
    answers = parsed.answers()
    as_if_large()
    picked = ss.read_responses(path, key=key)
    assert isinstance(picked.scores, packed.Packed)
    assert_frame_equal(picked.roster(), parsed.roster())
    assert_frame_equal(picked.answers(), answers)
    assert picked.notices == parsed.notices
    for name in ("scores", "omits", "rows"):
        assert_array_equal(getattr(picked, name), getattr(parsed, name))
    persons = np.array([2900, 3, 1400, 3])
    assert_frame_equal(picked.take(persons).answers(["Q4"]), answers[persons, ["Q4"]])


@pytest.mark.parametrize(("cell", "said"), [("x", "'x' is not a score"), ("9", "the score 9 is above")])
def test_a_bad_cell_far_down_is_found(cli, as_if_large, cell, said):
    as_if_large()
    frame = sitting().cast(pl.String)
    frame[2000, "Q5"] = cell
    assert f"row 2002, item Q5: {said}" in cli.refuse("calibrate", cli.file("a.csv", frame), "--model", "rasch")


@pytest.mark.parametrize(
    ("top", "arguments"),
    [
        (1, "calibrate a.csv --model rasch --skip-not-reached"),
        (1, "calibrate a.csv b.csv --model delta"),
        (3, "calibrate a.csv b.csv --model rasch --max-score 3"),
        (2, "calibrate a.csv --model delta --key trial.csv"),
        (2, "calibrate a.csv --model graded"),
        (1, "equate a.csv b.csv --cut 10"),
        (1, "equate a.csv b.csv --method delta"),
        (1, "equate a.csv b.csv --method tucker"),
        (1, "equate a.csv b.csv --method delta-regression --cut 0.5"),
        (2, "equate a.csv b.csv --method rasch --blank not-given --cut 15 --cut 25 --keep-column Q19"),
        (1, "analyze a.csv"),
    ],
)
def test_jobs_give_the_same_tables_from_packed_scores(cli, as_if_large, top, arguments):
    cli.file("a.csv", sitting(top=top))
    cli.file("b.csv", sitting(first=10, top=top, seed=2))
    cli.file("trial.csv", "item,key,role\n" + "".join(f"Q{k},,{'scored' if k else 'trial'}\n" for k in range(20)))
    plain = cli.run(*arguments.split())
    as_if_large()
    large = cli.run(*arguments.split())
    for table in plain.folder.glob("*.csv"):
        assert_frame_equal(large[table.stem], plain[table.stem], rel_tol=0, abs_tol=1e-6)


def test_scores_are_written_a_few_batches_at_a_time(tmp_path, as_if_large, monkeypatch):
    frame = sitting(30_000).with_columns(school=pl.format("={}", pl.int_range(pl.len()) % 7))
    plain = ss.calibrate(frame, model="delta", keep_column="school")
    plain.save(tmp_path / "plain", report=False)
    as_if_large()
    large, alive, most = ss.calibrate(frame, model="delta", keep_column="school"), weakref.WeakValueDictionary(), []

    def watched(maker):
        batch = maker()
        alive[id(batch)] = batch
        most.append(len(alive))
        return batch

    monkeypatch.setattr(batches, "call", watched)
    large.save(tmp_path / "csv", report=False)
    large.save(tmp_path / "parquet", report=False, parquet=True)
    assert len(most) == 2 * 15
    assert max(most) < 10
    written = (pl.read_csv(tmp_path / folder / "scores.csv") for folder in ("csv", "plain"))
    assert_frame_equal(*written, rel_tol=0, abs_tol=1e-6)
    assert_frame_equal(pl.read_parquet(tmp_path / "parquet" / "scores.parquet"), large.scores)
    assert_frame_equal(large.scores, plain.scores, rel_tol=0, abs_tol=1e-6)
    assert len(list((tmp_path / "parquet").iterdir())) == 6


@pytest.mark.parametrize(("model", "options"), [("rasch", {}), ("delta", {}), ("crm", {"max_score": 3})])
def test_a_bad_score_is_refused_by_the_call_though_scoring_comes_later(as_if_large, monkeypatch, model, options):
    frame = sitting(top=3, persons=6000).fill_null(1)
    fitted = ss.calibrate(frame[:500], model=model, **options)
    as_if_large()
    monkeypatch.setattr(families, "PLOTTED", 10)
    assert "(6,000 in all)" in repr(ss.score(frame, fitted))
    frame[5990, "Q5"] = 8
    with pytest.raises(ss.SamescaleError, match="row 5991, item Q5"):
        ss.score(frame, fitted)


def test_a_result_does_not_follow_later_changes_to_the_array(as_if_large):
    matrix = sitting(6000).drop("id").fill_null(0).to_numpy(order="c")
    as_if_large()
    result, totals = ss.calibrate(matrix, model="rasch"), matrix.sum(axis=1)
    matrix[:] = 0
    assert_array_equal(result.scores["raw"], totals)


def test_each_run_of_persons_has_plausible_values_of_its_own(as_if_large):
    as_if_large()
    model = ss.calibrate(sitting(), model="rasch")
    twins = pl.concat([sitting(1000).drop("id")] * 2)
    draws = ss.score(twins, model, plausible_values=1).scores.drop_nulls("pv1")["pv1"]
    assert draws.n_unique() == len(draws)


def test_many_files_with_one_wrong_key_get_one_notice(cli, monkeypatch):
    monkeypatch.setattr(checks, "IN_ALL", 5000)
    monkeypatch.setattr(checks, "FEWEST_PERSONS", 100)
    simulation = drawn("rasch", forms=1, persons=10_000, length=20, letters=True)
    frame, key = simulation.sittings[0].frame, simulation.key.drop("form", strict=False)
    item, right = key["item"][3], key["key"][3]
    key[3, "key"] = wrong = "A" if right != "A" else "B"
    files = [cli.file(f"region{k}.csv", part) for k, part in enumerate(frame.iter_slices(1000))]
    written = cli.run("calibrate", *files, "--key", cli.file("key.csv", key), "--model", "rasch", "--out", "out")
    changed = frame[item].is_in([right, wrong])
    assert [suspect["scores_changed"] for suspect in written.summary["suspect_keys"]] == [
        changed[first : first + 1000].sum() for first in range(0, 10_000, 1000)
    ]
    (notice,) = (notice for notice in written.summary["notices"] if "looks wrong" in notice)
    assert f"{item} ({right}, not {wrong}) looks wrong on 10 forms" in notice
    assert f"{changed.sum():,} scores" in notice
    report = (written.folder / "report.html").read_text(encoding="utf-8")
    assert "about 500 persons per form" in report
    assert "Options are shown for 6 of the forms" in report


def test_a_wrong_key_is_found_in_a_sample_and_counted_over_everyone(cli, monkeypatch):
    monkeypatch.setattr(checks, "MOST_PERSONS", 1000)
    simulation = drawn("2pl", forms=1, persons=5000, length=20, letters=True)
    frame, key = simulation.sittings[0].frame, simulation.key.clone()
    item, right = key["item"][3], key["key"][3]
    key[3, "key"] = wrong = "A" if right != "A" else "B"
    arguments = cli.file("a.csv", frame), "--key", cli.file("key.csv", key)
    written = cli.run("calibrate", *arguments, "--model", "rasch", "--out", "out")
    (suspect,) = written.summary["suspect_keys"]
    assert (suspect["item"], suspect["proposed"]) == (item, right)
    assert suspect["scores_changed"] == frame[item].is_in([right, wrong]).sum()
    assert "random sample" in (written.folder / "report.html").read_text(encoding="utf-8")
    assert f"The key of {item} looks wrong" in cli.run("score", *arguments, "--with", "out/model.json").notices
