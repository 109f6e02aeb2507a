"""Cohorts whose abilities are not normal: slopes and floors must not bend to make up for them."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import samescale as ss
from samescale.models.irt.calibration import fit_nested
from samescale.models.irt.groups import densities
from support import largest_gap

B, NAMES = np.tile(np.linspace(-2, 2, 10), 5) + np.repeat([0, 0, 0, 0.5, 0.5], 10), [f"Q{k}" for k in range(50)]
BASE, NEW, PERSONS = slice(0, 30), slice(20, 50), 8000


def skewed(rng):
    return 0.5 + 0.6 * (rng.gamma(4, size=PERSONS) - 4)


def sittings(a, c, cohort=skewed):
    """Both forms' answers, and each form's true expected score along the ability scale."""
    rng = np.random.default_rng(1)

    def chances(theta):
        return c + (1 - c) * expit(a * (theta[:, None] - B))

    answers = [
        pl.DataFrame((rng.random((PERSONS, 50)) < chances(theta)).astype(int), NAMES, orient="row")[:, form]
        for theta, form in ((rng.normal(size=PERSONS), BASE), (cohort(rng), NEW))
    ]
    curves = chances(np.linspace(-6, 6, 601))
    return answers, curves[:, NEW].sum(axis=1), curves[:, BASE].sum(axis=1)


@pytest.mark.parametrize(("c", "method", "chosen"), [(0.0, "auto", "rasch"), (0.2, "3pl", "3pl")])
def test_a_skewed_cohort_does_not_bend_the_conversion(c, method, chosen):
    answers, on_new, on_base = sittings(1.0, c)
    rows = np.arange(10, 27)
    found, assumed = (ss.equate(*answers, method=method, true_score=True, shape=shape) for shape in (None, "normal"))
    gaps = [largest_gap(r.conversion["equated"][rows], np.interp(rows, on_new, on_base)) for r in (found, assumed)]
    assert found.method == chosen
    assert gaps[0] < 0.25 < 0.5 < gaps[1]


def test_normal_cohorts_stay_normal_and_smooth_ones_keep_their_moments():
    a = np.linspace(0.7, 1.8, 50)[np.arange(50) * 7 % 50]
    answers = sittings(a, 0.0, lambda rng: rng.normal(0.5, 1.2, PERSONS))[0]
    assert ss.irt.fit(answers).items.equals(ss.irt.fit(answers, shape="normal").items)
    model = ss.irt.fit(sittings(a, 0.0)[0])
    assert model.groups.select("mean", "sd").rows() == [(0, 1), approx((0.5, 1.2), abs=0.06)]
    assert 0.75 < ((model.items["a"] - a) / model.items["a_se"]).std() < 1.25


def test_a_smooth_density_has_its_mean_and_sd_and_its_scores_are_its_derivatives():
    theta, row = np.linspace(-9, 10, 191), np.append([0.5, 1.2], np.random.default_rng(1).normal(size=13))[None]
    found = densities(row, theta)
    assert found.weights[0] @ np.column_stack([theta, (theta - 0.5) ** 2]) == approx([0.5, 1.44], abs=1e-6)
    for slot, move in enumerate(1e-5 * np.eye(15)):
        change = (densities(row + move, theta).weights - densities(row - move, theta).weights) / 2e-5
        assert largest_gap(change, found.weights * found.scores[:, slot]) < 1e-7


def test_a_skewed_cohort_does_not_bend_a_bank(tmp_path):
    (base, new), on_new, on_base = sittings(1.0, 0.2)
    bank, rows = ss.Bank(tmp_path / "bank.db"), np.arange(10, 27)
    bank.add(base, name="base", model="3pl")
    bank.add(new, name="new")
    found = ss.convert(bank.path, "new", "base", true_score=True).conversion["equated"][rows]
    assert largest_gap(found, np.interp(rows, on_new, on_base)) < 0.35


def test_many_small_normal_groups_give_the_shape_test_its_degrees_of_freedom():
    rng = np.random.default_rng(4)
    scores = rng.normal(size=(20_000, 1)) + rng.logistic(size=(20_000, 30)) > np.linspace(-2, 2, 30)
    frame = pl.DataFrame(scores.astype(np.int8)).with_columns(group=pl.Series(np.arange(20_000) % 100).cast(pl.String))
    (found,) = fit_nested(frame, ["2pl"])
    statistic, freedom = found.solution.point.shape_evidence(None)
    assert abs(statistic - freedom) < 2.5 * np.sqrt(2 * freedom)


def test_a_large_group_with_a_short_test_does_not_make_small_normal_groups_look_odd():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(31), [20_000] + [60] * 30)
    logits = 1.4 * (rng.normal(size=(len(group), 1)) - rng.normal(size=60))
    scores = (logits + rng.logistic(size=logits.shape) > 0) * 1.0
    scores[group == 0, 8:] = np.nan
    frame = pl.DataFrame(scores, nan_to_null=True).with_columns(group=group)
    (found,) = fit_nested(ss.read_responses(frame, blank="not-given"), ["2pl"])
    assert not found.needs_shape
