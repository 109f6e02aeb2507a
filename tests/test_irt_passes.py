"""The short cuts of an IRT fit: the information's closed form and series, threads, packed scores, and sketches."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, softmax

import samescale as ss
from samescale.data import packed
from samescale.models.core import latent
from samescale.models.core.shape import KNOTS
from samescale.models.irt import estimation, patterns
from samescale.models.irt.groups import densities
from samescale.models.irt.sample import prepare
from samescale.numerics.trust import descend
from samescale.options.irt import IrtOptions
from support import drawn, largest_gap


def frames(model, **plan):
    return [sitting.frame.drop("person") for sitting in drawn(model, **plan).sittings]


def with_gaps(frame):
    scores = frame.to_numpy().astype(float)
    return np.where(np.random.default_rng(0).random(scores.shape) < 0.2, np.nan, scores)


def estimates_and_errors(model):
    estimates = model.estimates
    values = np.append(estimates.values, [(group.mean, group.sd) for group in estimates.groups])
    errors = np.append(*estimates.standard_errors())
    return values[errors > 0], errors[errors > 0]


@pytest.mark.parametrize(
    ("model", "top", "gaps", "shape"),
    [
        ("1pl", 1, False, "normal"),
        ("2pl", 1, False, "smooth"),
        ("2pl", 3, False, "normal"),
        ("2pl", 3, True, "normal"),
        ("3pl", 1, False, "normal"),
        ("3pl", 1, True, "normal"),
        ("graded", 3, False, "normal"),
        ("graded", 3, True, "normal"),
    ],
)
def test_the_information_is_the_derivative_of_the_gradient(model, top, gaps, shape):
    data = frames("2pl", persons=1200, length=8, max_score=top)
    sample = prepare(ss.read_responses(with_gaps(data[0]) if gaps else data), None, IrtOptions(shape=shape))
    solution = estimation.solve(sample, model)
    at, free = solution.likelihood.at, solution.free
    slopes = np.array([at(free + move).gradient - at(free - move).gradient for move in 1e-5 * np.eye(len(free))]) / 2e-5
    scale = np.sqrt(np.outer(slopes.diagonal(), slopes.diagonal()))
    assert largest_gap(at(free).curvature(exact=True)[0] / scale, slopes / scale) < 3e-4


@pytest.mark.parametrize(("model", "top"), [("2pl", 1), ("3pl", 1), ("graded", 3)])
def test_packed_scores_in_threads_give_the_same_fit(monkeypatch, model, top):
    frame = frames(model, persons=3000, forms=1, length=25, max_score=top)[0]
    frame = frame.with_columns(group=pl.Series(["a", "b"] * 1500))
    plain = ss.irt.fit(frame, model=model)
    for name, value in {"THREADED_CELLS": 0, "KEPT_CELLS": 0, "RUN_CELLS": 1 << 13, "TASK": 2}.items():
        monkeypatch.setattr(patterns, name, value)
    monkeypatch.setattr(packed, "LARGE", 0)
    monkeypatch.setattr(packed, "PIECE", 1 << 14)
    responses = ss.read_responses(frame)
    batches = prepare(responses, None, IrtOptions()).patterns.batches
    assert [type(batch.scores) for batch in batches] == [packed.Packed] * 2
    fitted = ss.irt.fit(responses, model=model)
    assert np.ravel(estimates_and_errors(fitted)) == approx(np.ravel(estimates_and_errors(plain)), rel=1e-4, abs=1e-6)


def test_scoring_does_not_unpack_everyone_for_each_chunk(monkeypatch):
    frame = frames("2pl", persons=40_000, forms=1, length=40)[0]
    fitted, cells, unpack = ss.irt.fit(frame[:1000]), [], packed.from_bits
    monkeypatch.setattr(packed, "LARGE", 0)
    monkeypatch.setattr(packed, "PIECE", 1 << 20)
    responses = ss.read_responses(frame)
    monkeypatch.setattr(packed, "from_bits", lambda bits, count: cells.append(len(bits) * count) or unpack(bits, count))
    fitted.score(responses)
    assert 1 <= sum(cells) / responses.scores.size <= 4


@pytest.mark.parametrize(("model", "shape"), [("2pl", "normal"), ("2pl", "smooth"), ("3pl", "normal")])
def test_sketches_leave_the_estimates_as_they_are_and_the_errors_close(monkeypatch, model, shape):
    """The rows alternate between weak and able persons, and only one in 500 misses the last item."""
    rng, count = np.random.default_rng(5), 120_000
    theta = np.sort(rng.normal(size=count)).reshape(2, -1).T.reshape(-1, 1)
    b, floor = np.linspace(-0.5, 1.5, 24), 0.2 * (model == "3pl")
    chances = np.hstack([floor + (1 - floor) * expit(1.8 * (theta - b)), expit(theta + 6.7)])
    responses = ss.read_responses((rng.random(chances.shape) < chances).astype(np.int8))
    fits = []
    for sizes in ((count, count, count), (2000, 3000, 40_000)):
        for name, size in zip(("FOR_STARTING", "FOR_AIMING", "FOR_ERRORS"), sizes, strict=True):
            monkeypatch.setattr(estimation, name, size)
        fits.append(ss.irt.fit(responses, model=model, shape=shape, item_models={responses.items[-1]: "2pl"}))
    (values, errors), (found, found_errors) = map(estimates_and_errors, fits)
    assert largest_gap(found / errors, values / errors) < 0.01
    assert 1e-4 < largest_gap(found_errors / errors, 1) < 0.05
    assert largest_gap(*(fit.items["rmsd"] for fit in fits)) < 1e-4


def small_and_large_group(small, large, mean, seed):
    """With the true items. The large group has this mean and an SD of 0.7."""
    rng = np.random.default_rng(seed)
    a, b, group = rng.uniform(0.7, 2, 24), rng.normal(size=24), np.repeat([0, 1], [small, large])
    theta = rng.normal(size=len(group)) * np.array([1, 0.7])[group] + mean * group
    scores = (rng.random((len(group), 24)) < expit(a * (theta[:, None] - b))).astype(np.int8)
    return ss.read_responses(pl.DataFrame(scores).with_columns(group=group)), a, b


def test_a_small_first_group_far_below_a_large_one_converges():
    fitted = ss.irt.fit(small_and_large_group(30, 30_000, 2.0, 0)[0], shape="normal")
    large = fitted.groups.row(1, named=True)
    assert abs(large["mean"] - 2) < 3 * large["mean_se"]
    assert abs(large["sd"] - 0.7) < 3 * large["sd_se"]


def test_a_small_first_group_gives_the_same_fit_however_the_sums_are_rounded():
    """The persons' order changes nothing but the rounding, as another machine would. The limit is that of a replay."""
    rng, group = np.random.default_rng(1), np.repeat([0, 1], [40, 12_000])
    logits = rng.normal(size=(len(group), 1, 1)) + rng.logistic(size=(len(group), 16, 1))
    scores = (logits > np.sort(rng.normal(size=(16, 2)), axis=1)).sum(axis=2)
    orders = np.arange(len(group)), np.lexsort((rng.random(len(group)), group))
    frames = [pl.DataFrame(scores[order]).with_columns(group=group) for order in orders]
    one, other = (np.array(estimates_and_errors(ss.irt.fit(f, model="graded", shape="normal"))) for f in frames)
    assert one == approx(other, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("small", [80, 400])
def test_errors_from_a_sketch_show_how_loosely_a_small_first_group_holds_the_scale(monkeypatch, small):
    """The large group all but fixes the items, so its SD is as uncertain as the small group's is on known items."""
    monkeypatch.setattr(estimation, "FOR_ERRORS", 20_000)
    responses, a, b = small_and_large_group(small, 60_000, 0.3, 1)
    large = ss.irt.fit(responses, shape="normal").groups.row(1, named=True)
    rng, nodes = np.random.default_rng(2), np.linspace(-5, 5, 81)
    answers = rng.random((20_000, 24)) < expit(a * (rng.normal(size=(20_000, 1)) - b))
    logits = a[:, None] * (nodes - b[:, None])
    posterior = softmax(answers @ logits - np.logaddexp(0, logits).sum(axis=0) - nodes**2 / 2, axis=1)
    assert large["sd_se"] / large["sd"] == approx((small * np.var(posterior @ nodes**2)) ** -0.5, rel=0.15)


def test_a_sketch_keeps_the_rare_answers_and_stands_for_everyone():
    scores = (np.random.default_rng(1).random((50_000, 30)) < 0.5).astype(np.int8)
    scores[:, 0] = np.arange(len(scores)) % 5000 == 7
    (batch,) = prepare(ss.read_responses(scores), None, IrtOptions()).sketch(4000).batches
    assert len(batch.counts) == approx(4000, rel=0.05)
    assert batch.counts @ batch.scores[:, 0] == 10
    assert batch.counts @ batch.scores == approx(scores.sum(axis=0), rel=0.08)


@pytest.mark.parametrize(("model", "top"), [("2pl", 1), ("2pl", 4), ("graded", 3)])
def test_the_start_is_near_the_estimates_along_a_chain_of_rising_groups(model, top):
    responses = ss.read_responses(frames(model, persons=6000, forms=4, length=24, max_score=top, rise=0.5))
    sample = prepare(responses, None, IrtOptions(shape="normal"))
    solution = estimation.solve(sample, model)
    likelihood = solution.likelihood
    (rows, groups), (best_rows, best_groups) = map(likelihood.split, (likelihood.held, likelihood.full(solution.free)))
    assert largest_gap(groups[:, 0], best_groups[:, 0]) < 0.4
    assert np.median(np.abs(rows[:, 0] / best_rows[:, 0] - 1)) < 0.25


@pytest.mark.parametrize(("model", "top"), [("2pl", 1), ("3pl", 1), ("2pl", 3), ("graded", 3)])
@pytest.mark.parametrize("prior", [(0.0, 1.0), (2.0, 0.3), (-1.0, 2.0)])
def test_posterior_means_on_the_chosen_nodes_equal_those_on_all(model, top, prior):
    scores = frames(model, persons=latent.FEW_TO_SCORE + 300, forms=1, length=30, max_score=top)[0].to_numpy().copy()
    fitted = ss.irt.fit(scores, model=model)
    scores[0], scores[1] = 0, fitted.estimates.high
    theta = fitted.grid.theta
    logs = np.log(np.maximum(fitted.probabilities(fitted.form(), fitted.estimates.values, theta), 1e-300))
    joint = sum(logs[item, scores[:, item]] for item in range(30)) - ((theta - prior[0]) / prior[1]) ** 2 / 2
    weights, found = softmax(joint, axis=1), fitted.score(scores, ability="eap", prior=prior)
    assert largest_gap(found["measure"], weights @ theta) < 1e-7
    assert largest_gap(found["se"], np.sqrt(weights @ theta**2 - (weights @ theta) ** 2)) < 1e-7


def test_descent_mends_a_wrong_curvature_and_stops_at_a_bound():
    root = np.random.default_rng(2).normal(size=(200, 100))
    hessian, centre = root.T @ root, np.linspace(-1, 1, 100)

    class Bowl:
        def __init__(self, point):
            self.gradient = hessian @ (point - centre)
            self.loss = self.gradient @ (point - centre) / 2

        def curvature(self):
            return hessian * 1.3 + 20 * np.eye(100), np.eye(100)

    low = np.append(0.0, np.full(99, -np.inf))
    found = descend(Bowl, np.zeros(100), (low, np.full(100, np.inf)), lambda _, step: step, tolerance=1e-12)
    assert found.converged
    assert found.point == approx(np.append(0, np.linalg.solve(hessian[1:, 1:], hessian[1:] @ centre)), abs=1e-6)


def test_a_smooth_shape_s_information_does_not_magnify_rounding():
    """A change in the last digits of the shape must stay in the last digits, or a replay on another machine fails."""
    theta, row = np.linspace(-6, 6, 61), np.append([0.3, 1.1], np.random.default_rng(0).normal(size=len(KNOTS)) / 2)
    at_nodes = softmax(-(theta**2) / 2)[None]
    one, other = (
        densities(row[None] * factor, theta).information(at_nodes, exact=True)[0] for factor in (1, 1 + 1e-14)
    )
    assert largest_gap(one, other) < 3e-11
