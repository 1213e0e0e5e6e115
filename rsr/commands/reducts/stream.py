"""A stream of the reducts of a table, with running totals."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from rsr.base import deadline, progress
from rsr.base.arrays import BoolArray
from rsr.base.errors import TimeLimitError
from rsr.base.formatting import format_count
from rsr.base.stopwatch import Stopwatch
from rsr.commands.reducts.result import Reducts
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.notes import collect_table_notes
from rsr.roughsets.local_reducts import IndiscernibleRowError
from rsr.roughsets.reduct_query import ReductQuery, build_query_criterion, iterate_reduct_masks
from rsr.roughsets.search.integer_costs import compute_total_cost


class ReductStream:
    """A single-pass iterable of reducts, each a list of column names. `summary()` returns the totals so far."""

    def __init__(self, encoded: EncodedDataset, query: ReductQuery, end_time: float, stopwatch: Stopwatch) -> None:
        """`end_time` is the deadline on the monotonic clock, or infinity."""
        self._encoded = encoded
        self._query = query
        self._end_time = end_time
        self._stopwatch = stopwatch
        self._names = encoded.problem.attribute_names
        self._indices_by_name = {name: index for index, name in enumerate(self._names)}
        self._attribute_counts = np.zeros(len(self._names), np.int64)
        self._size_counts = Counter[int]()
        self._notes: list[str] = []
        self._is_complete = False
        self._has_timed_out = False
        self._mask_batches = self._iterate_mask_batches()

    def __iter__(self) -> Iterator[list[str]]:
        return (reduct for batch in self.iterate_batches() for reduct in batch)

    def iterate_batches(self) -> Iterator[list[list[str]]]:
        """Yield the remaining reducts in non-empty batches, as the search finds them."""
        names = np.array(self._names, object)
        for masks in self._mask_batches:
            member_names = names[np.nonzero(masks)[1]].tolist()
            end_offsets = np.cumsum(masks.sum(axis=1)).tolist()
            yield [member_names[start:end] for start, end in pairwise([0, *end_offsets])]

    def exhaust(self) -> None:
        """Count the remaining reducts without converting them to names."""
        for _ in self._mask_batches:
            pass

    def compute_costs(self, reducts: Sequence[list[str]]) -> list[float] | None:
        """Return the total cost of each of `reducts`, or None if the query has no costs."""
        costs = self._query.costs
        if costs is None:
            return None
        return [
            float(compute_total_cost(costs, [self._indices_by_name[name] for name in reduct])) for reduct in reducts
        ]

    def summary(self, reducts: list[list[str]] | None = None) -> Reducts:
        """Return the totals so far as a result, which includes `reducts` and their costs if they are passed."""
        query = self._query
        reduct_count = self._size_counts.total()
        notes = [*collect_table_notes(self._encoded), *self._notes]
        if not self._is_complete:
            reason = "--time-limit expired" if self._has_timed_out else "there are more than --limit"
            notes.append(f"The list stops after {format_count(reduct_count, 'reduct')}: {reason}.")
        if query.max_size is not None:
            notes.append(
                f"--max-size limits the search to reducts of at most {format_count(query.max_size, 'attribute')}."
            )
        return Reducts(
            table=self._encoded.summary,
            count=reduct_count,
            complete=self._is_complete,
            timed_out=self._has_timed_out,
            max_size=query.max_size,
            required=self._encoded.get_attribute_names(query.required) or None,
            row=None if query.row_index is None else self._get_row_number(query.row_index),
            sizes={str(size): count for size, count in sorted(self._size_counts.items())},
            frequency=dict(zip(self._names, self._attribute_counts.tolist(), strict=True)),
            reducts=reducts,
            costs=None if reducts is None else self.compute_costs(reducts),
            notes=notes,
            timings=self._stopwatch.get_timings(),
        )

    def _iterate_mask_batches(self) -> Iterator[BoolArray]:
        """Yield non-empty batches of attribute masks and update the totals, until the count or time limit."""
        try:
            with self._stopwatch.time_stage("core"), deadline.enforce_time_limit(self._end_time - time.monotonic()):
                batches = self._start_search()
        except TimeLimitError:
            self._has_timed_out = True
            return
        limit = self._query.limit
        with self._stopwatch.time_stage("reduce"):
            for batch in batches:
                masks = batch if limit is None else batch[: limit - self._size_counts.total()]
                if len(masks):
                    self._update_totals(masks)
                    yield masks
                self._has_timed_out = time.monotonic() > self._end_time
                if len(masks) < len(batch) or self._has_timed_out:
                    return
                progress.report_progress(f"Found {format_count(self._size_counts.total(), 'reduct')}")
        self._is_complete = True

    def _start_search(self) -> Iterator[BoolArray]:
        """Build the criterion and return its batches. If the row has no local reduct, add a note and return none."""
        try:
            criterion = build_query_criterion(self._encoded.problem, self._query)
        except IndiscernibleRowError as error:
            assert self._query.row_index is not None
            self._notes.append(
                f"Row {self._get_row_number(self._query.row_index)} has no local reduct: "
                f"row {self._get_row_number(error.conflicting_row)} has the same values and a different decision."
            )
            return iter(())
        return iterate_reduct_masks(criterion, self._query, len(self._names))

    def _update_totals(self, masks: BoolArray) -> None:
        self._attribute_counts += masks.sum(axis=0)
        counts_by_size = np.bincount(masks.sum(axis=1)).tolist()
        self._size_counts += Counter(dict(enumerate(counts_by_size)))

    def _get_row_number(self, row_index: int) -> int:
        return int(self._encoded.table.get_row_numbers(np.array(row_index)))
