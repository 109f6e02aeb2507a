"""Delta scoring when nearly every person was given other items."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from pytest import approx

import samescale as ss
from samescale.data import responses


def complete(persons=400, top=1, items=14, seed=1):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(persons, 1, 1)) + rng.logistic(size=(persons, items, top))
    return (logits + np.linspace(-2, 2, items)[:, None] > 0).sum(axis=2).astype(float)


def scattered(scores, share=0.2):
    return np.where(np.random.default_rng(2).random(scores.shape) < share, np.nan, scores)


def design(name):
    scores = scattered(complete(top=3 if name == "partial credit" else 1))
    scores[:60] = complete(60, top=3 if name == "partial credit" else 1, seed=3)
    scores[70, 2:], scores[71], scores[72, :-1] = np.nan, np.nan, np.nan
    frame = pl.DataFrame(scores, [f"Q{k}" for k in range(14)], nan_to_null=True)
    if name == "groups":
        frame = frame.with_columns(group=pl.int_range(pl.len()) % 2)
    if name == "an item that all get right":
        frame = frame.with_columns(pl.col("Q13") * 0 + 1)
    if name != "trial items":
        return ss.read_responses(frame, blank="not-given")
    # Q0 is a trial on both forms, and Q1 on one.
    key = [(form, f"Q{k}", None, "trial" if k <= form else "scored") for form in (0, 1) for k in range(14)]
    key = pl.DataFrame(key, ["form", "item", "key", "role"], orient="row")
    return ss.read_responses(frame.with_columns(form=pl.int_range(pl.len()) % 2, group=1), blank="not-given", key=key)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        *((name, "regression") for name in ("binary", "partial credit", "groups", "trial items")),
        ("an item that all get right", "regression"),
        ("binary", "rfm2"),
    ],
)
def test_pooled_booklets_give_what_each_gives_alone(monkeypatch, name, function):
    read = design(name)
    assert read.small_booklets(30).sum() > 100

    def results():
        model = ss.delta.fit(read, item_function=function)
        bare = ss.read_model(model.items.select("item", "score", "delta", "slope"))
        tables = model.score(read), model.score(read, on=np.arange(5)), model.without_functions().score(read)
        return model, [model.items, *tables, bare.score(read)]

    pooled, tables = results()
    monkeypatch.setattr(responses, "MANY_BOOKLETS", 10**9)
    alone, expected = results()
    assert_allclose(pooled.estimates.covariance, alone.estimates.covariance, rtol=1e-6, atol=1e-12)
    for one, other in zip(tables, expected, strict=True):
        assert_frame_equal(one, other, rel_tol=1e-6, abs_tol=1e-7)


def test_reliability_is_that_of_a_form_of_the_usual_length():
    scores = complete(4000, items=30)
    model = ss.delta.fit(scores)
    shorter = [np.random.default_rng(seed).random(30) < 0.8 for seed in range(30)]
    expected = np.mean([model.reliability(np.where(kept, scores, np.nan)) for kept in shorter])
    assert model.reliability(scattered(scores)) == approx(expected, abs=0.01)


@pytest.mark.parametrize(("items", "blank"), [(120, 0.2), (300, 0.9)])
def test_reliability_does_not_depend_on_the_order_of_a_long_file(items, blank):
    scores = complete(12_000, items=items)
    seen = scattered(scores, blank)
    model = ss.delta.fit(scores)
    covariance, expected = np.cov(scores * model.items["delta"].to_numpy(), rowvar=False), []
    for given in np.isfinite(seen[:300]):
        own = covariance[np.ix_(given, given)]
        between = own - np.diag(own.diagonal())
        expected.append((between.sum() + np.sqrt(len(own) / (len(own) - 1) * (between**2).sum())) / own.sum())
    by_score = seen[np.argsort(np.nanmean(seen, axis=1))]
    assert model.reliability(by_score) == approx(np.mean(expected), abs=0.007)
