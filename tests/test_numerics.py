import itertools

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit, softmax

from samescale.numerics.inversion import invert
from samescale.numerics.mantel_haenszel import stratified_counts
from samescale.numerics.newton import increasing_root, minimise
from samescale.numerics.percentiles import quantiles
from samescale.numerics.piecewise import piecewise
from samescale.numerics.propagation import error_sources
from samescale.numerics.score_distribution import sum_derivatives, sum_distribution
from support import largest_gap

STEPS = np.array([[0, 1, 1], [0, 2, 3], [0, 1, 2], [0, 4, 4], [0, 1, 2]])


def test_sum_distribution_of_long_passages_equals_enumeration():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(60), (2, 3)).transpose(0, 2, 1)
    steps = np.array([np.arange(60), np.minimum(2 * np.arange(60), 100)])
    expected = np.zeros((160, 3))
    for one, other in np.ndindex(60, 60):
        expected[steps[0, one] + steps[1, other]] += probabilities[0, one] * probabilities[1, other]
    assert largest_gap(sum_distribution(probabilities, steps), expected) < 1e-15


def test_sum_distribution_equals_enumeration():
    probabilities = softmax(np.random.default_rng(1).normal(size=(5, 3, 4)), axis=1)
    expected = np.zeros((13, 4))
    for pattern in itertools.product(range(3), repeat=5):
        expected[STEPS[range(5), pattern].sum()] += probabilities[range(5), pattern].prod(axis=0)
    assert largest_gap(sum_distribution(probabilities, STEPS), expected) < 1e-15


def test_sum_derivatives_equal_finite_differences():
    rng = np.random.default_rng(2)
    probabilities, changes, weights = rng.random((5, 3, 4)), rng.normal(size=(5, 2, 3, 4)), rng.random((3, 4))
    found = sum_derivatives(probabilities, STEPS, changes, weights)
    for item, slot in itertools.product(range(5), range(2)):
        moved = probabilities.copy()
        moved[item] += changes[item, slot]
        expected = weights @ (sum_distribution(moved, STEPS) - sum_distribution(probabilities, STEPS)).T
        assert largest_gap(found[item, slot], expected) < 1e-12


def test_roots_are_found_in_flat_tails_and_clipped_outside_the_bracket():
    targets = np.array([1e-12, 0.3, 1 - 1e-6, -1.0, 2.0])
    roots = increasing_root(lambda x: expit(x) - targets, np.full(5, -40.0), np.full(5, 40.0))
    assert roots == approx([np.log(1e-12), np.log(3 / 7), np.log(999999), -40, 40], abs=1e-8)


@pytest.mark.parametrize("steepness", [0.5, 1, 30, 3000])
def test_a_curve_is_inverted_however_steep_it_is_between_the_nodes(steepness):
    values, nodes = np.array([1e-8, 0.001, 0.3, 0.5, 0.77, 1 - 1e-6]), np.linspace(-60, 60, 40)
    found = invert(lambda x: expit(steepness * (x - 0.2)), nodes, np.append(values, [-1, 2]), 1e-9)
    assert largest_gap(found, [*(0.2 + logit(values) / steepness), -60, 60]) < 2e-9


def test_an_inverse_is_not_caught_on_a_level_stretch():
    values = np.array([1e-9, 1e-3, 0.5, 7.0])
    assert largest_gap(invert(lambda x: x**3, np.array([-1.0, 3.0]), values, 1e-9), np.cbrt(values)) < 2e-9


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_quantiles_are_numpys(count):
    values, shares = np.append(np.random.default_rng(count).normal(size=count), np.nan), (0, 0.25, 0.5, 0.75, 1)
    assert largest_gap(quantiles(values, *shares), np.nanquantile(values, shares)) < 1e-14


@pytest.mark.parametrize("lowest", [0, -1])
def test_stratified_counts_equal_a_plain_count(lowest):
    rng, expected = np.random.default_rng(5), np.zeros((4, 6, 3))
    scores, stratum = rng.integers(lowest, 3, (200, 4), dtype=np.int8), rng.integers(0, 5, 200)
    for person, item in np.argwhere(scores >= 0):
        expected[item, stratum[person], scores[person, item]] += 1
    assert np.array_equal(stratified_counts(scores, stratum, 6, 3), expected)


@pytest.mark.parametrize("steepness", [1, 10, 100, 1e5])
def test_a_piecewise_stand_in_is_the_curve_and_spares_it_where_it_is_smooth(steepness):
    at, asked = np.linspace(-5, 5, 20_001), []

    def curve(x):
        asked.append(len(x))
        return expit(x / 2) + expit(steepness * (x - 0.31))

    found = piecewise(curve, np.linspace(-4.9, 4.9, 129))(at)
    assert sum(asked) < len(at) / 3
    assert largest_gap(found, curve(at)) < 1e-10


def test_minimise_solves_each_problem_and_respects_the_box():
    centres = np.array([[3.0, -1.0], [0.5, 8.0]])

    def objective(points):
        gaps = points - centres
        return np.cosh(gaps).sum(axis=1), np.sinh(gaps), np.cosh(gaps)[:, :, None] * np.eye(2)

    found = minimise(objective, np.zeros((2, 2)), high=5.0)
    assert found.converged.all()
    assert largest_gap(found.point, [[3, -1], [0.5, 5]]) < 1e-7


def test_a_minimum_does_not_depend_on_the_problems_beside_it():
    def objective(points):
        return np.cosh(points).sum(axis=1), np.sinh(points), 2 * np.cosh(points)[:, :, None]

    alone, beside = (minimise(objective, np.array(start), tolerance=1e-3) for start in ([[0.1]], [[0.1], [9.0]]))
    assert beside.iterations > alone.iterations
    assert beside.point[0] == alone.point[0]


def test_error_sources_rebuild_a_singular_covariance():
    factor = np.random.default_rng(3).normal(size=(3, 6)) * [1, 1e-6, 0, 1e3, 1, 1]
    errors = error_sources(factor.T @ factor)
    assert len(errors) == 3
    assert errors.T @ errors == approx(factor.T @ factor, rel=1e-9)
