"""Conversions that follow from a fitted model, whatever its family."""

import numpy as np

from samescale.equating.conversion import Conversion, Cut, check_cut, nearest_score
from samescale.models.core.curves import errors_through, mapping_error, mapping_errors, out_of_reach, through_curves
from samescale.models.core.distributions import Quadrature, conditional_distribution, marginal_jacobian
from samescale.models.core.model import Model
from samescale.numerics.arrays import Floats, Ints
from samescale.numerics.percentiles import equipercentile, equipercentile_errors

NO_ERRORS = "The item parameters came without standard errors, so the conversion has none."


def true_score_conversion(model: Model, new: Ints, base: Ints) -> Conversion:
    """Scores are equivalent if they are expected at the same ability."""
    scores, base_grid = model.scoring(new).grid, model.scoring(base).grid
    mapped = through_curves(model, new, base, scores)
    theta = np.where(out_of_reach(model, mapped.theta), np.nan, mapped.theta)
    errors = mapping_errors(model, new, base, mapped)
    columns = model.conversion_columns(new, base, mapped.theta)
    return _conversion(model, scores, base_grid, mapped.scores, errors, theta=theta, **columns)


def observed_score_conversion(model: Model, new: Ints, base: Ints, population: Quadrature) -> Conversion:
    """Scores are equivalent if the population would have the same percentile rank on both forms."""
    forms = new, base
    conditionals = [conditional_distribution(model, items, population.theta) for items in forms]
    on_new, on_base = (conditional @ population.weights for conditional in conditionals)
    base_grid, errors = model.scoring(base).grid, None
    step = base_grid[1] - base_grid[0]
    if model.estimates.covariance is not None:
        jacobians = [marginal_jacobian(model, f, population, c) for f, c in zip(forms, conditionals, strict=True)]
        errors = errors_through(model, step * equipercentile_errors(on_new, on_base, *jacobians), np.union1d(new, base))
    equated = base_grid[0] + step * equipercentile(on_new, on_base)
    return _conversion(model, model.scoring(new).grid, base_grid, equated, errors)


def equal_ability_cut(model: Model, new: Ints, base: Ints, cut: float) -> Cut:
    """The score to expect on the new form at the ability at which `cut` is expected on the base form."""
    base_grid, at = model.scoring(base).grid, np.array([cut])
    check_cut(cut, base_grid[0], base_grid[-1])
    mapped = through_curves(model, base, new, at)
    se, exact = mapping_error(model, base, new, mapped), float(mapped.scores[0])
    return Cut(cut, exact, se, nearest_score(exact, model.scoring(new).grid))


def _conversion(
    model: Model, scores: Floats, base_grid: Floats, equated: Floats, errors: Floats | None, **columns: Floats
) -> Conversion:
    notices = (NO_ERRORS,) if model.estimates.covariance is None else ()
    return Conversion(model.name, scores, equated, errors, (base_grid[0], base_grid[-1]), columns, notices)
