"""Impurity measures of a partition, as formulas over counts.

Each measure is a sum over the cells of the block-by-decision table, and is 0 when every block is pure. Its function
takes `cell_sizes` (n_ij, the rows of block i with decision j) and `block_sizes` (n_i), and returns each cell's term.
Empty cells contribute 0, so the counts may be dense or sparse.
"""

from collections.abc import Callable

import numpy as np

from rsr.base.arrays import FloatArray, NumberArray

Measure = Callable[[NumberArray, NumberArray], FloatArray]


def count_boundary_rows(cell_sizes: NumberArray, block_sizes: NumberArray) -> FloatArray:
    """Return the terms of n - |POS|, the number of rows outside the positive region (Pawlak, 1982).

    >>> int(count_boundary_rows(np.array([4, 2, 1]), np.array([4, 3, 3])).sum())
    3
    """
    return np.multiply(cell_sizes, cell_sizes != block_sizes, dtype=np.float64)


def compute_conditional_entropy(cell_sizes: NumberArray, block_sizes: NumberArray) -> FloatArray:
    """Return the terms n_ij log2(n_i / n_ij) of n H(d|B), the conditional entropy in bits times the number of rows.

    >>> round(float(compute_conditional_entropy(np.array([1, 2, 3]), np.array([1, 5, 5])).sum() / 6), 4)
    0.8091
    """
    terms: FloatArray = np.maximum(block_sizes, 1.0) / np.maximum(cell_sizes, 1)
    np.log2(terms, out=terms)
    terms *= cell_sizes
    return terms


def count_conflicting_pairs(cell_sizes: NumberArray, block_sizes: NumberArray) -> FloatArray:
    """Return the terms of S(B) - S(B+d), the number of ordered row pairs in one block with different decisions.

    >>> int(count_conflicting_pairs(np.array([4, 2, 1]), np.array([4, 3, 3])).sum())
    4
    """
    terms: FloatArray = np.multiply(cell_sizes, block_sizes - cell_sizes, dtype=float)
    return terms
