"""The `rsr.reducts` and `rsr.iter_reducts` functions."""

import math
import time
from typing import Any, Unpack

import numpy as np

from rsr.base import deadline
from rsr.base.documentation import expand_options
from rsr.base.errors import TimeLimitError
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.commands.reducts.options import REDUCTS_COMMAND, ReductsKeywords
from rsr.commands.reducts.result import Reducts
from rsr.commands.reducts.stream import ReductStream
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.pipeline.costs import read_costs
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.loading import load_dataset, parse_options
from rsr.roughsets.reduct_query import ReductQuery


@expand_options(REDUCTS_COMMAND)
def reducts(
    table: Any, decision: ColumnSelectors | None = None, *, count: bool = False, **options: Unpack[ReductsKeywords]
) -> Reducts:
    """List every reduct.

    Returns:
        The `reducts`, their `count`, and the `frequency` of each column in them.
    """
    stream = iter_reducts(table, decision, **options)
    if count:
        stream.exhaust()
        return stream.summary()
    return stream.summary(list(stream))


@expand_options(REDUCTS_COMMAND)
def iter_reducts(
    table: Any, decision: ColumnSelectors | None = None, **options: Unpack[ReductsKeywords]
) -> ReductStream:
    """Stream the reducts that `reducts` collects.

    Returns:
        An iterable of lists of column names, whose `summary()` returns the totals so far.
    """
    limit = options.pop("limit", None)
    max_size = options.pop("max_size", None)
    row_number = options.pop("row", None)
    read_options, parameters = parse_options(table, decision, options)
    stopwatch = Stopwatch()
    end_time = time.monotonic() + (math.inf if parameters.time_limit is None else parameters.time_limit)
    try:
        with stopwatch.time_stage("load"), deadline.enforce_time_limit(parameters.time_limit):
            encoded = LOCAL_BACKEND.encode_dataset(load_dataset(table, read_options, parameters))
    except TimeLimitError:
        raise TimeLimitError(
            f"--time-limit {parameters.time_limit:g} expired while the table was being read.\n"
            "Increase --time-limit, or choose fewer columns with --only."
        ) from None
    costs = None
    if parameters.cost is not None:
        costs = read_costs(parameters.cost, encoded.dataset.raw.names, encoded.problem.attribute_names)
    query = ReductQuery(
        limit=limit,
        max_size=max_size,
        required=encoded.resolve_attributes(parameters.require),
        costs=costs,
        row_index=None if row_number is None else _resolve_row_index(encoded, row_number),
    )
    return ReductStream(encoded, query, end_time, stopwatch)


def _resolve_row_index(encoded: EncodedDataset, row_number: int) -> int:
    """Return the index in `encoded` of the source's 1-based `row_number`, or raise InputError if it is excluded."""
    row_numbers = encoded.table.get_row_numbers(np.arange(encoded.row_count))
    if row_number > row_numbers[-1]:
        cause = f"--row {row_number} is out of range"
        raise encoded.dataset.raw.create_error(cause, f"Choose a row from 1 to {row_numbers[-1]}.")
    row_index = int(row_numbers.searchsorted(row_number))
    if row_numbers[row_index] != row_number:
        cause = f"--row {row_number} is an excluded row"
        raise encoded.dataset.raw.create_error(cause, "Choose another row; 'rsr describe' shows why rows are excluded.")
    return row_index
