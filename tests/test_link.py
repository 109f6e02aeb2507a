"""Linking parameter tables: exact cases, conventions, screening, standard errors and chains."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import ndtr

import samescale as ss
from samescale.equating.linking import METHODS, Linker
from support import drawn, largest_gap


def moved(table, slope, intercept):
    """The same items on a scale from which this slope and intercept lead back."""
    return table.with_columns((pl.col(r"^b\d?$") - intercept) / slope, pl.col("^(a|alpha)$") * slope)


def shaken(table, sd, seed=0):
    rng = np.random.default_rng(seed)
    return table.with_columns(
        pl.col(r"^b\d?$") + rng.normal(0, sd, table.height), pl.col("a") * rng.lognormal(0, sd, table.height)
    )


def truth(model, length=12, **plan):
    return drawn(model, forms=1, persons=1, length=length, **plan).truth.table()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["3pl", "graded", "crm"])
def test_an_exact_change_of_scale_is_undone(model, method):
    base = truth(model, length=5)
    result = ss.link(base, moved(base, 1.3, -0.4), method=method)
    assert (result.slope, result.intercept) == approx((1.3, -0.4), abs=1e-6)
    assert largest_gap(result.items["a"], base["a"]) < 1e-6
    assert largest_gap(result.anchors["displacement"], 0) < 1e-5


def test_a_base_scale_far_from_logits():
    new = truth("2pl")
    result = ss.link(moved(new, 1 / 100, -5), new)
    assert (result.slope, result.intercept) == approx((100, 500), abs=1e-3)


def test_a_symmetric_link_back_is_the_inverse():
    base = truth("3pl")
    new = shaken(moved(base, 1.2, 0.5), 0.2)
    there, back = (ss.link(*pair, method="haebara", symmetric=True) for pair in ((base, new), (new, base)))
    assert (back.slope, back.intercept) == approx((1 / there.slope, -there.intercept / there.slope), abs=1e-6)


def test_parameter_conventions(cli):
    base = cli.file("base.csv", "item,a,b,D\nQ1,1,0.5,1.7\nQ2,2,-1,1.7\n")
    new = cli.file("new.csv", "item,slope,intercept\nQ1,1.7,-0.85\nQ2,3.4,3.4\n")
    written = cli.run("link", base, new)
    assert (written.summary["slope"], written.summary["intercept"]) == approx((1, 0), abs=1e-7)
    assert written["items"].select("D", "a", "b").row(0) == approx((1.7, 1, 0.5))
    bare = cli.file("bare.csv", "item,a,b\nQ1,1,0.5\nQ2,2,-1\n")
    assert "--logistic-constant" in cli.refuse("link", base, bare)
    assert cli.run("link", base, bare, "--logistic-constant", 1.7).summary["slope"] == approx(1)


@pytest.mark.parametrize(
    "text",
    [
        "item,model,D,a,location,threshold1,threshold2\nQ1,gpcm,1,2,0.5,-1,1\n",
        "item,model,slope,d1,d2\nQ1,gpcm,2,1,-2\n",
        "item,model,a1,d1,d2\nQ1,graded,2,1,-3\n",
    ],
)
def test_threshold_conventions(cli, text):
    table = cli.file("items.csv", text)
    assert cli.run("link", table, table)["items"].select("b1", "b2").row(0) == approx((-0.5, 1.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,D,a,b1,b2\nQ1,1,1,-1,1\n", "gpcm or graded"),
        ("item,model,D,a,b1,b2\nQ1,graded,1,1,1,-1\n", "do not rise"),
        ("item,model,D,a,b,d1,d2\nQ1,gpcm,1,1,0,1,-1\n", "threshold1"),
        ("item,D,a,b,c\nQ1,1,1,0,1.2\n", "c is 1.2"),
        ("item,D,a,b\nQ1,1,1,0\nQ2,1,1,\n", "row 3: a difficulty is missing"),
    ],
)
def test_unclear_tables_are_refused(cli, text, message):
    table = cli.file("items.csv", text)
    assert message in cli.refuse("link", table, table)


@pytest.mark.parametrize("header", ["item,beta", "item,b,model,a,D"])
def test_an_anchor_whose_peers_agree_exactly(cli, header):
    rest = "" if header == "item,beta" else ",1pl,1,1"
    base, new = (
        cli.file(name, "\n".join([header, *(f"Q{k},{b}{rest}" for k, b in enumerate(values, 1))]))
        for name, values in (("base.csv", (-1, -0.5, 0, 0.5, 1)), ("new.csv", (-0.8, -0.3, 0.2, 0.7, 2.2)))
    )
    screened = cli.run("link", base, new)
    assert (screened.summary["slope"], screened.summary["intercept"]) == approx((1, -0.2))
    last = screened["anchors"].row(-1, named=True)
    assert screened["anchors"]["used"].to_list() == [True] * 4 + [False]
    assert [last[name] for name in ("drift", "displacement", "intercept_with")] == approx([1, 1, -0.4], abs=1e-6)
    for forced in (("--method", "mean-mean"), ("--keep", "Q5")):
        kept = cli.run("link", base, new, *forced)
        assert kept.summary["intercept"] == approx(-0.4)
        assert "Q5 has become harder" in kept.notices
    assert cli.run("link", base, new, "--method", "haebara", "--drop", "Q5").summary["intercept"] == approx(-0.2)


def test_a_leak_is_found_between_two_calibrations():
    data = drawn("2pl", persons=3000, length=24, step=8, rise=0.5)
    base, new = data.sittings
    leaked = int(8 + np.argmin(np.abs(data.truth.b[8:24, 0])))
    data.truth.b[leaked] -= 1
    scores = data.truth.draw(new.items, new.theta, np.random.default_rng(2))
    result = ss.link(ss.irt.fit(base.frame), ss.irt.fit(pl.DataFrame(scores, new.frame.columns[1:])))
    assert result.anchors.filter(~pl.col("used"))["item"].to_list() == [data.truth.names[leaked]]
    assert abs(result.intercept - 0.5) < 3 * result.intercept_se < 0.15


def test_a_drifted_delta_is_set_aside():
    probits = np.linspace(-1, 1, 9)
    base = pl.DataFrame({"item": list("abcdefghi"), "delta": ndtr(probits)})
    result = ss.link(base, base.with_columns(delta=ndtr(probits - 0.3 - 0.6 * (probits == 0))))
    assert result.anchors.filter(~pl.col("used"))["item"].to_list() == ["e"]
    assert (result.slope, result.intercept) == approx((1, 0.3))


@pytest.mark.parametrize("length", [3, 6, 50])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["3pl", "graded"])
def test_constants_without_an_anchor_are_those_of_dropping_it(model, method, length):
    base = truth(model, length)
    new = shaken(moved(base, 0.9, 0.3), 0.15)
    row, dropped = ss.link(base, new, method=method).anchors[2], ss.link(base, new, method=method, drop=base["item"][2])
    assert row.select("slope_without", "intercept_without").row(0) == approx(
        (dropped.slope, dropped.intercept), abs=1e-6
    )


@pytest.mark.parametrize(("model", "method"), [*(("2pl", method) for method in METHODS), ("1pl", "stocking-lord")])
def test_errors_match_the_spread_over_redrawn_parameters(model, method):
    rng, sittings = np.random.default_rng(4), drawn("2pl", persons=8000, length=9, step=3, rise=0.5).sittings
    fits = [ss.irt.fit(sitting.frame, model=model) for sitting in sittings]
    result = ss.link(*fits, method=method)

    def redrawn(fit):
        estimates = fit.estimates
        noise = rng.multivariate_normal(np.zeros(estimates.size), estimates.covariance, method="svd")
        return replace(fit, estimates=replace(estimates, values=estimates.values + noise[:27].reshape(9, 3)))

    draws = []
    for _ in range(80):
        base, new = map(redrawn, fits)
        link = Linker(base, new, method).link(result.anchors["item"].to_list())
        draws.append((link.slope, link.intercept, link.slope * new.estimates.values[-1, 2] + link.intercept))
    assert np.std(draws, axis=0) == approx((result.slope_se, result.intercept_se, result.items["b_se"][-1]), rel=0.2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["3pl", "graded", "rasch", "delta"])
def test_the_constants_alone_are_those_of_the_job(model, method):
    sittings = drawn(model, persons=600, length=9, step=3, rise=0.5).sittings
    fits = [ss.calibrate(sitting.frame, model=model).model for sitting in sittings]
    result = ss.link(*fits, method=method)
    assert ss.link_constants(*fits, method) == approx((result.slope, result.intercept), abs=1e-12)


def test_the_constants_alone_take_tables_anchors_and_options():
    base = truth("2pl")
    new = shaken(moved(base, 1.2, 0.5), 0.2)
    options = {"method": "haebara", "anchors": base["item"].to_list()[:7], "symmetric": True}
    result = ss.link(base, new, **options)
    assert ss.link_constants(base, new, **options) == approx((result.slope, result.intercept), abs=1e-12)
    for method, wrong in ((None, {}), ("delta-regression", {}), ("haebara", {"base_scores": "scores.csv"})):
        with pytest.raises(ss.SamescaleError, match=r"--method|--base-scores"):
            ss.link_constants(base, new, method, **wrong)


def test_tables_that_are_read_later_are_those_of_the_call():
    base = truth("2pl")
    models = [ss.read_model(table) for table in (base, shaken(base, 0.1))]
    at_once, later = ss.link(*models).tables, ss.link(*models)
    for model in models:
        model.estimates.values[:, 2] *= 2
    assert later.anchors.equals(at_once["anchors"])
    assert later.items.equals(at_once["items"])


def test_a_chain_is_its_links_one_after_the_other(cli):
    every = truth("3pl", 24).with_columns(a_se=0.05, b_se=0.05)
    tables = [every[:10], shaken(moved(every[4:18], 1.2, 0.5), 0.05), shaken(moved(every[12:], 0.9, 1.1), 0.05, 1)]
    first, second = ss.link(*tables[:2]), ss.link(*tables[1:])
    chain = cli.run("link", *(cli.file(f"{k}.csv", table) for k, table in enumerate(tables)), "--out", "chain")
    expected = first.slope * second.slope, first.slope * second.intercept + first.intercept
    assert (chain.summary["slope"], chain.summary["intercept"]) == approx(expected, abs=1e-6)
    assert chain["links"]["intercept_se"][1] > 1.2 * first.intercept_se
    assert chain["items"]["item"].to_list() == every["item"][4:].to_list()


def test_different_families_are_refused():
    with pytest.raises(ss.SamescaleError, match="same model"):
        ss.link(truth("2pl"), truth("crm"))


def test_rasch_items_link_to_a_1pl_table_by_its_slope():
    rasch = truth("rasch")
    one_pl = rasch.select("item", model=pl.lit("1pl"), D=1, a=2.0, b=(pl.col("beta") - 0.6) / 2)
    result = ss.link(rasch, one_pl)
    assert (result.slope, result.intercept) == approx((2, 0.6))


@pytest.mark.parametrize("model", ["rasch", "graded", "delta"])
def test_calibrations_own_tables_link_with_the_errors_of_their_models(model, tmp_path):
    data = ss.simulate(model=model, length=15, step=5)
    for name, responses in (("base", data.base), ("new", data.new)):
        ss.calibrate(responses, model=model).save(tmp_path / name, report=False)
    exact, tables = (ss.link(tmp_path / "base" / f, tmp_path / "new" / f) for f in ("model.json", "items.csv"))
    assert tables.anchors["z"].to_list() == pytest.approx(exact.anchors["z"].to_list(), abs=1e-6)
    assert tables.summary.get("intercept_se") == pytest.approx(exact.summary.get("intercept_se"))
    tables.save(tmp_path / "out", report=False)
    assert len(ss.replay(tmp_path / "out").inputs) == 4


@pytest.mark.parametrize("leaked", [0, 1])
def test_a_linked_delta_form_is_scored_on_the_base_form(leaked, tmp_path):
    simulation = drawn("2pl", persons=6000, harder=0.5, rise=0.3, leaked=leaked)
    (base, new), truth = simulation.sittings, simulation.truth
    fits = [ss.delta.fit(sitting.frame) for sitting in (base, new)]
    ss.link(*fits).save(tmp_path, report=False)
    scores = ss.score(new.frame, tmp_path / "model.json", side="new").scores
    delta = fits[0].items["delta"].to_numpy()
    expected = truth.at_least(base.items, new.theta)[..., 0] @ delta / delta.sum()
    assert scores["measure"].mean() == approx(expected.mean(), abs=0.01)
    assert scores["form_d"].mean() < expected.mean() - 0.05
