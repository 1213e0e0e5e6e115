"""Classification metrics: accuracy, precision, recall and the confusion matrix."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, NumberArray

_MAX_MATRIX_CLASSES = 500


class ClassificationScore(NamedTuple):
    accuracy: float
    matched_accuracy: float | None  # On the rows that match a rule; None if there are none.
    majority_accuracy: float  # Of always predicting class 0.
    recall: dict[str, float | None]
    precision: dict[str, float | None]
    confusion: dict[str, dict[str, float]] | None  # None if there are more than `_MAX_MATRIX_CLASSES` classes.


def score_classification(
    actual: IntArray, predicted: IntArray, is_matched: BoolArray, labels: Sequence[str], weights: NumberArray | None
) -> ClassificationScore:
    """Return the metrics of `predicted` against `actual`. Both are indices into `labels`, the majority class first.

    `is_matched` marks the rows that a rule predicted. `weights` must be positive; None means uniform weights.
    """
    is_correct = actual == predicted
    matched_weights = is_matched if weights is None else weights * is_matched
    has_matrix = len(labels) <= _MAX_MATRIX_CLASSES
    return ClassificationScore(
        accuracy=float(np.average(is_correct, weights=weights)),
        matched_accuracy=float(np.average(is_correct, weights=matched_weights)) if is_matched.any() else None,
        majority_accuracy=float(np.average(actual == 0, weights=weights)),
        recall=compute_class_hit_rates(actual, is_correct, labels, weights),
        precision=compute_class_hit_rates(predicted, is_correct, labels, weights),
        confusion=compute_confusion_matrix(actual, predicted, labels, weights) if has_matrix else None,
    )


def compute_class_hit_rates(
    classes: IntArray, is_correct: BoolArray, labels: Sequence[str], weights: NumberArray | None = None
) -> dict[str, float | None]:
    """Return, for each label, the weighted fraction of its rows where `is_correct` holds; None if it has no rows.

    The result is the recall if `classes` holds the actual classes, and the precision if it holds the predicted ones.

    >>> compute_class_hit_rates(np.array([0, 0, 1]), np.array([True, False, True]), ["a", "b", "c"])
    {'a': 0.5, 'b': 1.0, 'c': None}
    """
    totals = np.bincount(classes, weights, len(labels)).tolist()
    hits = np.bincount(classes, is_correct if weights is None else is_correct * weights, len(labels)).tolist()
    return {label: hit / total if total else None for label, hit, total in zip(labels, hits, totals, strict=True)}


def compute_confusion_matrix(
    actual: IntArray, predicted: IntArray, labels: Sequence[str], weights: NumberArray | None = None
) -> dict[str, dict[str, float]]:
    """Return the row counts, or total `weights`, keyed by the `actual` label and then by the `predicted` label.

    >>> compute_confusion_matrix(np.array([0, 0, 1]), np.array([1, 1, 1]), ["a", "b"], np.array([0.1, 0.2, 2.0]))
    {'a': {'a': 0, 'b': 0.3}, 'b': {'a': 0, 'b': 2}}
    """
    size = len(labels)
    cell_indices: IntArray = actual.astype(np.intp) * size + predicted
    totals = np.bincount(cell_indices, weights, size * size).tolist()
    rows = batched(totals, size, strict=True)
    return {
        label: dict(zip(labels, map(_round_total, row), strict=True)) for label, row in zip(labels, rows, strict=True)
    }


def compute_class_fractions(classes: IntArray, labels: Sequence[str], weights: NumberArray | None) -> dict[str, float]:
    """Return the weighted fraction of `classes` for each of `labels` that occurs, in descending order."""
    totals = np.bincount(classes, weights)
    ranked_codes = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()
    return {labels[code]: float(totals[code] / totals.sum()) for code in ranked_codes}


def _round_total(total: float) -> float:
    """Return `total` as an int if it is integral, else rounded to 12 digits to remove the summation error."""
    return int(total) if total.is_integer() else float(f"{total:.12g}")
