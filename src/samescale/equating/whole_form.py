"""Everyone's score on the whole of a form."""

import numpy as np

from samescale.data.responses import Responses
from samescale.models.core.model import Model
from samescale.numerics.arrays import Floats, Ints


def whole_form_scores(model: Model, responses: Responses, items: Ints) -> Floats:
    """Raw scores on the form made of the model's `items`; NaN for the absent.

    Someone who was not given all of it gets the score to expect at their ability.
    """
    whole = responses.counts_in_score.sum(axis=1) == len(items)
    if (whole | (responses.booklets.lengths == 0)).all():
        return responses.raw
    totals = np.where(whole[responses.booklet], responses.raw, np.nan)
    if (partial := responses.present & ~whole[responses.booklet]).any():
        theta = np.concatenate([model.score(run)["measure"] for run in responses.take(np.flatnonzero(partial)).runs()])
        known = np.isfinite(theta)
        nodes, places = np.unique(theta[known].round(3), return_inverse=True)
        totals[np.flatnonzero(partial)[known]] = model.expected_score(items, nodes)[places]
    return totals
