"""The model families take the same things."""

from itertools import product

import numpy as np
import pytest

import samescale as ss
from samescale.models.core.model import Model
from support import largest_gap

FAMILIES = {"delta": (ss.delta, {}), "rasch": (ss.rasch, {}), "2pl": (ss.irt, {}), "crm": (ss.crm, {"max_score": 250})}


@pytest.mark.parametrize("model", FAMILIES)
def test_fixed_items_may_be_a_model_a_result_a_frame_or_a_file(model, tmp_path):
    (family, options), data = FAMILIES[model], ss.simulate(model=model, persons=600)
    earlier = ss.calibrate(data.base, model=model, **options)
    earlier.save(tmp_path, report=False)
    column = {"delta": "delta", "rasch": "beta"}.get(model, "b")
    for fixed in (earlier.model, earlier, earlier.items, tmp_path / "items.csv", tmp_path / "model.json"):
        shared = family.fit(data.new, fixed=fixed, **options).items.join(earlier.items, on="item", suffix="_earlier")
        assert shared.height
        assert shared[column].to_list() == pytest.approx(shared[f"{column}_earlier"].to_list(), abs=1e-9)


@pytest.mark.parametrize(
    ("model", "top"), [("2pl", 1), ("3pl", 1), ("graded", 3), ("2pl", 3), ("delta", 1), ("delta", 3)]
)
def test_a_familys_own_true_scores_are_the_means_of_its_categories(model, top):
    data = ss.simulate(model="2pl", persons=600, length=8, max_score=top).base.drop("person")
    fitted = ss.calibrate(data + 1, model=model, min_score=1).model
    items, theta = np.array([5, 0, 3]), np.array([-900, -4, 0, 0.3, 5, 900])
    given = items, fitted.estimates.values[items], theta, Model.scoring(fitted, items)
    assert largest_gap(fitted.true_scores(*given), Model.true_scores(fitted, *given)) < 1e-14


def test_a_delta_model_that_has_scored_many_persons_scores_other_forms_afresh():
    data = ss.simulate(model="2pl", persons=10_000, length=12, step=4, harder=0.5)
    model, forms = ss.delta.fit([data.base, data.new]), [data.new, data.base, data.new.drop(data.new.columns[1])]
    for responses, on in product(forms, [None, np.arange(2, 14)]):
        many, few = (model.score(part, on=on)["measure", "se", "true_score"] for part in (responses, responses[:200]))
        assert largest_gap(many[:200].to_numpy(), few.to_numpy()) < 1e-5
