"""The row sample from which a baseline is built, or on which a batch is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import IntArray
from rsr.io.column_names import ColumnResolver
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import draw_systematic_sample
from rsr.preprocessing.values.column import NominalColumn, ParsedColumn

_MAX_MAGNITUDE = 1e300  # Replaces infinity, and is small enough that sums do not overflow.


@dataclass(frozen=True, eq=False)
class DriftSample:
    """The unbinned values of the selected columns and the decision in a sample of rows."""

    dataset: Dataset  # the selected columns, with all rows that are in this process
    row_indices: IntArray  # into `dataset`
    columns: list[ParsedColumn]
    decision: ParsedColumn | None
    # The sample size, scaled up to include the rows dropped for a missing condition or decision, respectively.
    condition_row_count: int
    decision_row_count: int

    def count_distinct_rows(self) -> int:
        """Return the number of source rows in the sample, which may repeat a row with a large weight."""
        source_rows = self.dataset.source_rows
        return len(np.unique(self.row_indices if source_rows is None else source_rows[self.row_indices]))


def draw_drift_sample(
    dataset: Dataset, names: Sequence[str], max_rows: int, fetched_sample: Dataset | None
) -> DriftSample:
    """Return up to `max_rows` rows of the columns `names`. For a `dataset` on a cluster, they are `fetched_sample`."""
    if fetched_sample:
        row_indices: IntArray = np.arange(fetched_sample.raw.row_count)
    else:
        weights_are_counts = dataset.weight_scale == 1
        row_indices = draw_systematic_sample(dataset.raw.row_count, max_rows, dataset.weights, weights_are_counts)
    local_dataset = fetched_sample or dataset
    selected = select_conditions(local_dataset, names)
    count_with_dropped = round(len(row_indices) * dataset.source.row_count / dataset.raw.row_count)
    return DriftSample(
        selected,
        row_indices,
        columns=[_take_clipped_rows(column, row_indices) for column in selected.conditions],
        decision=None if local_dataset.decision is None else _take_clipped_rows(local_dataset.decision, row_indices),
        condition_row_count=count_with_dropped if dataset.options.missing == "drop" else len(row_indices),
        decision_row_count=count_with_dropped,
    )


def select_conditions(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Return `dataset` with only the conditions `names`, in that order."""
    resolver = ColumnResolver(dataset.names)
    return replace(dataset, conditions=tuple(dataset.conditions[resolver.resolve_name(name)] for name in names))


def _take_clipped_rows(column: ParsedColumn, row_indices: IntArray) -> ParsedColumn:
    """Return the rows `row_indices` of `column`, with its numbers clipped to `_MAX_MAGNITUDE`."""
    sampled = column.take_rows(row_indices)
    if isinstance(sampled, NominalColumn):
        return sampled
    return replace(sampled, numbers=np.clip(sampled.numbers, -_MAX_MAGNITUDE, _MAX_MAGNITUDE))
