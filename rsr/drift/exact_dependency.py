"""Tests whether columns determine the decision beyond chance, and fingerprints their value combinations."""

from collections.abc import Mapping, Sequence

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.hashing import compute_fingerprint
from rsr.base.table import Attribute
from rsr.drift.columns import MIN_LABEL_ROWS, compute_label_fingerprint
from rsr.io.column_names import ColumnResolver
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.decisions import combine_decisions
from rsr.preprocessing.values.column import NominalColumn, ParsedColumn
from rsr.roughsets.engine.partition import Partition, compute_partition

MAX_CHANCE_DEPENDENCY = 0.5  # From this chance dependency upwards, a dependency is never considered exact.
_NEGLIGIBLE_CHANCE_DEPENDENCY = 0.05
_MIN_RESOLVED_ROWS = 10  # A column that resolves fewer rows, and less than 5% of them, may be fitted to noise.
_MAX_STORED_COMBINATIONS = 100
_FINGERPRINT_SIZE = 8  # Longer than that of a label, since a batch may have millions of combinations.


class CombinationIndex:
    """The rows of a table, grouped by their combination of values in `columns`."""

    def __init__(self, columns: Sequence[NominalColumn], decision: NominalColumn) -> None:
        self.columns = columns
        self._decision = decision
        self._row_count = len(decision.codes)
        self._codes = np.array([column.codes for column in columns], np.uint32).reshape(-1, self._row_count)
        self._blocks = self._partition_rows()

    def _partition_rows(self, column_indices: Sequence[int] | None = None, by_decision: bool = False) -> Partition:
        cardinalities = [len(column.labels) for column in self.columns]
        return compute_partition(
            self._codes, cardinalities, column_indices, self._decision.codes if by_decision else None
        )

    def is_consistent(self) -> bool:
        """Return whether all rows with the same combination have the same decision."""
        block_classes = self._decision.codes.take(self._blocks.first_rows)
        return np.array_equal(self._decision.codes, block_classes.take(self._blocks.block_ids))

    def drop_redundant_columns(self) -> CombinationIndex:
        """Return this consistent index without its redundant columns. Those with the most labels are tried first."""
        reduced = self
        for column in sorted(self.columns, key=lambda column: -len(column.labels)):
            candidate = CombinationIndex([other for other in reduced.columns if other is not column], self._decision)
            if candidate.is_consistent():
                reduced = candidate
        return reduced

    def is_beyond_chance(self, chance_dependency: float | None) -> bool:
        """Return whether these consistent, non-redundant columns can be expected to be consistent on new rows.

        If `chance_dependency` is None, it is estimated from the indexed rows.
        """
        if chance_dependency is None:
            chance_dependency = self._estimate_chance_dependency()
        if not _NEGLIGIBLE_CHANCE_DEPENDENCY <= chance_dependency < MAX_CHANCE_DEPENDENCY:
            return chance_dependency < _NEGLIGIBLE_CHANCE_DEPENDENCY
        min_error_count = min(_MIN_RESOLVED_ROWS, self._row_count / 20)
        return all(self._count_errors_without(index) >= min_error_count for index in range(len(self.columns)))

    def _estimate_chance_dependency(self) -> float:
        """Return the expected fraction of rows in pure blocks if the classes were drawn at random."""
        class_fractions: FloatArray = np.bincount(self._decision.codes) / self._row_count
        block_sizes, block_counts = np.unique(np.bincount(self._blocks.block_ids), return_counts=True)
        purity_probabilities: FloatArray = (class_fractions ** block_sizes[:, None]).sum(axis=1)
        row_counts: IntArray = block_sizes * block_counts
        return float(row_counts @ purity_probabilities) / self._row_count

    def _count_errors_without(self, omitted_index: int) -> int:
        """Return the number of rows outside the majority class of their block without the column `omitted_index`."""
        column_indices = [index for index in range(len(self.columns)) if index != omitted_index]
        blocks = self._partition_rows(column_indices)
        cells = self._partition_rows(column_indices, by_decision=True)
        majority_counts = np.zeros(blocks.block_count, np.intp)
        np.maximum.at(majority_counts, blocks.block_ids.take(cells.first_rows), np.bincount(cells.block_ids))
        return self._row_count - int(majority_counts.sum())

    def list_frequent_combinations(self) -> dict[str, str]:
        """Return the decision of each of the most frequent combinations, both as fingerprints."""
        block_sizes = np.bincount(self._blocks.block_ids)
        largest_blocks = np.argsort(-block_sizes, kind="stable")[:_MAX_STORED_COMBINATIONS]
        frequent_blocks = largest_blocks[block_sizes.take(largest_blocks) >= MIN_LABEL_ROWS]
        return dict(self._fingerprint_rows(self._blocks.first_rows.take(frequent_blocks)))

    def find_new_decision_rows(self, saved_decisions: Mapping[str, str]) -> IntArray:
        """Return the indices of the rows whose combination has a different decision in `saved_decisions`."""
        cells = self._partition_rows(by_decision=True)
        fingerprints = self._fingerprint_rows(cells.first_rows)
        is_new = [saved_decisions.get(combination, decision) != decision for combination, decision in fingerprints]
        return np.flatnonzero(np.array(is_new).take(cells.block_ids))

    def _fingerprint_rows(self, row_indices: IntArray) -> list[tuple[str, str]]:
        """Return the fingerprints of the combination and of the decision for each of `row_indices`."""
        by_column = [_fingerprint_labels(column, row_indices) for column in (*self.columns, self._decision)]
        return [
            (compute_fingerprint(" ".join(labels), _FINGERPRINT_SIZE), decision)
            for *labels, decision in zip(*by_column, strict=True)
        ]


def _fingerprint_labels(column: NominalColumn, row_indices: IntArray) -> list[str]:
    codes = column.codes.take(row_indices).tolist()
    fingerprint_by_code = {code: compute_label_fingerprint(column, code) for code in set(codes)}
    return [fingerprint_by_code[code] for code in codes]


def build_combination_index(
    dataset: Dataset, cuts: Mapping[str, Sequence[float]], row_indices: IntArray | None = None
) -> CombinationIndex:
    """Return the index of `row_indices` (default: all rows) by all conditions of `dataset`, binned by `cuts`."""
    resolver = ColumnResolver(list(cuts))
    cuts_by_index = [tuple(column_cuts) for column_cuts in cuts.values()]

    def encode_column(column: ParsedColumn) -> tuple[Attribute, IntArray]:
        index = resolver.find_name(column.encoding.name)
        if row_indices is not None:
            column = column.take_rows(row_indices)
        return column.encode_values(None if index is None else cuts_by_index[index])

    columns = [_convert_to_nominal(*encode_column(column)) for column in dataset.conditions]
    decision = combine_decisions([encode_column(column) for column in dataset.decisions])
    return CombinationIndex(columns, _convert_to_nominal(*decision))


def _convert_to_nominal(attribute: Attribute, codes: IntArray) -> NominalColumn:
    """Return the encoded column with its numbers or bins as labels."""
    labels = tuple(attribute.labels) if attribute.numeric_code_count else attribute.tokens
    return NominalColumn(attribute.encoding, codes, labels)
