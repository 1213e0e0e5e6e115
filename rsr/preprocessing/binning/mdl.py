"""Supervised binning by minimum description length (Fayyad and Irani, 1993)."""

import math

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, NumberArray
from rsr.preprocessing.binning import Cuts, rank_within_groups
from rsr.preprocessing.binning.unsupervised import compute_midpoint


def fit_mdl_cuts(numbers: FloatArray, classes: IntArray, weights: FloatArray | None = None) -> Cuts:
    """Return the cuts of `numbers` that recursively minimize the entropy of `classes`, until the MDL test fails."""
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    numbers = numbers.take(order)
    classes = classes.take(order)
    weights = np.ones(len(order)) if weights is None else weights.take(order)
    ranks = rank_within_groups(classes, weights)
    class_count = int(classes.max(initial=0)) + 1
    cuts = []
    pending = [(0, len(order), np.zeros(class_count))]  # a row range, and the class counts of all rows before it
    while pending:
        start, end, preceding_counts = pending.pop()
        span = slice(start, end)
        split_offsets = np.flatnonzero(numbers[span][1:] > numbers[span][:-1]) + 1
        if not len(split_offsets):
            continue
        counts = np.bincount(classes[span], weights[span], class_count)
        forward_ranks = ranks[span] - preceding_counts.take(classes[span])
        backward_ranks = counts.take(classes[span]) - forward_ranks - weights[span]
        bits = _compute_prefix_bits(forward_ranks, weights[span]).take(split_offsets - 1)
        bits += _compute_prefix_bits(backward_ranks[::-1], weights[span][::-1]).take(end - start - 1 - split_offsets)
        split_index = start + int(split_offsets[np.argmax(bits <= bits.min() + 1e-10 * counts.sum())])
        left_counts = np.bincount(classes[start:split_index], weights[start:split_index], class_count)
        right_counts = np.bincount(classes[split_index:end], weights[split_index:end], class_count)
        if _is_split_accepted(counts, left_counts, right_counts):
            cuts.append(compute_midpoint(numbers[split_index - 1], numbers[split_index]))
            pending += [(start, split_index, preceding_counts), (split_index, end, preceding_counts + left_counts)]
    return tuple(sorted(cuts))


def _compute_prefix_bits(class_ranks: NumberArray, weights: FloatArray) -> FloatArray:
    """Return each prefix's class entropy times its weight. `class_ranks` is the earlier weight of each row's class.

    That is n log n minus the sum of n_j log n_j over the classes, and a row changes only the term of its own class.
    """
    term_increments = _compute_n_log_n(class_ranks + weights) - _compute_n_log_n(class_ranks)
    bits: FloatArray = _compute_n_log_n(np.cumsum(weights)) - np.cumsum(term_increments)
    return bits


def _is_split_accepted(counts: NumberArray, left_counts: NumberArray, right_counts: NumberArray) -> bool:
    """Return whether the information gain of splitting the class `counts` exceeds the cost of encoding the cut."""
    total_weight = float(counts.sum())
    entropy, left_entropy, right_entropy = map(_compute_entropy, (counts, left_counts, right_counts))
    class_count = int(np.count_nonzero(counts))
    gain = entropy - (left_counts.sum() * left_entropy + right_counts.sum() * right_entropy) / total_weight
    left_bits = np.count_nonzero(left_counts) * left_entropy
    right_bits = np.count_nonzero(right_counts) * right_entropy
    delta = math.log2(3**class_count - 2) - (class_count * entropy - left_bits - right_bits)
    return bool(gain > 1e-12 and gain > (math.log2(max(total_weight - 1, 1)) + delta) / total_weight)


def _compute_entropy(counts: NumberArray) -> float:
    return math.log2(counts.sum()) - float(_compute_n_log_n(counts).sum() / counts.sum())


def _compute_n_log_n(counts: NumberArray) -> FloatArray:
    """Return n log2 n for each of `counts`, and 0 for 0."""
    terms: FloatArray = np.log2(np.maximum(counts, 1e-300)) * counts.astype(float, copy=False)
    return terms
