"""Cross-products of a tall matrix in which each row touches only a few blocks of columns."""

import numpy as np
from scipy.sparse import csc_array

from samescale.numerics.arrays import Bools, Floats, Ints


def pair_sums(marks: Bools, weights: Floats, *, subtract: bool = True) -> Floats:
    """(columns, columns, sets): for each two columns of `marks`, the sums of `weights` over the rows that have both.

    `weights` is (rows, sets). It is quick if few cells are marked; or if few are not, and it may `subtract` those rows
    from all, which leaves a rounding error the size of theirs.
    """
    count, share = marks.shape[1], marks.mean() if marks.size else 0.0
    if share > 0.2 and not (subtract and share > 0.8):
        ones = marks.astype(float)
        return np.stack([ones.T @ (ones * own[:, None]) for own in weights.T], axis=2)
    row, column = np.nonzero(marks if share < 0.5 else ~marks)
    lengths, entry = np.bincount(row, minlength=len(marks)), np.arange(len(row))
    partners = np.cumsum(lengths)[row] - entry
    later = np.arange(partners.sum()) - (np.cumsum(partners) - partners - entry).repeat(partners)
    pairs = column.repeat(partners) * count + column[later]
    starts = np.append(0, np.cumsum(lengths * (lengths + 1) // 2))
    half = (csc_array((np.ones(len(pairs)), pairs, starts), (count**2, len(marks))) @ weights).reshape(count, count, -1)
    single = half[np.diag_indices(count)]
    sums: Floats = half + half.transpose(1, 0, 2)
    sums[np.diag_indices(count)] = single
    if share >= 0.5:
        sums += weights.sum(axis=0) - single
        sums -= single[:, None]
    return sums


def cross_products(owners: Ints, values: Floats, count: int) -> Floats:
    """The sum over rows of x x', as (count, slots, count, slots).

    `owners` is (places, rows) and `values` is (layers, slots, places, rows). Each layer of each row is one x:
    it holds `values[layer, :, place, row]` in the block `owners[place, row]`. A row names no block twice,
    except one whose products are not wanted.
    """
    layers, slots, places, rows = values.shape
    if count <= 8 * places:
        dense = np.zeros((layers, slots, rows * count))
        dense[:, :, (np.arange(rows) * count + owners).ravel()] = values.reshape(layers, slots, -1)
        matrix = dense.reshape(layers, slots, rows, count).transpose(0, 2, 1, 3).reshape(layers * rows, -1)
        return (matrix.T @ matrix).reshape(slots, count, slots, count).transpose(1, 0, 3, 2)
    half = np.zeros((slots, slots, count * count))
    for place in range(places):
        cells = (owners[place] * count + owners[place:]).ravel()
        for first, second in np.ndindex(slots, slots):
            products = np.einsum("lr,lpr->pr", values[:, first, place], values[:, second, place:])
            products[0] /= 2
            half[first, second] += np.bincount(cells, products.ravel(), count * count)
    square = half.reshape(slots, slots, count, count).transpose(2, 0, 3, 1)
    return square + square.transpose(2, 3, 0, 1)
