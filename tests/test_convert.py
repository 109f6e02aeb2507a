"""Conversions from item parameters alone."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit

import samescale as ss
from support import largest_gap

PASSAGES = "item,a,b,alpha,max_score\nfall,1.708,-0.729,1.108,250\nspring,3.041,0.426,1.013,250\nshort,2,0,0.7,60\n"


@pytest.fixture
def passages(cli):
    return cli.file("passages.csv", PASSAGES)


def test_a_passage_converts_by_the_four_steps_and_bounds_map_to_bounds(cli, passages):
    written = cli.run("convert", passages, "--from", "fall", "--to", "short")
    table = written["conversion"]
    theta = -0.729 + logit(np.arange(251) / 250) / 1.108
    assert table["score"].to_list() == list(range(251))
    assert largest_gap(table["equated"], 60 * expit(0.7 * theta)) < 1e-6
    assert largest_gap(table["theta"][1:-1], theta[1:-1]) < 1e-6
    assert table["se"].is_null().all()
    assert "without standard errors" in written.notices


def test_the_mean_and_the_prediction_interval_agree_with_simulated_pupils(passages):
    table, rng = ss.convert(passages, "fall", "spring").conversion, np.random.default_rng(1)
    theta, (first, second) = rng.normal(0, 1, 200_000), rng.standard_normal((2, 200_000))
    at_120 = 250 * expit(1.013 * (table["theta"][120] - 0.426 + second / 3.041))
    assert (table["equated"][120], table["mean"][120]) == approx((np.median(at_120), at_120.mean()), abs=0.1)
    rows = table[np.rint(250 * expit(1.108 * (theta + 0.729 + first / 1.708))).astype(int)]
    spring = pl.Series(250 * expit(1.013 * (theta - 0.426 + second / 3.041)))
    assert ((rows["low"] <= spring) & (spring <= rows["high"])).mean() == approx(0.95, abs=0.003)


def test_observed_score_equating_matches_the_percentiles_of_simulated_pupils(passages):
    table, rng = ss.convert(passages, "fall", "spring", observed_score=True).conversion, np.random.default_rng(1)
    fall = 250 * expit(1.108 * (0.729 + rng.normal(0, np.hypot(1, 1 / 1.708), 1_000_000)))
    spring = 250 * expit(1.013 * (-0.426 + rng.normal(0, np.hypot(1, 1 / 3.041), 1_000_000)))
    scores = [40, 120, 200, 235]
    assert largest_gap(table["equated"][scores], np.quantile(spring, [np.mean(fall < x) for x in scores])) < 0.4


def test_all_passages_convert_to_a_reference_as_each_does_alone(cli, passages):
    written = cli.run("convert", passages, "--from", "all", "--to", "spring", "--cut", 100)
    for name, cut in zip(("fall", "spring", "short"), written.summary["cuts"], strict=True):
        alone = ss.convert(passages, name, "spring", cut=100)
        assert largest_gap(written["conversion"].filter(form=name)["equated"], alone.conversion["equated"]) < 1e-9
        assert (cut["form"], cut["cut"]) == (name, alone.cut)


def test_scores_from_0_to_1_get_a_fine_table():
    items = pl.DataFrame({"item": ["x", "y"], "a": [2, 2], "b": [0, 1], "alpha": [1, 1]})
    table = ss.convert(items, "x", "y", max_score=1).conversion
    assert largest_gap(table["equated"], expit(logit(np.arange(101) / 100) - 1)) < 1e-8


def test_a_table_of_passages_gives_nearly_the_errors_of_its_model():
    model = ss.crm.fit(ss.simulate(model="crm", seasons=3, rise=0.4).readings, max_score=250)
    exact, from_table = (ss.convert(m, "passage01", "passage02").conversion["se"][1:-1] for m in (model, model.items))
    assert largest_gap(from_table / exact, 1) < 0.1


def test_a_table_from_a_long_chain_says_that_its_errors_are_approximate():
    made = ss.simulate(model="crm", forms=6, length=3, step=2, rise=0.3, persons=3000)
    model = ss.crm.fit([made.tables[f"form{k}"] for k in range(1, 7)], max_score=250)
    assert "approximate" in ss.convert(model.items, "Q01", "Q02").notices[0]


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "graded", "delta"])
def test_a_calibration_s_own_table_gives_the_errors_of_its_model(model, tmp_path):
    data = ss.simulate(model=model, persons=1500, length=12, step=6)
    ss.calibrate([data.base, data.new], model=model).save(tmp_path / "fit", report=False)
    forms = [list(ss.read_responses(form).form_items()) for form in (data.new, data.base)]
    exact, beside = (ss.convert(tmp_path / "fit" / f, *forms, true_score=True) for f in ("model.json", "items.csv"))
    assert largest_gap(beside.conversion["se"], exact.conversion["se"]) < 1e-6
    assert not beside.notices
    beside.save(tmp_path / "out", report=False)
    assert [path.name for path in ss.replay(tmp_path / "out").inputs] == ["items.csv", "model.json"]


def test_an_edited_table_does_not_take_the_errors_of_the_model_beside_it(tmp_path):
    fitted = ss.calibrate(ss.simulate(persons=400).base, model="rasch")
    fitted.save(tmp_path, report=False)
    fitted.items.with_columns(pl.col("se") * 2).write_csv(tmp_path / "items.csv")
    assert "approximate" in ss.convert(tmp_path / "items.csv", "Q01,Q02", "Q03,Q04").notices[0]


def test_forms_of_logistic_items_convert_through_their_curves():
    items = pl.DataFrame({"item": list("pqrs"), "D": 1.0, "a": 1.0, "b": [0.0, 0.0, 1.0, 1.0]})
    forms = pl.DataFrame({"form": ["easy", "easy", "hard", "hard"], "item": list("pqrs")})
    table = ss.convert(items, "all", "easy", forms=forms, true_score=True).conversion
    assert table.filter(form="hard")["equated"].to_list() == approx([0, 2 * expit(1), 2], abs=1e-6)
    with pytest.raises(ss.SamescaleError, match="--forms"):
        ss.convert(items, "all", "p")


@pytest.mark.parametrize(
    ("table", "source", "words"),
    [
        ("item,a,b,alpha\nfall,2,0,1\nspring,2,1,1\n", "fall", "--max-score"),
        (PASSAGES.replace("1.108", "-1"), "fall", "row 2: alpha is -1"),
        (PASSAGES, "winter", "winter is neither an item nor a form"),
        (PASSAGES, "fall,fall", "each only once"),
    ],
)
def test_bad_input_is_refused_by_name(cli, table, source, words):
    assert words in cli.refuse("convert", cli.file("items.csv", table), "--from", source, "--to", "spring")


@pytest.mark.parametrize("kind", ["true_score", "observed_score"])
@pytest.mark.parametrize("model", ["3pl", "graded", "rasch", "delta"])
def test_the_conversion_alone_is_that_of_the_job(model, kind):
    fitted = ss.calibrate(ss.simulate(model=model, persons=600, length=10).base, model=model).model
    forms = fitted.estimates.names[:4], fitted.estimates.names[4:]
    table = ss.form_conversion(fitted, *forms, **{kind: True}).table
    assert table.equals(ss.convert(fitted, *forms, **{kind: True}).conversion)
    assert table["se"].max() > 0


def test_the_conversion_alone_says_when_its_errors_are_approximate():
    items = pl.DataFrame({"item": list("wxyz"), "beta": [-1.0, 0.0, 0.5, 1.0], "se": 0.1})
    assert "approximate" in ss.form_conversion(items, ["w", "x"], ["y", "z"]).notices[0]
    with pytest.raises(ss.SamescaleError, match="no option 'cut'"):
        ss.form_conversion(items, ["w", "x"], ["y", "z"], cut=1)
