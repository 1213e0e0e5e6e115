"""The sample that `select` trains on. It depends on the table and the seed, but not on the backend."""

from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import Attribute
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import draw_stratified_sample
from rsr.preprocessing.values.column import NominalColumn, ParsedColumn

MAX_SELECTION_SAMPLE_ROWS = 16_000


@dataclass(frozen=True)
class DatasetSample:
    """All rows of a dataset, or a stratified sample if there are more than MAX_SELECTION_SAMPLE_ROWS."""

    conditions: tuple[ParsedColumn, ...]
    decision: ParsedColumn  # see `get_decision_column`
    weights: IntArray | None
    groups: IntArray | None
    class_counts: IntArray  # in the full table; a numeric decision is one class

    def renumber_codes(self) -> DatasetSample:
        """Return a copy whose codes depend only on its rows. A reader's codes depend on how it split the input."""
        groups = None
        if self.groups is not None:
            _, first_row_indices, group_indices = np.unique(self.groups, return_index=True, return_inverse=True)
            group_ranks = first_row_indices.argsort().argsort()
            groups = group_ranks.take(group_indices)
        conditions = tuple(
            _sort_labels(column) if isinstance(column, NominalColumn) else column for column in self.conditions
        )
        return replace(self, conditions=conditions, groups=groups)


def _sort_labels(column: NominalColumn) -> NominalColumn:
    """Return `column` without its unused labels, and with the others in sorted order, the missing value last."""
    labels = column.labels
    used_codes = np.flatnonzero(np.bincount(column.codes)).tolist()
    used_codes.sort(key=lambda code: (labels[code] is None, labels[code] or ""))
    new_codes = np.zeros(len(labels), column.codes.dtype)
    new_codes[used_codes] = np.arange(len(used_codes))
    return replace(column, codes=new_codes.take(column.codes), labels=tuple(labels[code] for code in used_codes))


def encode_sorted_classes(decision: ParsedColumn) -> tuple[Attribute, IntArray] | None:
    """Return the attribute and the codes of `decision`, with sorted classes; None if it is continuous and unbinned."""
    if isinstance(decision, NominalColumn):
        return _sort_labels(decision).encode_values()
    if decision.is_continuous and decision.encoding.cuts is None:
        return None
    return decision.encode_values(decision.encoding.cuts)


def get_decision_column(dataset: Dataset) -> ParsedColumn:
    """Return the decision of `dataset`: unchanged if it is continuous and unbinned, and otherwise as classes."""
    assert dataset.decision is not None
    encoded_classes = encode_sorted_classes(dataset.decision)
    if encoded_classes is None:
        return dataset.decision
    attribute, codes = encoded_classes
    return NominalColumn(attribute.encoding, codes, tuple(attribute.labels))


def draw_dataset_sample(dataset: Dataset, seed: int) -> DatasetSample:
    decision = get_decision_column(dataset)
    classes = decision.codes if isinstance(decision, NominalColumn) else np.zeros(len(decision.row_values), np.uint8)
    class_counts = np.bincount(classes)
    if len(classes) <= MAX_SELECTION_SAMPLE_ROWS:
        sample = DatasetSample(dataset.conditions, decision, dataset.weights, dataset.groups, class_counts)
    else:
        row_indices = draw_stratified_sample(classes, seed, MAX_SELECTION_SAMPLE_ROWS)
        sample = DatasetSample(
            conditions=tuple(column.take_rows(row_indices) for column in dataset.conditions),
            decision=decision.take_rows(row_indices),
            weights=None if dataset.weights is None else dataset.weights[row_indices],
            groups=None if dataset.groups is None else dataset.groups[row_indices],
            class_counts=class_counts,
        )
    return sample.renumber_codes()
