"""Item statistics, the key check and differential item functioning."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.special import expit

import samescale as ss
from samescale.data import packed
from samescale.data.analysis.dif import ets_classes
from support import largest_gap, patterns

LETTERS = np.array(list("ABCD"))


def sitting(seed, persons=300, length=40):
    """Letters from a 3PL whose wrong options differ in popularity; and the key."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.lognormal(0.1, 0.3, length), rng.uniform(-2, 2, length), rng.uniform(0, 0.25, length)
    right = rng.random((persons, length)) < c + (1 - c) * expit(a * (rng.standard_normal((persons, 1)) - b))
    slip = 1 + np.argmax(np.log(rng.dirichlet([2, 2, 2], length)) + rng.gumbel(size=(persons, length, 3)), axis=2)
    key, names = rng.integers(0, 4, length), [f"Q{k + 1}" for k in range(length)]
    frame = pl.DataFrame(LETTERS[(key + slip * ~right) % 4], schema=names, orient="row")
    return frame, dict(zip(names, LETTERS[key].tolist(), strict=True))


def miskeyed(key, item, by=1):
    return key | {item: "ABCD"[("ABCD".index(key[item]) + by) % 4]}


def marked(frame, key):
    return frame.select((pl.col(item) == answer).fill_null(False) for item, answer in key.items()).to_numpy() * 1


def two_groups(persons, shifts, length=12, seed=5, steps=1):
    """The group b is weaker by 0.7, and the first items are harder for it by `shifts`."""
    rng = np.random.default_rng(seed)
    focal = np.arange(persons) % 5 < 2
    theta = rng.standard_normal(persons) - 0.7 * focal
    harder = focal[:, None] * np.pad(shifts, (0, length - len(shifts)))
    scores = rng.binomial(steps, expit(theta[:, None] - rng.uniform(-1, 1, length) - harder))
    frame = pl.DataFrame(scores, schema=[f"Q{k + 1}" for k in range(length)], orient="row")
    return frame.with_columns(school=np.where(focal, "b", "a"))


def test_item_statistics_equal_the_textbook_formulas():
    frame, key = sitting(1, length=12)
    frame = frame.with_columns(
        pl.when(pl.int_range(300) % 10 > 0).then("Q2"), pl.when(pl.int_range(300) > 5).then("Q12")
    )
    x, result = marked(frame, key), ss.analyze(frame, key=key, blank="omitted")
    total, covariance = x.sum(axis=1), np.cov(x.T)

    def alpha(x):
        return x.shape[1] / (x.shape[1] - 1) * (1 - x.var(axis=0).sum() / x.sum(axis=1).var())

    between = covariance - np.diag(np.diag(covariance))
    lambda2 = (between.sum() + np.sqrt(12 / 11 * (between**2).sum())) / covariance.sum()
    assert (result.alpha, result.reliability) == approx((alpha(x), lambda2), abs=1e-9)
    assert result.sem == approx(total.std(ddof=1) * np.sqrt(1 - lambda2), abs=1e-9)
    expected = {
        "proportion": x.mean(axis=0),
        "sd": x.std(axis=0, ddof=1),
        "correlation": [np.corrcoef(own, total - own)[0, 1] for own in x.T],
        "alpha_without": [alpha(np.delete(x, k, axis=1)) for k in range(12)],
        "omitted": np.eye(12)[1] * 0.1,
        "not_reached": np.eye(12)[11] * 0.02,
    }
    for column, values in expected.items():
        assert largest_gap(result.items[column], values) < 1e-9, column


def test_options_are_counted_by_their_score_on_the_other_items():
    frame, key = sitting(2, length=12)
    x = marked(frame, key)
    rest = x.sum(axis=1) - x[:, 3]
    for row in ss.analyze(frame, key=key).options.filter(item="Q4").iter_rows(named=True):
        chose = (frame["Q4"] == row["option"]).to_numpy()
        assert (row["n"], row["score"]) == (chose.sum(), row["option"] == key["Q4"])
        assert (row["mean_rest"], row["correlation"]) == approx((rest[chose].mean(), np.corrcoef(chose, rest)[0, 1]))
        # Ties are shared out, which is to give each person the mean of those with the same rest.
        pooled = np.array([chose[rest == own].mean() for own in np.sort(rest)])
        assert [row[f"group_{k}"] for k in range(1, 6)] == approx(pooled.reshape(5, -1).mean(axis=1))


def test_trial_and_dropped_items_stay_out_of_the_total():
    frame, key = sitting(3, length=12)
    table = pl.DataFrame({"item": list(key), "key": list(key.values()), "role": ["trial", "dropped"] + ["scored"] * 10})
    x, result = marked(frame, key), ss.analyze(frame, key=table)
    total = x[:, 2:].sum(axis=1)
    assert result.reliability_by_form["items", "mean"].row(0) == approx((10, total.mean()))
    assert result.alpha == approx(10 / 9 * (1 - x[:, 2:].var(axis=0).sum() / total.var()))
    assert result.items["item"].to_list() == ["Q1", *list(key)[2:]]
    assert result.items["role", "correlation"].row(0) == ("trial", approx(np.corrcoef(x[:, 0], total)[0, 1]))


def test_an_item_is_analysed_on_those_who_were_given_it():
    frame, key = sitting(4, length=10)
    x = marked(frame, key).astype(float)
    x[::2, 0] = np.nan
    items = ss.analyze(x).items
    assert items["n", "proportion"].row(0) == approx((150, np.nanmean(x[:, 0])))
    assert items["correlation"][0] == approx(np.corrcoef(x[1::2, 0], x[1::2, 1:].sum(axis=1))[0, 1])


def test_a_wrong_key_is_found_95_times_in_100_at_300_candidates_and_a_sound_test_is_left_alone():
    found = alarms = 0
    for seed in range(100):
        frame, key = sitting(seed)
        item = f"Q{seed % 40 + 1}"
        suspects = ss.analyze(frame, key=miskeyed(key, item, 1 + seed % 3)).summary.get("suspect_keys", [])
        found += [(row["item"], row["proposed"]) for row in suspects] == [(item, key[item])]
        alarms += bool(ss.analyze(frame, key=key).notices)
    assert found >= 95
    assert alarms <= 1


def test_the_notice_counts_whose_result_would_change(cli):
    frame, key = sitting(7)
    wrong = miskeyed(key, "Q9")
    now, corrected = (marked(frame, own).sum(axis=1) for own in (wrong, key))
    rises, falls = ((now < 22) & (corrected >= 22)).sum(), ((now >= 22) & (corrected < 22)).sum()
    written = cli.run("analyze", cli.file("a.csv", frame), "--key", "".join(wrong.values()), "--cut", 22)
    assert f"change {(now != corrected).sum()} scores" in written.printed
    assert f"({rises} to pass, {falls} to fail)" in written.notices
    assert written.summary["suspect_keys"][0]["results_changed"] == rises + falls > 0
    assert written["items"].filter(flag="wrong key?")["item", "proposed_key"].rows() == [("Q9", key["Q9"])]


def test_a_key_shifted_by_a_row_is_recognised():
    frame, key = sitting(8)
    assert "shifted by a row" in ss.analyze(frame, key=np.roll(list(key.values()), 1).tolist()).notices[0]


def test_without_answers_a_reversed_item_is_still_named():
    frame, key = sitting(9)
    x = marked(frame, key)
    item = np.argmin(np.abs(x.mean(axis=0) - 0.6))
    x[:, item] = 1 - x[:, item]
    assert f"do worse on {item + 1} " in ss.analyze(x).notices[0]


def test_a_wrong_key_is_reported_on_its_way_into_a_bank(tmp_path):
    frame, key = sitting(10)
    result = ss.Bank(tmp_path / "bank.db").add(frame, name="2026", model="rasch", key=miskeyed(key, "Q3"))
    assert "The key of Q3 looks wrong" in result.notices[0]


def test_mantel_haenszel_agrees_with_r():
    # R 4: mantelhaen.test(table(school, -x[, j], rowSums(x))) for j in 1:3, without strata of one person.
    odds, chi_square, error = np.transpose(
        [
            (3.122476997, 38.768605027, 0.187339742),
            (0.558376350, 13.250495758, 0.158584163),
            (0.935989918, 0.122604631, 0.155028512),
        ]
    )
    dif = ss.analyze(two_groups(1000, [0.9, -0.5]), dif="school", no_purify=True).dif.head(3)
    assert largest_gap(dif["odds_ratio"], odds) < 1e-7
    assert largest_gap(dif["chi_square"], chi_square) < 1e-7
    assert largest_gap(dif["delta"], -2.35 * np.log(odds)) < 1e-7
    assert largest_gap(dif["delta_se"], 2.35 * error) < 1e-7


@pytest.mark.parametrize(
    ("delta", "error", "p", "expected"),
    [
        (0.99, 0.1, 0, "A"),
        (2, 1.2, 0.1, "A"),
        (-1, 0.1, 0, "B"),
        (1.49, 0.1, 0, "B"),
        (1.6, 0.4, 0, "B"),
        (-1.5, 0.3, 0, "C"),
    ],
)
def test_classes_follow_the_ets_rules(delta, error, p, expected):
    assert ets_classes(np.array([delta]), np.array([error]), np.array([p])) == [expected]


def test_dif_recovers_known_shifts_and_is_not_fooled_by_a_weaker_group():
    shifts = [0.9, 0.9, 0.9, -0.53]
    results = [ss.analyze(two_groups(20_000, shifts, length=20, seed=seed), dif="school") for seed in range(10)]
    truth, result = -2.35 * np.pad(shifts, (0, 16)), results[0]
    z = np.array([(own.dif["delta"] - truth) / own.dif["delta_se"] for own in results])
    assert np.abs(z.mean(axis=0)).max() < 3 / np.sqrt(10)
    assert z.std() == approx(1, abs=0.15)
    assert result.summary["dif"] == {"B": ["Q4"], "C": ["Q1", "Q2", "Q3"]}
    assert result.dif["favours"].to_list() == [*"aaab", *[None] * 16]


def test_dif_on_partial_credit_items_and_with_another_reference():
    dif = ss.analyze(two_groups(4000, [0.9], steps=3), dif="school", reference_group="B").dif
    assert dif["class"].to_list() == ["C", *"A" * 11]
    assert dif["reference", "favours"].row(0) == ("b", "a")


@pytest.mark.parametrize("blank", ["omitted", "not-given"])
def test_large_data_held_in_bits_give_the_same_tables(cli, monkeypatch, blank):
    frame, key = sitting(11, persons=600, length=12)
    frame = frame.with_columns(pl.when(pl.int_range(600) % 7 > 0).then("Q2"), school=pl.int_range(600) % 2)
    arguments = "analyze", cli.file("a.csv", frame), "--key", "".join(miskeyed(key, "Q5").values()), "--dif", "school"
    plain = cli.run(*arguments, "--blank", blank)
    monkeypatch.setattr(packed, "LARGE", 100)
    monkeypatch.setattr(packed, "PIECE", 100)
    in_bits = cli.run(*arguments, "--blank", blank)
    for table in ("items", "options", "dif", "reliability_by_form"):
        assert_frame_equal(in_bits[table], plain[table], rel_tol=1e-9)
    assert in_bits.notices == plain.notices


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dif", "region"], "region"),
        (["--dif", "school", "--reference-group", "c"], "has only a and b"),
        (["--reference-group", "a"], "--dif"),
        (["--dif", "school"], "nothing can be compared"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(cli, options, message):
    assert message in cli.refuse("analyze", cli.file("a.csv", two_groups(15, [0])), *options)


@pytest.mark.parametrize("rows", [["1"], ["1", "0"], ["101"], ["11", "11", "11"], ["000", "000"], ["10", "..", "01"]])
def test_tiny_and_constant_data_give_a_report(cli, rows):
    written = cli.run("analyze", cli.file("a.csv", patterns(*rows)), "--out", "out")
    assert written["items"].height == len(rows[0])
    assert "item statistics are rough" in written.notices


@pytest.mark.parametrize("not_given", [0.0, 0.1])
def test_blanks_and_options_of_a_long_form_equal_a_plain_count(not_given, monkeypatch):
    monkeypatch.setattr("samescale.data.analysis.options.THREAD_CELLS", 1000)
    rng = np.random.default_rng(8)
    cells = rng.choice(["A", "B", "C", "", "9"], (300, 70), p=[0.4 - not_given, 0.2, 0.1, 0.3, not_given])
    frame = pl.DataFrame(cells, [f"Q{k}" for k in range(70)], orient="row")
    result = ss.analyze(frame, key=["A"] * 70, not_given_codes="9")
    given, blank = (cells != "9").sum(axis=0), cells == ""
    unreached = blank & (np.isin(cells, ["A", "B", "C"])[:, ::-1].cumsum(axis=1)[:, ::-1] == 0)
    assert largest_gap(result.items["not_reached"], unreached.sum(axis=0) / given) < 1e-12
    assert largest_gap(result.items["omitted"], (blank & ~unreached).sum(axis=0) / given) < 1e-12
    for option, cell in (("B", "B"), ("(blank)", "")):
        assert result.options.filter(option=option)["n"].to_list() == (cells == cell).sum(axis=0).tolist()
