"""Row sampling. A sample is identical on every platform and backend."""

from collections.abc import Sequence

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, mix_hash_bits

MAX_BASELINE_ROWS = 65_536
_MIN_BASELINE_ROWS = 4096
_BASELINE_INTERVAL = 32  # The sample grows with the table so that it includes rare classes.
_MIN_CLASS_ROWS = 300  # Rare classes are oversampled up to this size, so that they can be learned.


def draw_stratified_ranks(class_counts: Sequence[int] | IntArray, seed: int, max_rows: int) -> list[IntArray]:
    """Return, for each class, the ascending within-class ranks of its sampled rows. A numeric target is one class.

    `max_rows` is allocated proportionally, plus extra rows for rare classes. The result depends on the rows only
    through `class_counts`, so a distributed table yields the same sample.
    """
    counts = np.asarray(class_counts, np.int64)
    proportional_sizes = np.rint(counts * (max_rows / counts.sum())).astype(np.int64)
    min_size = min(_MIN_CLASS_ROWS, max_rows // (4 * int(np.count_nonzero(counts))))
    sizes = np.minimum(np.maximum(proportional_sizes, min_size), counts)
    rng = np.random.default_rng(seed)
    return [np.sort(rng.choice(count, size, replace=False)) for count, size in zip(counts, sizes, strict=True)]


def draw_stratified_sample(classes: IntArray, seed: int, max_rows: int) -> IntArray:
    """Return the ascending indices into `classes` of the rows that `draw_stratified_ranks` samples."""
    counts = np.bincount(classes)
    rows_by_class = classes.argsort(kind="stable")
    starts = counts.cumsum() - counts
    class_ranks = draw_stratified_ranks(counts, seed, max_rows)
    indices = [start + ranks for start, ranks in zip(starts, class_ranks, strict=True)]
    return np.sort(rows_by_class[np.concatenate(indices)])


def compute_baseline_sample_size(row_count: int) -> int:
    """Return the `max_rows` of the systematic sample that a drift baseline takes from `row_count` rows."""
    return max(_MIN_BASELINE_ROWS, min(row_count // _BASELINE_INTERVAL, MAX_BASELINE_ROWS))


def draw_systematic_sample(
    row_count: int, max_rows: int, weights: IntArray | None = None, weights_are_counts: bool = False
) -> IntArray:
    """Return ascending row indices, one from each of at most `max_rows` intervals of equal length or total weight.

    >>> draw_systematic_sample(3, 9).tolist()
    [0, 1, 2]
    >>> draw_systematic_sample(3, 9, np.array([1, 4, 1]), weights_are_counts=True).tolist()
    [0, 1, 1, 1, 1, 2]
    >>> draw_systematic_sample(3, 9, np.array([1, 4, 1])).tolist()
    [1, 1]
    """
    if weights is not None:
        sum_of_squares = float(np.square(weights, dtype=float).sum())
        weight_offsets = compute_sample_offsets(int(weights.sum()), sum_of_squares, max_rows, weights_are_counts)
        return np.cumsum(weights).searchsorted(weight_offsets)
    size = min(row_count, max_rows)
    bounds = np.arange(size + 1) * row_count // size
    offsets = mix_hash_bits(np.arange(1, size + 1, dtype=np.uint64)) % np.diff(bounds).astype(np.uint64)
    return bounds[:-1] + offsets.astype(np.intp)


def compute_sample_offsets(
    total_weight: int, sum_of_squares: float, max_rows: int, weights_are_counts: bool
) -> FloatArray:
    """Return the cumulative weights at which `draw_systematic_sample` draws a row.

    Weights that are not counts yield at most their effective sample size: a few heavy rows are not a large sample.
    """
    effective_size = total_weight if weights_are_counts else round(total_weight**2 / sum_of_squares)
    size = min(max_rows, effective_size)
    return (np.arange(size) + 0.5) * total_weight / size
