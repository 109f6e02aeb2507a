"""Answers missing at scattered places, so that nearly everyone has a booklet of their own."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx

import samescale as ss
from samescale.models.core import latent
from samescale.models.rasch import conditional, fourier, item_fit, populations
from samescale.models.rasch.calibration import _calibrate
from samescale.numerics import symmetric
from samescale.numerics.sparse_products import pair_sums
from samescale.numerics.symmetric import IMPOSSIBLE
from support import largest_gap


def scattered(persons, items, top=1, spread=1.0, missing=0.15):
    rng = np.random.default_rng(1)
    steps = rng.normal(0, spread, (items, 1)) + rng.normal(0, 0.7, (items, top))
    logits = np.pad(-steps.cumsum(axis=1), ((0, 0), (1, 0))) + rng.normal(0, spread, (persons, 1, 1)) * range(top + 1)
    x = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2) * 1.0
    x[0], x[1], x[2, 1:], x[3, 2:], x[4] = 0, top, np.nan, np.nan, np.nan
    return np.where(rng.random(x.shape) < missing, np.nan, x)


def with_gaps():
    """An item that everyone gets right, and items without a middle score beside a few that are seldom right."""
    x = scattered(900, 12, top=2)
    x[x == 1], x[:, 0] = 2, 2
    x[:, 1:4] = np.random.default_rng(2).random((900, 3)) < 0.0002
    x[10:14, 1:4] = [[1, 1, 0], [0, 1, 1], [1, 0, 0], [0, 0, 1]]
    return x


DATA = {
    "binary": lambda: scattered(600, 25),
    "partial credit": lambda: scattered(500, 10, top=4),
    "wide": lambda: scattered(600, 30, spread=3.0),
    "very short": lambda: scattered(1500, 12, missing=0.75),
    "gaps": with_gaps,
}


def alike(found, expected, tolerance):
    assert found.schema == expected.schema
    numbers = [name for name, kind in found.schema.items() if kind == pl.Float64]
    assert found.drop(numbers).equals(expected.drop(numbers))
    assert found[numbers].to_numpy() == approx(expected[numbers].to_numpy(), abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("spread", [0.0, 0.004, 1.0, 6.0])
@pytest.mark.parametrize(
    "options",
    [
        [[0, 1], [0, 2, 3], [1, 2], [0, 1, 2], [2], [0, 1, 2], [0, 1, 2, 3]],
        [[0, 1], [0, 1], [1], [0, 1], [0], [0, 1], [0, 1]],
    ],
)
@pytest.mark.parametrize("share", [0.6, 0.85])
def test_fourier_kernel_equals_a_sum_over_all_patterns(options, spread, share):
    """Without spread, the items' characteristic functions have zeros on the unit circle."""
    rng, weights = np.random.default_rng(3), np.full((7, max(map(max, options)) + 1), IMPOSSIBLE)
    for row, scores in zip(weights, options, strict=True):
        row[scores] = spread * rng.normal(size=len(scores))
    given, totals = (rng.random((12, 7)) < share).repeat(17, axis=0), np.tile(np.arange(17), 12)
    (item, score), persons, done = fourier.indicators(weights), rng.integers(1, 9, len(totals)) * 1.0, 0
    for part in fourier.spectra(weights, given, totals):
        counts, covariance = np.zeros(len(item)), np.zeros((len(item),) * 2)
        for cell, log, squares in zip(part.cells, part.logs, part.moment(2), strict=True):
            every = np.array(
                list(product(*(own if has else [0] for own, has in zip(options, given[cell], strict=True))))
            )
            every = every[every.sum(axis=1) == totals[cell]]
            odds, marks = np.exp((weights[range(7), every] * given[cell]).sum(axis=1)), every[:, item] == score
            assert log == approx(np.log(odds.sum()), abs=1e-10)
            assert largest_gap(squares, odds @ every**2 / odds.sum()) < 1e-9
            counts += persons[cell] * odds @ marks / odds.sum()
            covariance += persons[cell] * np.cov(marks.T, aweights=odds, ddof=0)
        assert largest_gap(part.expected_counts(persons[part.cells]), counts) < 1e-8
        assert largest_gap(part.covariance(persons[part.cells]), covariance) < 1e-8
        done += len(part.cells)
    assert done > 12 * 2


@pytest.mark.parametrize("length", range(8, 14))
def test_fourier_covariance_survives_a_zero_of_an_item_function(monkeypatch, length):
    """At the ability 0, two items' three scores are equally likely. Some of these lengths need a period of 3 k."""
    weights = np.tile([0.0, 0.0, IMPOSSIBLE], (length, 1))
    weights[:2, 2], given = 0.0, np.ones((10, length), dtype=bool)
    given[0, :2] = False
    monkeypatch.setattr(fourier, "_abilities", lambda *_: np.arange(-3.0, 4))
    (part,) = fourier.spectra(weights, given, np.full(10, length // 2))
    layout, expected = [[0, 1, 2]] * 2 + [[0, 1]] * (length - 2), np.zeros((length + 2,) * 2)
    for first, n in ((0, 9), (2, 1)):
        logs, chances = symmetric.forward(weights[first:, :, None], layout[first:])
        flows = symmetric.backward(chances, layout[first:], n * (np.arange(len(logs)) == length // 2)[:, None])
        expected[2 * first :, 2 * first :] += symmetric.given_total(chances, flows, layout[first:])[1][..., 0]
    assert largest_gap(part.covariance(np.ones(10)), expected) < 1e-10


def test_fourier_kernel_keeps_every_total_of_a_long_wide_form():
    weights = np.column_stack([np.zeros(600), np.random.default_rng(4).uniform(-8, 8, 600)])
    found = np.full(601, np.nan)
    for part in fourier.spectra(weights, np.ones((601, 600), dtype=bool), np.arange(601)):
        found[part.cells] = part.logs
    assert found == approx(symmetric.forward(weights[..., None], [[0, 1]] * 600)[0][:, 0], abs=1e-9)


@pytest.mark.parametrize("share", [0.0, 0.1, 0.5, 0.9, 1.0])
def test_pair_sums_add_the_rows_that_have_both_columns(share):
    rng = np.random.default_rng(5)
    marks, weights = rng.random((200, 9)) < share, rng.normal(size=(200, 3))
    assert largest_gap(pair_sums(marks, weights), np.einsum("ra,rb,rs->abs", marks, marks, weights)) < 1e-12


def by_either_kernel(monkeypatch, function):
    for by_cell in (True, False):
        monkeypatch.setattr(conditional, "_quicker_by_cell", lambda *_, by_cell=by_cell: (by_cell, by_cell))
        yield function()


@pytest.mark.parametrize("held", [0, 3])
@pytest.mark.parametrize("data", DATA)
def test_both_kernels_give_one_calibration(monkeypatch, data, held):
    x = DATA[data]()
    fixed = ss.rasch.fit(x).items.filter(pl.col("item").is_in(["5", "6", "7"])) if held else None
    monkeypatch.setattr(conditional, "SLAB", 200)
    new, old = by_either_kernel(monkeypatch, lambda: ss.rasch.fit(x, fixed=fixed))
    assert new.items["fixed"].any() == bool(held)
    assert new.estimates.values == approx(old.estimates.values, abs=1e-9, nan_ok=True)
    assert new.estimates.covariance == approx(old.estimates.covariance, rel=1e-8, abs=1e-10)
    assert new.convergence.log_likelihood == approx(old.convergence.log_likelihood, abs=1e-7)


def test_both_kernels_give_the_sampler_one_gradient(monkeypatch):
    solution = _calibrate(ss.read_responses(with_gaps()), None)[1]
    likelihood = solution.likelihood
    points = solution.point + np.random.default_rng(6).normal(0, 2, (3, likelihood.size))
    monkeypatch.setattr(likelihood, "gradient_by_cell", True)
    loss, gradient = likelihood.with_gradient(points)
    monkeypatch.setattr(likelihood, "gradient_by_cell", False)
    assert np.column_stack([loss, gradient]) == approx(np.column_stack(likelihood.with_gradient(points)), abs=1e-8)


def test_items_that_nobody_reverses_are_refused_with_scattered_answers_too():
    x = scattered(3000, 30)
    x[np.nansum(x[:, 15:], axis=1) > 0, :15] *= 0
    x[np.nansum(x[:, 15:], axis=1) > 0, :15] += 1
    with pytest.raises(ss.SamescaleError, match="cannot be compared"):
        ss.rasch.fit(x)


def test_groups_do_not_depend_on_how_much_of_the_likelihood_is_held(monkeypatch):
    groups = [scattered(2500, 12), scattered(1500, 12, spread=2.0)]
    held = ss.rasch.fit(groups)
    monkeypatch.setattr(populations, "KEPT", 1)
    alike(ss.rasch.fit(groups).groups, held.groups, 1e-12)


@pytest.mark.parametrize("data", DATA)
def test_item_fit_is_the_same_person_by_person_as_booklet_by_booklet(monkeypatch, data):
    x = DATA[data]()
    model = ss.rasch.fit(x)
    # Totals that the model cannot give, or hardly.
    x[20:30, 1] = 1
    x[30], x[30, :5] = np.nan, 0
    pooled = model.item_fit(x), model.fit_by_score(x)
    monkeypatch.setattr(item_fit, "_worth_a_pass", lambda *_: 0)
    alike(pooled[0], model.item_fit(x), 1e-7)
    alike(pooled[1], model.fit_by_score(x), 1e-9)


@pytest.mark.parametrize(("name", "top"), [("rasch", 1), ("rasch", 3), ("2pl", 3), ("3pl", 1), ("graded", 3)])
def test_persons_score_the_same_together_as_booklet_by_booklet(monkeypatch, name, top):
    x = scattered(800, 10, top)
    groups = ss.read_responses([x[:600], x[600:]])
    model = ss.rasch.fit(groups) if name == "rasch" else ss.irt.fit(groups, model=name)
    monkeypatch.setattr(latent, "WORTH_THREADS", 0)
    together = {kind: model.score(groups, ability=kind, plausible_values=2) for kind in ("wle", "ml", "eap")}
    monkeypatch.setattr(latent, "POOLED_BELOW", 0)
    for kind, scores in together.items():
        alike(scores, model.score(groups, ability=kind, plausible_values=2), 1e-9)
