"""Conversion of a dataset sample to the binned training rows of column selection."""

from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.base.formatting import quote_value
from rsr.evaluation.targets import ClassificationTarget, RegressionTarget, Target
from rsr.evaluation.training_rows import prepare_training_rows, validate_group_count
from rsr.io.raw_table import RawTable
from rsr.preprocessing.dataset_sample import DatasetSample
from rsr.preprocessing.values.column import NominalColumn, NumericColumn
from rsr.selection.bins import build_multiresolution_bins
from rsr.selection.cross_validation import FOLD_COUNT
from rsr.selection.fitting import TrainingRows

_MAX_CLASSES = 1000


@dataclass(frozen=True)
class SelectionInput:
    rows: TrainingRows
    class_factors: FloatArray | None  # Per class, the number of table rows that one sampled row represents.
    class_labels: list[str]  # Empty for regression.
    notes: list[str]


def prepare_selection_input(sample: DatasetSample, raw: RawTable, seed: int) -> SelectionInput:
    """Return the binned rows of `sample` with their target and groups. Errors name its source table, `raw`."""
    columns = [column.encode_values(column.encoding.cuts) for column in sample.conditions]
    decision, decision_codes = sample.decision.encode_values()
    sample_size = len(decision_codes)
    total_row_count = int(sample.class_counts.sum())
    notes = []
    if sample_size < total_row_count:
        notes.append(
            f"Selected and scored on a sample of {sample_size:,} of the {total_row_count:,} rows. "
            "--seed changes the sample."
        )

    target: Target
    if isinstance(sample.decision, NominalColumn):
        class_codes, classes, class_counts = np.unique(decision_codes, return_inverse=True, return_counts=True)
        if len(class_codes) > _MAX_CLASSES:
            cause = f"the decision {quote_value(decision.name)} has more than {_MAX_CLASSES:,} classes"
            raise raw.create_error(cause, "Pass --decision a numeric column or one with fewer classes.")
        if len(class_codes) == 1:
            notes.append("Every row has the same decision, so no attribute is needed.")
        target = ClassificationTarget(classes, None, len(class_codes))
        class_factors = sample.class_counts[class_codes] / class_counts
        class_labels = [str(decision.get_label(code)) for code in class_codes.tolist()]
    else:
        target = RegressionTarget(_standardize_decision(sample.decision, raw), None)
        if np.var(target.clip_outliers().values) < np.var(target.values) / 2:
            notes.append(
                f"A few extreme values account for most of the variance of {quote_value(decision.name)}. They are "
                "clipped for the selection, but not for R². If they encode missing values, declare them with --na."
            )
        class_factors = None
        class_labels = []

    column_codes = [codes for _, codes in columns]
    prepared = prepare_training_rows(
        column_codes, decision_codes, sample.weights, sample.groups, seed, min_distinct_rows=FOLD_COUNT
    )
    bins = build_multiresolution_bins(columns, sample_size)
    if prepared.expanded_indices is not None:
        bins = bins.take_rows(prepared.expanded_indices)
        target = target.take_rows(prepared.expanded_indices)
    rows = TrainingRows(bins, replace(target, weights=_scale_to_effective_size(prepared.weights)), prepared.groups)
    if rows.row_count < FOLD_COUNT:
        cause = f"{FOLD_COUNT}-fold cross-validation requires at least {FOLD_COUNT} rows, got {rows.row_count}"
        raise raw.create_error(cause, "Provide more rows; select is unreliable below 50 rows.")
    validate_group_count(rows.groups, FOLD_COUNT, raw)
    return SelectionInput(rows, class_factors, class_labels, [*notes, *prepared.notes])


def _standardize_decision(decision: NumericColumn, raw: RawTable) -> FloatArray:
    """Return the values of `decision` with mean 0 and variance 1. Raise InputError if one is not finite."""
    numbers = decision.row_values
    if not np.isfinite(numbers).all():
        cause = f"the decision {quote_value(decision.encoding.name)} has a cell that is not a finite number"
        raise raw.create_error(cause, "Correct the cell, or declare it as a missing value with --na.")
    scaled: FloatArray = numbers / (np.abs(numbers).max() or 1)  # Prevents overflow in the variance.
    return (scaled - float(scaled.mean())) / float(scaled.std() or 1)


def _scale_to_effective_size(weights: FloatArray | None) -> FloatArray | None:
    """Return `weights` scaled to sum to their effective sample size, or None if they are uniform."""
    if weights is None or weights.min() == weights.max():
        return None
    return weights * float(weights.sum() / np.square(weights).sum())
